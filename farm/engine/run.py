"""A run: one execution of a job on its devices, each in a thread of its own."""

import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from farm import __version__
from farm.adb.server import default_server
from farm.devices.identity import Device
from farm.devices.selectors import names_in, select
from farm.devices.shelf import find_devices
from farm.engine.batch import Order
from farm.engine.context import Context, Preparation
from farm.engine.events import Event, Listener, Note
from farm.engine.threads import in_parallel
from farm.engine.worker import Worker
from farm.job.job import Job
from farm.results.records import Launch, Results, RunFacts
from farm.results.run_folder import RunFolder


class Run:
    """Call `launch` or `launch_job` as often as needed, and then always `close`."""

    def __init__(self, job: Job, out: Path | None, listener: Listener) -> None:
        self._listener = listener
        self._notes: dict[str, None] = {}
        prepared = Preparation(job)
        chosen = select(job.devices or "all", find_devices(default_server()))
        self.folder = RunFolder.create(out)
        self._context = Context(
            id=secrets.token_hex(6), prepared=prepared, folder=self.folder, emit=self._emit
        )
        named = names_in(job.devices or "")
        self._workers = {
            found.device.name: Worker(self._context, found, found.device.name in named)
            for found in chosen
        }
        self._facts = RunFacts(
            id=self._context.id,
            farm_version=__version__,
            started_at=datetime.now(UTC).isoformat(timespec="seconds"),
            job=job,
        )
        for runner in prepared.runners.values():
            for note in runner.notes:
                self._emit(Note(note))
        self._save_facts(finished=False)

    @property
    def devices(self) -> tuple[Device, ...]:
        return tuple(worker.device for worker in self._workers.values())

    @property
    def stop(self) -> threading.Event:
        """Set it, from any thread or a signal handler, to interrupt the run."""
        return self._context.stop

    def launch_job(self) -> None:
        """Variants take turns, so that heat and time of day treat them alike."""
        prepared = self._context.prepared
        counts = {name: prepared.launches_of(name) for name in prepared.runners}
        orders = [
            Order(variant, index)
            for index in range(max(counts.values()))
            for variant, count in counts.items()
            if index < count
        ]
        self.launch(dict.fromkeys(self._workers, orders))

    def launch(
        self,
        orders: Mapping[str, Sequence[Order]],
        is_enough: Callable[[Launch], bool] = lambda _: False,
    ) -> None:
        """Run each named device's orders. Once `is_enough` says so, no more launches start."""
        self._context.enough.clear()
        steps = [
            partial(self._workers[name].launch, its, is_enough) for name, its in orders.items()
        ]
        in_parallel(steps, self.stop)

    def close(self) -> Results:
        finished = not self.stop.is_set()
        in_parallel([worker.close for worker in self._workers.values()], self.stop)
        self._save_facts(finished)
        results = self.folder.results(self._facts)
        self.folder.write_results(results)
        return results

    def _emit(self, event: Event) -> None:
        if isinstance(event, Note) and event.device is None:
            if event.text in self._notes:
                return
            self._notes[event.text] = None
        self._listener(event)

    def _save_facts(self, finished: bool) -> None:
        self._facts = replace(
            self._facts,
            devices=self.devices,
            notes=tuple(self._notes),
            symbolizer=", ".join(sorted(self._context.symbolizers_used)) or None,
            finished=finished,
        )
        self.folder.write_facts(self._facts)
