"""A batch: launches that one supervisor script runs in a row on a device."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from shlex import quote

from farm.adb.link import Link
from farm.adb.sync import Upload
from farm.engine.payload import RUNS, Recipe
from farm.engine.scripts import render_script
from farm.engine.statuses import FATAL_SIGNALS

BOOT_ID = "/proc/sys/kernel/random/boot_id"
_WATCHDOG_PERIOD = 5


@dataclass(frozen=True)
class Order:
    """A launch that is asked for."""

    variant: str
    index: int


@dataclass(frozen=True, kw_only=True)
class Batch:
    folder: str
    token: str
    boot_id: str
    orders: tuple[Order, ...]


def new_token() -> str:
    return f"@farm-{secrets.token_hex(8)}"


def place_batch(
    link: Link,
    run_id: str,
    orders: Sequence[Order],
    recipes: Sequence[Recipe],
    abandon_after: float,
) -> Batch:
    """Put a batch on the device. It starts when it is first followed."""
    batch = Batch(
        folder=f"{RUNS}/{run_id}/batch-{secrets.token_hex(4)}",
        token=new_token(),
        boot_id=link.check(f"cat {BOOT_ID}", "read the boot id").strip(),
        orders=tuple(orders),
    )
    script = _supervisor_script(batch, recipes, abandon_after)
    files = {
        "supervise.sh": script.encode(errors="surrogateescape"),
        "heartbeat": b"0\n",
        "stream": b"",
    }
    link.push([Upload(content, f"{batch.folder}/{name}") for name, content in files.items()])
    return batch


def remove_batch(link: Link, batch: Batch) -> None:
    """End what is left of the supervisor's process group, and delete the batch."""
    folder = quote(batch.folder)
    link.shell(
        f"read -r boot <{BOOT_ID}; read -r group <{folder}/supervisor && "
        # A pid stays reserved while its group lives, so a live one elsewhere is a stranger's.
        f'[ "$boot" = {quote(batch.boot_id)} ] && '
        f"{{ [ ! -e /proc/$group ] || [ /proc/$group/cwd -ef {folder} ]; }} && kill -9 -- -$group\n"
        f"rm -rf {folder}"
    )


def _supervisor_script(batch: Batch, recipes: Sequence[Recipe], abandon_after: float) -> str:
    distinct = {id(recipe): recipe for recipe in recipes}
    names = {key: f"command_{number}" for number, key in enumerate(distinct)}
    return render_script(
        "supervise",
        batch=batch,
        recipes={names[key]: recipe for key, recipe in distinct.items()},
        launches=[(names[id(recipe)], recipe.command.needs_log) for recipe in recipes],
        fatal_statuses=list(FATAL_SIGNALS),
        abandon_after=math.ceil(abandon_after),
        watchdog_period=min(_WATCHDOG_PERIOD, math.ceil(abandon_after)),
    )
