"""One device's way through a run: stage, launch, collect, record."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from farm.devices.identity import Device
from farm.devices.shelf import Found, State
from farm.engine import store
from farm.engine.attempt import Attempt
from farm.engine.batch import Batch, Order, place_batch, remove_batch
from farm.engine.collect import Evidence, collect
from farm.engine.conclude import conclude
from farm.engine.context import Context
from farm.engine.events import Ended, Note, Planned, Pushing, Running
from farm.engine.leftovers import tidy_up
from farm.engine.patience import Patience, StoppedError
from farm.engine.payload import Payload, Recipe
from farm.engine.watch import Hooks, Watch
from farm.errors import FarmError, LabError
from farm.results.records import Launch
from farm.runners.contract import Outcome, UnfitError

_BATCH_SIZE = 500
_FRUITLESS_BATCHES = 3
_SHORTEST_ABSENCE = 60.0


class Worker:
    def __init__(self, context: Context, found: Found, required: bool) -> None:
        self.device: Device = found.device
        self._context = context
        self._found = found
        self._required = required  # the user named it, so it may not be skipped in silence
        self._link = found.link
        self._patience = Patience(found.link, context.job.reconnect, context.stop, self._say)
        self._payloads: dict[str, Payload] = {}
        self._dropped: set[str] = set()  # variants that get no more launches here
        self._is_enough: Callable[[Launch], bool] = lambda _: False

    def launch(self, orders: Sequence[Order], is_enough: Callable[[Launch], bool]) -> None:
        """Run the orders that have no result yet. A fault of the device ends in a record."""
        self._is_enough = is_enough
        self._context.emit(Planned(self.device.name, len(self._remaining(orders))))
        try:
            self._check_fitness(orders)
            self._run_batches(orders)
        except StoppedError:
            pass
        except LabError as error:
            self._give_up(self._remaining(orders), Outcome.LOST, error)

    def close(self) -> None:
        if self._payloads and not self._patience.lost:
            with suppress(LabError, StoppedError):
                self._patience.retry(
                    partial(tidy_up, self._context, self._link, self.device.name, self._payloads)
                )

    def _check_fitness(self, orders: Sequence[Order]) -> None:
        if self._found.state is not State.READY:
            error = LabError(f"The device is {self._found.state}.", self._found.remedy)
            outcome = Outcome.LOST if self._required else Outcome.SKIPPED
            self._give_up(self._remaining(orders), outcome, error)
        prepared = self._context.prepared
        for order in self._remaining(orders):
            name = order.variant
            if name not in self._payloads and name not in self._dropped:
                try:
                    self._payloads[name] = Payload(
                        prepared.runners[name], prepared.pushed[name], self.device, self._context.id
                    )
                except UnfitError as error:
                    self._give_up([order], Outcome.SKIPPED, error)

    def _run_batches(self, orders: Sequence[Order]) -> None:
        context, fruitless = self._context, 0
        while remaining := self._remaining(orders):
            if context.stop.is_set() or context.enough.is_set():
                return
            if fruitless == _FRUITLESS_BATCHES:
                raise LabError(
                    f"Its launches were cut off {fruitless} times in a row.",
                    "Check its free space, and whether something ends the shell's processes.",
                )
            batch = self._patience.retry(partial(self._place, remaining[:_BATCH_SIZE]))
            self._watch(batch)
            fruitless = fruitless + 1 if len(self._remaining(orders)) == len(remaining) else 0

    def _place(self, orders: Sequence[Order]) -> Batch:
        recipes = [self._recipe(order) for order in orders]
        self._stage([entry for recipe in recipes for entry in recipe.entries])
        absence = max(2 * self._context.job.reconnect, _SHORTEST_ABSENCE)
        return place_batch(self._link, self._context.id, orders, recipes, absence)

    def _stage(self, entries: Sequence[store.Entry]) -> None:
        missing = store.absent(self._link, entries)
        total, before = sum(entry.size for entry in missing), self.device.bytes_pushed

        def on_sent(size: int) -> None:
            self.device = replace(self.device, bytes_pushed=self.device.bytes_pushed + size)
            self._context.emit(Pushing(self.device.name, self.device.bytes_pushed - before, total))
            if self._context.stop.is_set():
                raise StoppedError

        if missing:
            store.add(self._link, missing, on_sent)

    def _watch(self, batch: Batch) -> None:
        context, dropped_before = self._context, len(self._dropped)
        hooks = Hooks(
            begin=partial(self._begin, batch),
            progress=self._show_progress,
            end=partial(self._end, batch),
            should_stop=context.stop.is_set,
            should_finish=lambda: context.enough.is_set() or len(self._dropped) > dropped_before,
        )
        try:
            Watch(self._link, batch, self._patience, context.job.timeout, hooks).run()
        except LabError:
            with suppress(LabError):
                self._patience.retry(partial(remove_batch, self._link, batch))
            raise
        self._patience.retry(partial(remove_batch, self._link, batch))

    def _begin(self, batch: Batch, number: int) -> Attempt | None:
        order, folder = batch.orders[number], self._context.folder
        if self._has_result(order):
            return None
        return Attempt(
            order=order,
            number=number,
            reader=self._payloads[order.variant].runner.reader(),
            folder=folder.path / folder.evidence(self.device.name, order.variant, order.index),
        )

    def _show_progress(self, attempt: Attempt) -> None:
        order, done = attempt.order, attempt.reader.iterations_done
        iterations = self._payloads[order.variant].runner.variant.iterations
        self._context.emit(Running(self.device.name, order.variant, order.index, done, iterations))

    def _end(self, batch: Batch, attempt: Attempt) -> None:
        evidence = Evidence()
        if attempt.status != 0 or self._recipe(attempt.order).command.needs_log:
            try:
                evidence = self._patience.retry(partial(collect, self._link, batch, attempt))
            except (LabError, StoppedError):
                if attempt.status == 0:
                    raise  # it cannot be judged without its log; a failure stands without one
        payload = self._payloads[attempt.order.variant]
        launch = conclude(self._context, self.device.name, payload, attempt, evidence)
        if attempt.output_has_gap and attempt.status == 0 and launch.outcome is Outcome.ERROR:
            self._say(
                "Its storage was full, so a launch's output is incomplete. It will run again."
            )
            return
        if launch.bad_input:
            self._dropped.add(launch.variant)
        self._record(launch)

    def _give_up(self, orders: Sequence[Order], outcome: Outcome, error: FarmError) -> None:
        """One record for each variant stands for all its launches that did not run."""
        for order in orders:
            if order.variant not in self._dropped:
                self._dropped.add(order.variant)
                self._record(
                    Launch(
                        device=self.device.name,
                        variant=order.variant,
                        index=order.index,
                        outcome=outcome,
                        reason=error.problem,
                        remedy=error.remedy,
                    )
                )

    def _record(self, launch: Launch) -> None:
        self._context.folder.journal.append(launch)
        self._context.emit(Ended(launch))
        if self._is_enough(launch):
            self._context.enough.set()

    def _remaining(self, orders: Sequence[Order]) -> list[Order]:
        return [o for o in orders if o.variant not in self._dropped and not self._has_result(o)]

    def _has_result(self, order: Order) -> bool:
        key = (self.device.name, order.variant, order.index)
        return self._context.folder.journal.has_result(key)

    def _recipe(self, order: Order) -> Recipe:
        return self._payloads[order.variant].recipe(order.index)

    def _say(self, text: str) -> None:
        self._context.emit(Note(text, self.device.name))
