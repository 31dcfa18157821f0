"""The commented job file that `farm init` writes."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import StrictUndefined, Template

from farm.job.writing import yaml_text
from farm.paths import shipped_folder

_MOST_MODELS = 10


def models_near(folder: Path) -> list[Path]:
    found = (
        path
        for place in (folder, folder / "models")
        for pattern in ("*.onnx", "*.ort")
        for path in place.glob(pattern)
        if path.is_file() and not path.name.startswith(".")
    )
    return sorted(found)[:_MOST_MODELS]


def starter_text(models: Sequence[Path], folder: Path) -> str:
    """`folder` is where the file will be. The models are inside it."""
    paths = [model.relative_to(folder).as_posix() for model in models] or ["model.onnx"]
    items = [yaml_text([f"./{path}" if path[0] == "~" else path])[2:-1] for path in paths]
    source = (shipped_folder("templates") / "farm.yaml.j2").read_text(encoding="utf-8")
    template: Template = Template(
        source, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return template.render(models=items)
