"""Keeps one device's account: which launches remain, and the record of each that ends."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from farm.devices.identity import Device
from farm.engine.attempt import Attempt
from farm.engine.batch import Order
from farm.engine.classify import is_inconclusive
from farm.engine.collect import Evidence
from farm.engine.conclude import conclude
from farm.engine.context import Context
from farm.engine.events import Ended, Note
from farm.engine.payload import Payload
from farm.errors import FarmError
from farm.results.explain import explain
from farm.results.records import Launch
from farm.runners.contract import Outcome

_log = logging.getLogger("farm")


class Recorder:
    def __init__(self, context: Context, device: Device) -> None:
        self.dropped: set[str] = set()  # variants that get no more launches here
        self.is_enough: Callable[[Launch], bool] = lambda _: False
        self._context = context
        self._device = device
        self._restarts: Counter[Order] = Counter()

    def remaining(self, orders: Sequence[Order]) -> list[Order]:
        return [o for o in orders if o.variant not in self.dropped and not self.has_result(o)]

    def has_result(self, order: Order) -> bool:
        key = self._device.name, order.variant, order.index
        return self._context.folder.journal.has_result(key)

    def record(self, payload: Payload, attempt: Attempt, evidence: Evidence) -> None:
        context = self._context
        launch = conclude(context, self._device, payload, attempt, evidence)
        if is_inconclusive(attempt, evidence, launch.outcome):
            self.run_again(attempt, "Its output or its log was lost, as on a full disk")
            return
        if launch.bad_input:
            self.dropped.add(launch.variant)
        launch = replace(launch, restarts=self._restarts[attempt.order])
        self._append(explain(launch, context.facts(), context.folder.path))

    def run_again(self, attempt: Attempt, why: str) -> None:
        order, done = attempt.order, attempt.reader.iterations_done
        self._restarts[order] += 1
        attempt.set_aside()
        text = f"{order.variant} #{order.index} will run again, after {done:,} iterations. {why}."
        self._context.emit(Note(text, self._device.name))

    def give_up(self, orders: Sequence[Order], outcome: Outcome, error: FarmError) -> None:
        """One record for each variant stands for all its launches that did not run."""
        for order in self.remaining(orders):
            if order.variant not in self.dropped:
                self.dropped.add(order.variant)
                self._append(
                    Launch(
                        device=self._device.name,
                        variant=order.variant,
                        index=order.index,
                        outcome=outcome,
                        reason=error.problem,
                        remedy=error.remedy,
                    )
                )

    def _append(self, launch: Launch) -> None:
        self._context.folder.journal.append(launch)
        _log.debug("%s #%d on %s: %s", launch.variant, launch.index, launch.device, launch.outcome)
        self._context.emit(Ended(launch))
        if self.is_enough(launch):
            self._context.enough.set()
