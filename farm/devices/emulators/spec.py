"""What users write after --emulator and --avd. Checking it touches no SDK."""

import platform
import re
from dataclasses import dataclass

from farm.errors import InputError

_OLDEST_API = 24
_EXAMPLE = "api=34,target=google_apis"
_KEY_ALIASES = {"api-level": "api", "arch": "abi"}
_VALUE_ALIASES = {
    "target": {
        "playstore": "google_apis_playstore",
        "playstore_ps16k": "google_apis_playstore_ps16k",
    },
    "abi": {"arm64": "arm64-v8a", "aarch64": "arm64-v8a", "x86-64": "x86_64", "amd64": "x86_64"},
}
_VALUES = {
    "api": (
        r"[1-9][0-9](\.[0-9])?(-ext[0-9]{1,3})?|[A-Z][A-Za-z]{1,30}",
        "an API level such as 34, 35-ext15 or a preview's name",
    ),
    "target": (r"[a-z][a-z0-9_-]{0,50}", "a kind of image such as google_apis or aosp_atd"),
    "abi": (r"x86_64|x86|arm64-v8a", "x86_64, x86 or arm64-v8a"),
    "cores": (r"[1-9][0-9]?", "a number from 1 to 99"),
    "memory": (r"[1-9][0-9]{3,4}", "megabytes, such as 4096"),
}


@dataclass(frozen=True)
class Spec:
    api: str
    target: str
    abi: str
    cores: str | None = None
    memory: str | None = None

    @property
    def package(self) -> str:
        return f"system-images;android-{self.api};{self.target};{self.abi}"

    @property
    def avd(self) -> str:
        sizes = [self.cores and f"{self.cores}cores", self.memory and f"{self.memory}mb"]
        return "-".join(["farm", self.api, self.target, self.abi, *filter(None, sizes)])

    @property
    def options(self) -> tuple[str, ...]:
        """For the emulator's command line."""
        cores = ("-cores", self.cores) if self.cores else ()
        return (*cores, *(("-memory", self.memory) if self.memory else ()))


def parse_spec(text: str) -> Spec:
    given: dict[str, str] = {}
    for part in filter(None, map(str.strip, text.split(","))):
        key, value = _parse_part(part if "=" in part or given else f"api={part}", text)
        if given.setdefault(key, value) != value:
            raise InputError(
                f"--emulator {text!r} gives {key} twice.", "Repeat --emulator instead."
            )
    if "api" not in given:
        raise InputError(f"--emulator {text!r} names no API level.", f"Write: {_EXAMPLE}")
    if given["api"][0].isdigit() and int(given["api"][:2]) < _OLDEST_API:
        raise InputError(
            f"--emulator {text!r} is too old.", f"farm needs API level {_OLDEST_API} or later."
        )
    return Spec(**{"target": "google_apis", "abi": host_abi(), **given})


def _parse_part(part: str, text: str) -> tuple[str, str]:
    key, equals, value = map(str.strip, part.partition("="))
    key = key.lower().replace("_", "-")
    key = _KEY_ALIASES.get(key, key)
    if not equals or key not in _VALUES:
        raise InputError(
            f"--emulator {text!r} cannot have {part!r}.",
            f"Write KEY=VALUE with the keys {', '.join(_VALUES)}, as in {_EXAMPLE}.",
        )
    value = value.removeprefix("android-") if key == "api" else value.lower()
    value = _VALUE_ALIASES.get(key, {}).get(value, value)
    pattern, wanted = _VALUES[key]
    if not re.fullmatch(pattern, value):
        raise InputError(f"--emulator {text!r} has a bad {key}.", f"Give {wanted}.")
    return key, value


def host_abi() -> str:
    return "arm64-v8a" if platform.machine().lower() in ("arm64", "aarch64") else "x86_64"


def is_avd_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,199}", name) is not None


def check_avd_name(name: str) -> None:
    if not is_avd_name(name):
        raise InputError(
            f"--avd {name!r} is not the name of an AVD.",
            "Give one that `emulator -list-avds` prints, such as Pixel_8_API_34.",
        )
