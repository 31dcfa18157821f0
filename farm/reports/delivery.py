"""Where a run's verdict goes besides its folder. It is never stored: a webhook is a secret."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from farm.results.records import Results
    from farm.results.run_folder import RunFolder


@dataclass(frozen=True, kw_only=True)
class Delivery:
    csv: bool = False
    webhook: str | None = None


def deliver(
    results: "Results", folder: "RunFolder", delivery: Delivery, say: Callable[[str], None]
) -> None:
    """Tell GitHub Actions and the webhook. `say` prints a line on stderr."""
