"""Android emulators that farm installs, boots and stops."""

from farm.devices.emulators.boot import booted_emulators

__all__ = ["booted_emulators"]
