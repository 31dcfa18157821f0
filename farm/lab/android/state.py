"""What a running device knows about itself."""

from dataclasses import dataclass

from farm.lab.android.logd import Log
from farm.lab.android.properties import boot_properties
from farm.lab.kinds import Kind


@dataclass(frozen=True)
class DropboxEntry:
    time_ns: int
    process: str
    text: str


class Android:
    def __init__(self, kind: Kind, serial_number: str) -> None:
        self.kind = kind
        self.properties = boot_properties(kind, serial_number)
        self.log = Log()
        self.dropbox: list[DropboxEntry] = []
        self.battery_level = 87
        self.celsius = 29.5
        self.thermal_status = 0
