"""`farm run`"""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperCommand

from farm.cli.output import JsonFlag
from farm.errors import InputError
from farm.job.job import DEFAULT_RECONNECT, DEFAULT_TIMEOUT, Job
from farm.job.matrix import expand
from farm.job.values import parse_env, parse_list, parse_time
from farm.runners.variant import DEFAULT_ITERATIONS, Variant

_RUNNER_ARGUMENTS = "farm.runner_arguments"


class WithRunnerArguments(TyperCommand):
    """Keeps what follows `--` apart, so that it is never taken for the model."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        at = args.index("--") if "--" in args else len(args)
        ctx.meta[_RUNNER_ARGUMENTS] = tuple(args[at + 1 :])
        return super().parse_args(ctx, args[:at])


COMMAND_CLASS = WithRunnerArguments


def run(
    context: typer.Context,
    model: Annotated[Path | None, typer.Argument(help="An .onnx or .ort model.")] = None,
    devices: Annotated[
        str, typer.Option(metavar="SELECTOR", help="all, emulator, physical, or serials.")
    ] = "all",
    binary: Annotated[
        list[Path] | None,
        typer.Option(help="onnxruntime_perf_test; one for each ABI. Default: $FARM_PERF_TEST."),
    ] = None,
    ep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST", help="cpu (default), xnnpack, nnapi, qnn-gpu, qnn-htp, webgpu."
        ),
    ] = None,
    iterations: Annotated[
        int | None,
        typer.Option(min=1, help=f"Inferences in each launch. Default: {DEFAULT_ITERATIONS}."),
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Infer for this long instead: 90s, 10m, 2h.")
    ] = None,
    launches: Annotated[
        int | None,
        typer.Option(min=1, help="Processes on each device. Default: one for each data set."),
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="A launch with no progress for this long is hung.")
    ] = f"{DEFAULT_TIMEOUT:g}s",
    reconnect: Annotated[
        str, typer.Option(metavar="TIME", help="How long to wait for a device that went away.")
    ] = f"{DEFAULT_RECONNECT:g}s",
    threads: Annotated[int | None, typer.Option(min=1, help="Threads for each inference.")] = None,
    dim: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="The size of a free dimension.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the generated inputs.")] = 0,
    data_sets: Annotated[int, typer.Option(min=1, help="How many data sets to generate.")] = 1,
    inputs: Annotated[
        list[Path] | None, typer.Option(help="Your own inputs: .npz, .npy, .pb or a test-case dir.")
    ] = None,
    push: Annotated[
        list[Path] | None, typer.Option(help="A file or folder for the launch's current folder.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="An environment variable.")
    ] = None,
    symbols: Annotated[
        list[Path] | None, typer.Option(help="Unstripped files, or a folder of them.")
    ] = None,
    ndk: Annotated[Path | None, typer.Option(help="The NDK whose ndk-stack to use.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. Default: farm-runs/<time>.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Run a model on devices, and explain each failure.

    Arguments after `--` go to onnxruntime_perf_test.
    """
    from farm.cli.running import run_and_report
    from farm.models.cases import parse_dims

    if iterations and duration:
        raise InputError("Both --iterations and --duration are given.", "Choose one.")
    if not binary and (default := os.environ.get("FARM_PERF_TEST")):
        binary = [Path(default)]
    base = Variant(
        name=model.stem if model else "",
        model=model and model.absolute(),
        binaries=_absolute(binary),
        iterations=None if duration else iterations or DEFAULT_ITERATIONS,
        duration=parse_time(duration, "--duration") if duration else None,
        threads=threads,
        seed=seed,
        dims=parse_dims(dim or ()),
        inputs=_absolute(inputs),
        data_sets=data_sets,
        push=_absolute(push),
        env=parse_env(env or ()),
        arguments=context.meta[_RUNNER_ARGUMENTS],
    )
    job = Job(
        variants=expand(base, parse_list(ep or ()) or ["cpu"]),
        devices=devices,
        launches=launches,
        timeout=parse_time(timeout, "--timeout"),
        reconnect=parse_time(reconnect, "--reconnect"),
        symbols=_absolute(symbols),
        ndk=ndk and ndk.absolute(),
    )
    raise typer.Exit(run_and_report(job, out, json=json).exit_code)


def _absolute(paths: list[Path] | None) -> tuple[Path, ...]:
    return tuple(path.absolute() for path in paths or ())
