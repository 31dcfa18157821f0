"""Where a run's verdict goes besides its folder. It is never stored: a webhook is a secret."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Delivery:
    csv: bool = False
    webhook: str | None = None
