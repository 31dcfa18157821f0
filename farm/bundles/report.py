"""The bundle's pages for people: the bug report, the stack, and the launch's own output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from farm.bundles.manifest import File, Manifest
from farm.bundles.privacy import Scrubber
from farm.crash.records import Crash, Frame
from farm.engine.statuses import FATAL_SIGNALS
from farm.job.job import Job
from farm.reports.account import Account, Caution, Finding
from farm.reports.markdown import as_code, as_table, as_text, summary_markdown
from farm.reports.wording import size
from farm.results.explain import ends_of, lines_of_process
from farm.results.records import Launch, Results, RunFacts

_FILES_SHOWN = 40
# Linux's numbers. The record keeps only the name.
_CODES = {
    "SI_USER": 0,
    "SI_QUEUE": -1,
    "SI_TKILL": -6,
    "SI_KERNEL": 128,
    "TRAP_BRKPT": 1,
    "SEGV_MAPERR": 1,
    "SEGV_ACCERR": 2,
    "SEGV_MTEAERR": 8,
    "SEGV_MTESERR": 9,
    "BUS_ADRALN": 1,
    "BUS_ADRERR": 2,
    "FPE_INTDIV": 1,
    "ILL_ILLOPC": 1,
    "ILL_ILLOPN": 2,
    "SYS_SECCOMP": 1,
}


@dataclass(frozen=True)
class _PackedFinding(Finding):
    packed: Launch

    @property
    def launch(self) -> Launch:
        return self.packed

    @cached_property
    def command(self) -> str | None:
        return None  # the run's own names files and a device that the reader does not have


def bug_report(results: Results, manifest: Manifest, scrubber: Scrubber, name: str) -> str:
    packed = manifest.launch

    class OneFailure(Account):
        @cached_property
        def findings(self) -> list[Finding]:
            ours = (problem for problem in self.problems if packed in problem.launches)
            return [_PackedFinding(problem, self, packed) for problem in ours]

        @cached_property
        def cautions(self) -> list[Caution]:
            return []

    summary = summary_markdown(OneFailure(_public_results(results, packed, scrubber)))
    blocks = [summary.rstrip(), *_how_to_repeat(manifest, name)]
    return "\n\n".join([*blocks, *(f"**Note:** {as_text(n)}" for n in manifest.notes)]) + "\n"


def _public_results(results: Results, packed: Launch, scrubber: Scrubber) -> Results:
    """The variants of the same model, since another backend's passes belong to the story."""
    run = results.run
    model = next(v.model for v in run.job.variants if scrubber.text(v.name) == packed.variant)
    variants = {v.name: v for v in run.job.variants if v.model == model}
    launches = [one for one in results.launches if one.variant in variants and one.outcome.ran]
    used = {launch.device for launch in launches}
    facts = RunFacts(
        id=run.id,
        farm_version=run.farm_version,
        started_at=run.started_at,
        job=scrubber.record(Job(variants=tuple(variants.values()))),
        devices=tuple(scrubber.device(device) for device in run.devices if device.name in used),
        finished=True,
    )
    return replace(results, run=facts, launches=tuple(map(scrubber.launch, launches)), groups=())


def _how_to_repeat(manifest: Manifest, name: str) -> Iterator[str]:
    if manifest.workload is None:
        return
    yield "### To reproduce"
    yield (
        f"Attach a device and run {as_code(f'farm replay {name}')}. Without farm, unzip the file, "
        "read `run.sh` and `launch.sh`, and run `sh run.sh`, which needs only adb. "
        f"The job is in `job.yaml`; its seed was {manifest.workload.variant.seed}."
    )
    yield as_table(("File", "Size", "SHA-256"), list(map(_row, manifest.files)), _FILES_SHOWN)


def _row(file: File) -> tuple[str, str, str]:
    return (
        as_code(file.path) + ("" if file.included else " (left out)"),
        size(file.size),
        file.sha256,
    )


def stack_file(crash: Crash) -> str:
    """In the form of a tombstone, for ndk-stack and `farm triage`, but with no memory in it."""
    signal = _signal_line(crash)
    lines = [
        " ".join(["***"] * 16),
        f"Build fingerprint: '{crash.fingerprint}'" if crash.fingerprint else None,
        f"ABI: '{crash.abi}'" if crash.abi else None,
        f"pid: {crash.pid}, tid: {crash.tid}, name: {crash.thread_name}"
        f"  >>> {crash.process_name} <<<",
        signal,
        *(f"Cause: {cause}" for cause in crash.causes),
        f"Abort message: '{crash.abort_message}'" if crash.abort_message else None,
        *_backtrace(crash.frames),
    ]
    for thread in crash.other_threads:
        heading = f"pid: {crash.pid}, tid: {thread.tid}, name: {thread.name}"
        lines += [" ".join(["---"] * 16), f"{heading}  >>> {crash.process_name} <<<"]
        lines += _backtrace(thread.frames)
    return "".join(f"{line}\n" for line in lines if line is not None)


def _signal_line(crash: Crash) -> str | None:
    numbers = {name: status - 128 for status, name in FATAL_SIGNALS.items()}
    if crash.signal not in numbers:
        return None
    code = f", code {_CODES[crash.code]} ({crash.code})" if crash.code in _CODES else ""
    address = crash.fault_address or "--------"
    return f"signal {numbers[crash.signal]} ({crash.signal}){code}, fault addr {address}"


def _backtrace(frames: Sequence[Frame]) -> Iterator[str]:
    yield from ("", "backtrace:")
    for number, frame in enumerate(frames):
        offset = f"+{frame.function_offset}" if frame.function_offset else ""
        parts = (
            f"      #{number:02} pc {(frame.pc or '').removeprefix('0x'):0>16} ",
            frame.library or "<unknown>",
            frame.file_offset and f"(offset {frame.file_offset})",
            frame.function and f"({frame.function}{offset})",
            frame.build_id and f"(BuildId: {frame.build_id})",
        )
        yield " ".join(filter(None, parts))


def own_evidence(launch: Launch, run_folder: Path) -> dict[str, str]:
    """What the launch printed and logged. The device's whole log has other apps' lines."""
    folder = (run_folder / (launch.evidence or "")).resolve()
    if not folder.is_relative_to(run_folder.resolve()):
        return {}
    log = "\n".join(ends_of(folder / name) for name in ("logcat-own.txt", "logcat.txt"))
    texts = {
        "output.txt": ends_of(folder / "output.txt"),
        "logcat.txt": lines_of_process(log, launch.pid),
    }
    return {name: text.removesuffix("\n") + "\n" for name, text in texts.items() if text}
