"""The commented job file that `farm init` writes."""

from collections.abc import Sequence
from pathlib import Path

from farm.job.writing import yaml_text
from farm.templating import template_environment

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
    template = template_environment(keep_trailing_newline=True).get_template("farm.yaml.j2")
    return template.render(models=items)
