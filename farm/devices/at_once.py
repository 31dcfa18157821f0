"""Asks many devices or servers the same thing at the same time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def at_once(step: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Like a thread pool's `map`, but Ctrl-C does not have to wait for a silent device."""

    def work(item: Item, future: Future[Result]) -> None:
        try:
            future.set_result(step(item))
        except BaseException as error:
            future.set_exception(error)

    futures: list[Future[Result]] = [Future() for _ in items]
    for pair in zip(items, futures, strict=True):
        threading.Thread(target=work, args=pair, daemon=True).start()
    return [future.result() for future in futures]
