"""onnxruntime_perf_test: the files it needs and its command line."""

import math
import re
from pathlib import Path

from farm.errors import InputError
from farm.models.cases import prepare_cases
from farm.runners.binaries import Binaries
from farm.runners.contract import Command, Places, Program, Reader, Runner, Target
from farm.runners.perf_test_output import PerfTestReader
from farm.runners.variant import Variant

BUILD_COMMAND = (
    "./build.sh --android --android_sdk_path SDK --android_ndk_path NDK --android_abi arm64-v8a "
    "--android_api 27 --config RelWithDebInfo --build_shared_lib --parallel --skip_tests "
    "--use_nnapi --use_xnnpack"
)
_BACKENDS = {
    "cpu": ("-e", "cpu"),
    "xnnpack": ("-e", "xnnpack"),
    "nnapi": ("-e", "nnapi"),
    "qnn-gpu": ("-e", "qnn", "-i", "backend_path|libQnnGpu.so"),
    "qnn-htp": ("-e", "qnn", "-i", "backend_path|libQnnHtp.so"),
    "webgpu": ("-e", "webgpu"),
}
# farm could no longer tell whether the work was done, or on which backend.
_RESERVED_FLAGS = {"r": "--iterations", "t": "--duration", "m": "--iterations", "e": "--ep"}


class PerfTest(Runner):
    def __init__(self, variant: Variant, ndk: Path | None) -> None:
        super().__init__(variant, ndk)
        _check_options(variant)
        if variant.model is None:
            raise InputError("perf_test needs a model.", "Name it: farm run MODEL.onnx")
        cases = prepare_cases(
            variant.model,
            seed=variant.seed,
            dims=variant.dims,
            inputs=variant.inputs,
            count=variant.data_sets,
        )
        if cases.has_sequence_output:
            raise InputError(
                f"{variant.model.name} has a sequence output, on which perf_test itself crashes.",
                "Export the model with tensor outputs only.",
            )
        if not variant.binaries:
            raise InputError(
                "No onnxruntime_perf_test was given.",
                "Name it with --binary or $FARM_PERF_TEST. To build it for Android, run this in "
                f"a checkout of ONNX Runtime:\n  {BUILD_COMMAND}",
            )
        self._binaries = Binaries(variant, ndk)
        self.model_name = cases.model_name
        self.model_files = cases.model_files
        if "-I" not in variant.arguments:
            self.data_sets = cases.data_sets
            self.notes = cases.notes

    def program(self, target: Target) -> Program:
        return self._binaries.pick(target)

    def command(self, target: Target, places: Places) -> Command:
        variant = self.variant
        assert places.model is not None
        if variant.duration is None:
            length = ("-m", "times", "-r", str(variant.iterations))
        else:
            length = ("-m", "duration", "-t", str(math.ceil(variant.duration)))
        # Without -v, a crash leaves no output at all.
        arguments = [places.executable, *length, "-v", *_BACKENDS[variant.ep]]
        if variant.threads is not None:
            arguments += ["-x", str(variant.threads)]
        if places.data_set is None and "-I" not in variant.arguments:
            arguments.append("-I")
        return Command(
            arguments=(*arguments, *variant.arguments, places.model),
            env={"ORT_DISABLE_TELEMETRY": "1"},
            needs_log=variant.ep != "cpu",
        )

    def reader(self) -> Reader:
        return PerfTestReader(self.variant)


def _check_options(variant: Variant) -> None:
    if variant.ep not in _BACKENDS:
        raise InputError(
            f"perf_test has no backend {variant.ep!r}.", f"Choose from: {', '.join(_BACKENDS)}."
        )
    for argument in variant.arguments:
        if flag := re.fullmatch(r"--?([rtme])(=.*|\d+)?", argument):
            raise InputError(
                f"farm sets perf_test's -{flag[1]} itself.", f"Use {_RESERVED_FLAGS[flag[1]]}."
            )
