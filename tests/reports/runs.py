"""Made-up runs, for the reports to describe."""

from dataclasses import replace
from pathlib import Path

from farm.crash.records import Crash, Diagnosis, Frame, SourceLine
from farm.crash.signature import group_crashes, signature_of
from farm.devices.identity import Device
from farm.job.job import Job
from farm.results.records import Curve, Latency, Launch, Results, RunFacts
from farm.results.run_folder import RunFolder
from farm.runners.contract import Outcome, Phase
from farm.runners.variant import Variant

DIAGNOSIS = Diagnosis(
    rule="driver-abort",
    cause="The GPU driver gave up on queued work.",
    evidence="libgsl.so called abort",
    next_step="Run it with `--kernel-cache cold`.",
    confidence="likely",
    source="https://example.org/thread",
)


def device(name, gpu="Adreno 740", **facts):
    usual = {"model": f"Phone {name}", "android": "13", "abi": "arm64-v8a", "emulator": False}
    return Device(name=name, serial=name, gpu=gpu, **usual | facts)


def crash(function="Conv::Run", file="/nowhere/conv.cc", line=3, **fields):
    source = (SourceLine(function=function, file=file, line=line),)
    frames = (
        Frame(pc="0x10", library="/data/local/tmp/libapp.so", source=source),
        *(Frame(pc=hex(0x100 + n), library="/data/local/tmp/libort.so") for n in range(6)),
        Frame(pc="0x20", library="/apex/lib64/libc.so", function="__libc_init"),
    )
    made = Crash(**{"signal": "SIGSEGV", "code": "SEGV_MAPERR", "frames": frames} | fields)
    return replace(made, signature=made.signature or signature_of(made))


def launches(name, count, failures=0, variant="m/cpu", ms=10.0, failure=None, **fields):
    """The first `failures` of them crash, or have the fields in `failure`."""
    passed = {
        "outcome": Outcome.PASSED,
        "iterations_done": 100,
        "latency_ms": Latency(mean=ms, p50=ms, p90=ms * 1.05, p99=ms * 1.2),
        "latency_curve": Curve(step=25, values=(ms * 1.1, ms, ms, ms)),
    } | fields
    failed = passed | {"phase": Phase.INFERENCE, "iterations_done": 79}
    failed |= failure or {"outcome": Outcome.CRASHED, "crash": crash()}
    return [
        Launch(device=name, variant=variant, index=at, **failed if at < failures else passed)
        for at in range(count)
    ]


def not_run(name, outcome, variant="m/cpu"):
    return [Launch(device=name, variant=variant, index=999, outcome=outcome, reason="No cable.")]


def results(*batches, devices=None, variants=None, finished=True, **facts):
    every = tuple(launch for batch in batches for launch in batch)
    devices = devices or [device(name) for name in dict.fromkeys(one.device for one in every)]
    names = dict.fromkeys(one.variant for one in every) or ["m/cpu"]
    variants = variants or [Variant(name=name, model=Path("/m.onnx")) for name in names]
    run = RunFacts(
        id="0123abcd",
        farm_version="1.0",
        started_at="2026-01-02T03:04:05+00:00",
        job=Job(variants=tuple(variants)),
        devices=tuple(devices),
        finished=finished,
        **facts,
    )
    groups = group_crashes(one.crash for one in every if one.crash)
    return Results(run=run, launches=every, groups=tuple(groups))


def saved(run, path):
    folder = RunFolder.create(path)
    folder.write_facts(run.run)
    for launch in run.launches:
        folder.journal.append(launch)
    return folder
