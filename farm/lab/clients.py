"""Work for a client of one of the lab's sockets, who may be killed at any moment."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")


async def unless_closed(reader: asyncio.StreamReader, work: Coroutine[Any, Any, _T]) -> _T:
    """The result of `work`. If the client goes first, cancel it and raise `ConnectionError`."""
    tasks = working, _ = asyncio.create_task(work), asyncio.create_task(reader.read())
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    if working.cancelled():
        raise ConnectionResetError
    return working.result()
