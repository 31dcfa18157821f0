"""Renders the shell scripts that run on devices."""

import shlex
from typing import TYPE_CHECKING

from farm.devices import layout
from farm.once import computed_once

if TYPE_CHECKING:
    from jinja2 import Template


def render_script(name: str, **values: object) -> str:
    return _script(name).render(values, layout=layout)


@computed_once
def _script(name: str) -> "Template":
    from farm.templating import template_environment

    environment = template_environment(keep_trailing_newline=True)
    environment.filters["quote"] = shlex.quote
    return environment.get_template(f"{name}.sh.j2")
