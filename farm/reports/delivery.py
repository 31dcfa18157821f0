"""Where a run's verdict goes besides its folder. It is never stored: a webhook is a secret."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from farm.text import Say

if TYPE_CHECKING:
    from farm.reports.account import Account
    from farm.results.records import Results
    from farm.results.run_folder import RunFolder


@dataclass(frozen=True, kw_only=True)
class Delivery:
    csv: bool = False
    webhook: str | None = field(default=None, repr=False)

    @classmethod
    def asked(cls, csv: bool | None, webhook: str | None) -> Self:
        """As the options say, or else the environment."""
        return cls(csv=bool(csv), webhook=webhook or os.environ.get("FARM_WEBHOOK") or None)


def deliver(results: "Results", folder: "RunFolder", delivery: Delivery, say: Say) -> None:
    """Tell GitHub Actions and the webhook. `say` prints a line on stderr. Nothing is raised."""
    from farm.reports.account import Account

    account = Account(results)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from farm.reports.github import annotations

        for line in annotations(account, Path(os.environ.get("GITHUB_WORKSPACE", "")).absolute()):
            say(line)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        _add_step_summary(account, Path(summary), say)
    if delivery.webhook:
        from farm.reports.webhook import post, verdict_document

        if trouble := post(delivery.webhook.strip(), verdict_document(account)):
            again = shlex.join(["farm", "report", str(folder.path), "--webhook", "URL"])
            say(f"warning: The webhook was not delivered: {trouble}. Send it again with `{again}`.")


def _add_step_summary(account: "Account", path: Path, say: Say) -> None:
    from farm.reports.markdown import summary_markdown

    try:
        with path.open("a", encoding="utf-8") as summary:
            summary.write(f"\n{summary_markdown(account)}")
    except OSError as error:
        say(f"warning: The step summary was not written: {error.strerror}.")
