"""Runs, in this process, jobs whose workload is a shell script."""

import threading

from farm.engine.events import Note, Running
from farm.engine.run import Run
from farm.job.job import Job
from farm.runners.variant import Variant


def script(folder, body):
    (folder / "work.sh").write_text(f"#!/system/bin/sh\n{body}\n")
    return folder / "work.sh"


def job_of(folder, body, devices, push=(), **options):
    variant = Variant(name="v", runner="exec", binaries=(script(folder, body),), push=push)
    return Job(variants=(variant,), devices=devices, **options)


def carry_out(job, out, when_running=lambda: None, on_note=lambda text: None):
    first = threading.Lock()

    def listen(event):
        if isinstance(event, Running) and first.acquire(blocking=False):
            when_running()
        elif isinstance(event, Note):
            on_note(event.text)

    run = Run.start(job, out, listen)
    try:
        run.launch_job()
    finally:
        run.close()
    return run.results
