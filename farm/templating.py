"""The shipped Jinja2 templates."""

import os
from contextlib import suppress
from typing import Any

from jinja2 import (
    BytecodeCache,
    Environment,
    FileSystemBytecodeCache,
    FileSystemLoader,
    StrictUndefined,
)

from farm.paths import cache_folder, shipped_folder


def template_environment(**options: Any) -> Environment:
    return Environment(
        loader=FileSystemLoader(shipped_folder("templates")),
        bytecode_cache=_compiled_templates(),
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
        **options,
    )


def _compiled_templates() -> BytecodeCache | None:
    """Compiling them would be a large part of a short run."""
    with suppress(OSError):  # a cache that cannot be written only makes it slower
        if os.access(folder := cache_folder("templates"), os.W_OK):
            return FileSystemBytecodeCache(str(folder))
    return None
