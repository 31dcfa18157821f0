"""Runs one step for each device, all at once."""

import threading
import time
from collections.abc import Callable, Sequence

_GRACE = 10.0  # for a step to clean up on its device after a stop


def in_parallel(steps: Sequence[Callable[[], None]], stop: threading.Event) -> None:
    """An error in one step, or Ctrl-C, stops the others and is raised when they have ended."""
    errors: list[BaseException] = []

    def guarded(step: Callable[[], None]) -> None:
        try:
            step()
        except BaseException as error:
            errors.append(error)
            stop.set()

    threads = [threading.Thread(target=guarded, args=(step,), daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            while thread.is_alive() and not stop.is_set():
                thread.join(0.2)
    except KeyboardInterrupt as interrupt:
        errors.append(interrupt)
        stop.set()
    deadline = time.monotonic() + _GRACE
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if errors:
        raise errors[0]
