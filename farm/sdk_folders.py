"""Where an Android SDK lies on this host, and the versions in its folders' names."""

import os
import re
from pathlib import Path

SDK_VARIABLES = ("ANDROID_HOME", "ANDROID_SDK_ROOT")


def usual_sdks() -> list[Path]:
    """Where Android Studio puts it on Linux, macOS and Windows."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises for a user with no home)
    local = Path(os.environ.get("LOCALAPPDATA") or home / "AppData/Local")
    return [home / "Android/Sdk", home / "Library/Android/sdk", local / "Android/Sdk"]


def possible_sdks() -> list[Path]:
    return [*folders_named_by(SDK_VARIABLES), *usual_sdks()]


def folders_named_by(variables: tuple[str, ...]) -> list[Path]:
    return [Path(value).expanduser() for name in variables if (value := os.environ.get(name))]


def version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]
