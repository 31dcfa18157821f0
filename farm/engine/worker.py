"""One device's way through a run: lease, preflight, stage, launch, collect, record."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from farm.devices.identity import Device
from farm.devices.shelf import Found, State
from farm.engine.attempt import Attempt
from farm.engine.batch import Batch, Order, halt_batch
from farm.engine.collect import Evidence, collect
from farm.engine.context import Context
from farm.engine.events import Note, Planned, Pushing, Running
from farm.engine.gates import Gate
from farm.engine.leftovers import tidy_up
from farm.engine.patience import StoppedError
from farm.engine.payload import Payload, Recipe
from farm.engine.pending import Pending
from farm.engine.preflight import preflight
from farm.engine.recorder import Recorder
from farm.engine.space import evict
from farm.engine.station import Station
from farm.engine.tuning import Tuning
from farm.engine.watch import Hooks
from farm.errors import LabError
from farm.results.records import Launch
from farm.runners.contract import Outcome, UnfitError

_BATCH_SIZE = 500
_FRUITLESS_BATCHES = 5
_CUT_OFF = "Its supervisor was ended, as when adbd restarts"
_TRANSLATED = "It translates ARM code: its results say nothing about SIGILL, alignment or speed."


class Worker:
    def __init__(self, context: Context, found: Found, required: bool) -> None:
        self._context = context
        self._found = found
        self._name = found.device.name
        self._required = required  # it was asked for by name, so it may not be passed over
        self._station = Station(found.link, context.id, context.job, context.stop, self._say)
        # The process that began a resumed run may have died before it could clean up.
        self._station.lease.may_be_ours = context.resumed
        self._retry = self._station.patience.retry
        gated = context.job.gates and not found.device.emulator
        self._gate = Gate(found.link, context.job, gated)
        self._tuning = Tuning(found.link, context.job, self._say)
        self._pending = Pending(context.folder, self._name)
        self._payloads: dict[str, Payload] = {}
        self._recorder = Recorder(context, found.device)
        self._remaining = self._recorder.remaining
        self._set_aside: LabError | None = None
        self._is_closed = False
        self._opencl: str | None = None

    @property
    def device(self) -> Device:
        found = self._found.device
        pushed = found.bytes_pushed + self._station.bytes_pushed
        return replace(found, bytes_pushed=pushed, opencl=self._opencl or found.opencl)

    def launch(self, orders: Sequence[Order], is_enough: Callable[[Launch], bool]) -> None:
        """Run the orders that have no result yet. A fault of the device ends in a record."""
        self._recorder.is_enough = is_enough
        self._context.emit(Planned(self._name, len(self._remaining(orders))))
        if self._found.state is not State.READY:
            error = LabError(f"The device is {self._found.state}.", self._found.remedy)
            outcome = Outcome.LOST if self._required else Outcome.SKIPPED
            self._recorder.give_up(orders, outcome, error)
            return
        try:
            if self._set_aside is None:
                self._check_fitness(orders)
                self._take_up_pending()
                self._run_batches(orders)
        except StoppedError:
            return
        except LabError as error:
            self._set_aside = error
        if self._set_aside:
            self._recorder.give_up(orders, Outcome.LOST, self._set_aside)

    def discard(self, variant: str) -> None:
        """Free the model and the data sets of a variant that will not be launched again."""
        payload = self._payloads.pop(variant, None)
        if payload and self._station.lease.held:
            with suppress(LabError):
                evict(self._station.link, payload.model_keys)

    def close(self) -> None:
        """A batch that was not read to its end is stopped, and kept for `--resume`."""
        if self._is_closed or self._found.state is not State.READY:
            return
        self._is_closed = True
        link = self._station.link
        try:
            with suppress(LabError, StoppedError):
                if batch := self._pending.read():
                    self._retry(partial(halt_batch, link, batch))
                elif self._station.lease.may_be_ours:
                    self._retry(partial(tidy_up, self._context, link, self._name))
        finally:
            self._station.release()

    def _check_fitness(self, orders: Sequence[Order]) -> None:
        prepared = self._context.prepared
        for order in self._remaining(orders):
            name = order.variant
            if name not in self._payloads and name not in self._recorder.dropped:
                try:
                    runner, pushed = prepared.runners[name], prepared.pushed[name]
                    payload = Payload(runner, pushed, self._found.device, self._context.id)
                    self._retry(partial(preflight, self._station.link, self._found.device, payload))
                    self._payloads[name] = payload
                    if self._found.device.arm_translation and "arm" in (payload.program.abi or ""):
                        self._say(_TRANSLATED)
                except UnfitError as error:
                    self._recorder.give_up([order], Outcome.SKIPPED, error)

    def _take_up_pending(self) -> None:
        if batch := self._pending.read():
            self._retry(self._station.hold)
            self._watch(batch)

    def _run_batches(self, orders: Sequence[Order]) -> None:
        context, fruitless = self._context, 0
        while remaining := self._remaining(orders):
            if context.stop.is_set() or context.enough.is_set():
                return
            if fruitless == _FRUITLESS_BATCHES:
                raise LabError(
                    f"Its launches were cut off {fruitless} times in a row, so it was set aside.",
                    "Check its free space, and whether something ends the shell's processes.",
                )
            if batch := self._retry(partial(self._place, remaining[:_BATCH_SIZE])):
                self._pending.write(batch)
                self._watch(batch)
            fruitless = fruitless + 1 if len(self._remaining(orders)) == len(remaining) else 0

    def _place(self, orders: Sequence[Order]) -> Batch | None:
        self._station.hold()
        self._stage(orders)
        launches = [(order, self._recipe(order)) for order in self._remaining(orders)]
        if not launches:
            return None
        self._gate.pass_through(self._say, self._station.patience.pause)
        return self._station.place(launches, self._tuning.apply())

    def _stage(self, orders: Sequence[Order]) -> None:
        needs: dict[str, dict[int, Recipe]] = {}
        for order in orders:
            needs.setdefault(order.variant, {})[id(self._recipe(order))] = self._recipe(order)
        in_use: set[str] = set()
        for variant, recipes in needs.items():
            entries = [entry for recipe in recipes.values() for entry in recipe.entries]
            try:
                self._station.stage(entries, in_use, self._show_push)
                self._context.note_files(entries)
                in_use.update(entry.key for entry in entries)
            except UnfitError as error:
                self._recorder.give_up(
                    [o for o in orders if o.variant == variant], Outcome.SKIPPED, error
                )

    def _watch(self, batch: Batch) -> None:
        context, dropped_before = self._context, len(self._recorder.dropped)

        def should_finish() -> bool:
            plan_changed = len(self._recorder.dropped) > dropped_before
            return context.enough.is_set() or self._gate.is_shut or plan_changed

        hooks = Hooks(
            begin=partial(self._begin, batch),
            cut_off=partial(self._recorder.run_again, why=_CUT_OFF),
            tick=self._tick,
            end=partial(self._end, batch),
            should_stop=context.stop.is_set,
            should_finish=should_finish,
        )
        self._station.watch(batch, hooks, context.job.timeout)
        self._pending.clear()

    def _begin(self, batch: Batch, number: int) -> Attempt | None:
        order, folder = batch.orders[number], self._context.folder
        if self._recorder.has_result(order) or order.variant not in self._payloads:
            return None
        attempt = Attempt(
            order=order,
            number=number,
            reader=self._payloads[order.variant].runner.reader(),
            folder=folder.path / folder.evidence(self._name, order.variant, order.index),
        )
        attempt.note_temperature(self._gate.temperature_c)
        return attempt

    def _end(self, batch: Batch, attempt: Attempt) -> None:
        evidence = Evidence()
        if (
            attempt.status != 0
            or attempt.hung
            or attempt.gpu_faults
            or self._recipe(attempt.order).command.needs_log
        ):
            try:
                evidence = self._retry(partial(collect, self._station.link, batch, attempt))
            except (LabError, StoppedError):
                if attempt.status == 0:
                    raise  # it cannot be judged without its log; a failure stands without one
        self._opencl = attempt.reader.opencl or self._opencl
        self._recorder.record(self._payloads[attempt.order.variant], attempt, evidence)

    def _recipe(self, order: Order) -> Recipe:
        return self._payloads[order.variant].recipe(order.index)

    def _show_push(self, sent: int, total: int) -> None:
        self._context.emit(Pushing(self._name, sent, total))

    def _tick(self, attempt: Attempt | None) -> None:
        has_reading = self._gate.look()
        if attempt is None:
            return
        if has_reading:
            attempt.note_temperature(self._gate.temperature_c)
        order, done = attempt.order, attempt.reader.iterations_done
        iterations = self._payloads[order.variant].runner.variant.iterations
        self._context.emit(Running(self._name, order.variant, order.index, done, iterations))

    def _say(self, text: str) -> None:
        self._context.emit(Note(text, self._name))
