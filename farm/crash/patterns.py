"""Patterns that run in linear time, for users' rules and for searching very large logs."""

from typing import Any

import re2  # type: ignore[import-untyped]

_MEMORY = 32 << 20


class LinePattern:
    """A regular expression in RE2's syntax that finds whole lines. Bad syntax is a ValueError."""

    def __init__(self, source: str) -> None:
        options = re2.Options()
        options.log_errors, options.never_nl, options.never_capture = False, True, True
        options.max_mem = _MEMORY
        self.source = source
        try:
            self._compiled: Any = re2.compile(f"(?m){source}".encode(errors="replace"), options)
        except re2.error as error:
            reason = error.args[0]
            raise ValueError(
                reason.decode(errors="replace") if isinstance(reason, bytes) else reason
            ) from None

    def find(self, data: bytes, start: int = 0) -> tuple[int, int, int] | None:
        """Where the next matching line starts, where the match starts, and where the line ends."""
        found = self._compiled.search(data, start)
        if found is None:
            return None
        at = found.start()
        end = data.find(b"\n", at)
        return data.rfind(b"\n", 0, at) + 1, at, len(data) if end < 0 else end
