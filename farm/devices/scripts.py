"""Renders the shell scripts that run on devices."""

import shlex
from functools import cache
from typing import TYPE_CHECKING

from farm.devices import layout

if TYPE_CHECKING:
    from jinja2 import Environment


def render_script(name: str, **values: object) -> str:
    return _scripts().get_template(f"{name}.sh.j2").render(values)


@cache
def _scripts() -> "Environment":
    from farm.templating import template_environment

    environment = template_environment(keep_trailing_newline=True)
    environment.filters["quote"] = shlex.quote
    environment.globals["layout"] = layout
    return environment
