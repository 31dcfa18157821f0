"""Waits for a device that someone else holds."""

import random
import time
from collections.abc import Callable

from farm.devices.lease import Lease
from farm.engine.presence import has_died_here
from farm.errors import LabError
from farm.text import Say

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 1.0  # at random, since two claims at once both back off


def await_lease(lease: Lease, limit: float, say: Say, pause: Callable[[float], None]) -> None:
    deadline = time.monotonic() + limit
    dead: set[str] = set()
    announced = None
    while holder := lease.take(dead):
        if holder.run_id not in dead and has_died_here(holder.run_id):
            dead.add(holder.run_id)
            continue
        if time.monotonic() >= deadline:
            raise LabError(
                f"The device is held by {holder.description}.",
                "Wait longer with --lease-wait, or choose other devices.",
            )
        if holder != announced:
            announced = holder
            say(f"Held by {holder.description}. Waiting up to {limit:g} s.")
        pause(random.uniform(_SHORTEST_PAUSE, _LONGEST_PAUSE))
