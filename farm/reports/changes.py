"""The account of a comparison that `farm compare` prints."""

from collections.abc import Sequence

from rich.console import Console

from farm.errors import ExitCode
from farm.reports.abridging import shortened
from farm.reports.tables import plain, print_table, print_wrapped
from farm.reports.wording import milliseconds, rate_text
from farm.results.comparison import Change, Comparison, LatencyChange
from farm.text import plural


def print_comparison(console: Console, comparison: Comparison) -> None:
    kinds = (
        ("new", comparison.new, "bold red"),
        ("persisting", comparison.persisting, "bold yellow"),
        ("unconfirmed", comparison.unconfirmed, "bold yellow"),
        ("fixed", comparison.fixed, "bold green"),
    )
    for kind, changes, style in kinds:
        for change in changes:
            label = f"{kind} (known): " if change.known else f"{kind}: "
            print_wrapped(console, shortened(change.signature, 600), style, label, style)
            for name, text in _facts(kind, change):
                print_wrapped(console, text, label=f"  {name:<5}")
            console.print()
    _print_latency(console, comparison.latency)
    for note in comparison.notes:
        print_wrapped(console, note, "yellow")
    counts = ", ".join(f"{len(changes)} {kind}" for kind, changes, _ in kinds if changes)
    verdict = f"Failures: {counts}." if counts else "No failure in either run."
    if too_slow := sum(change.too_slow for change in comparison.latency):
        verdict += f" Too slow in {plural(too_slow, 'case')}."
    passed = comparison.exit_code is ExitCode.PASSED
    print_wrapped(console, verdict, "bold green" if passed else "bold")


def _facts(kind: str, change: Change) -> list[tuple[str, str]]:
    facts = [("was", change.old_signature or "")]
    facts += [("old", rate_text(change.old)), ("new", rate_text(change.new))]
    if change.launches_needed:
        needed = plural(change.launches_needed, "passing launch")
        remark = (
            f"Not seen, but that may be luck. To call it fixed takes {needed} on each device and "
            "variant where it failed, long enough to reach the failing iteration."
        )
        facts.append(("", remark))
    elif kind == "new" and not change.rate_changed:
        facts.append(("", "The old run had too few launches to show that it was absent."))
    elif kind == "persisting" and change.rate_changed:
        is_rarer = (change.new.value or 0) < (change.old.value or 0)
        facts.append(("", f"It is {'rarer' if is_rarer else 'more frequent'} than it was."))
    return facts


def _print_latency(console: Console, changes: Sequence[LatencyChange]) -> None:
    moved = sorted((one for one in changes if one.beyond_noise), key=lambda c: -c.change_percent)
    if moved:
        numbers = ("old", "new", "change", "noise")
        print_table(console, ("device", "variant", *numbers), map(_latency_row, moved), numbers)
        console.print()
    if steady := [change.noise_percent for change in changes if not change.beyond_noise]:
        cases = f"{len(steady):,} of {plural(len(changes), 'case')}"
        print_wrapped(
            console, f"Latency is within the noise (up to {max(steady):.0f}%) in {cases}."
        )


def _latency_row(change: LatencyChange) -> tuple[object, ...]:
    colour = "red" if change.too_slow else "yellow" if change.change_percent > 0 else "green"
    return (
        change.device,
        change.variant,
        milliseconds(change.old_ms),
        milliseconds(change.new_ms),
        plain(f"{change.change_percent:+.1f}%", colour),
        f"{change.noise_percent:.1f}%",
    )
