"""A cache for what every device's thread asks for at the same moment."""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def computed_once(function: Function) -> Function:
    """`functools.cache` alone would let each waiting thread do the work again."""
    cached, lock = cache(function), threading.Lock()

    @wraps(function)
    def one_at_a_time(*arguments: Any) -> Any:
        with lock:
            return cached(*arguments)

    return cast(Function, one_at_a_time)
