"""Renders the shell scripts that run on devices."""

import shlex
from functools import cache
from typing import TYPE_CHECKING

from farm.devices import layout
from farm.paths import shipped_folder

if TYPE_CHECKING:
    from jinja2 import Environment


def render_script(name: str, **values: object) -> str:
    return _scripts().get_template(f"{name}.sh.j2").render(values)


@cache
def _scripts() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(shipped_folder("templates")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters["quote"] = shlex.quote
    environment.globals["layout"] = layout
    return environment
