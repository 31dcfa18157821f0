"""Whether this host can run an emulator, asked before gigabytes are downloaded."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from farm.devices.emulators.sdk import Sdk
from farm.devices.emulators.spec import Spec, host_abi
from farm.errors import InputError, LabError

KVM = Path("/dev/kvm")
_KVM_REMEDY = (
    "Give this user read and write access to /dev/kvm (the group kvm, or a udev rule in CI; "
    "--device /dev/kvm for a container). A virtual machine needs nested virtualization."
)


def check_abi(spec: Spec) -> None:
    if spec.abi.startswith("arm") != host_abi().startswith("arm"):
        raise InputError(
            f"An {spec.abi} image cannot run on this {host_abi()} host.",
            f"Leave abi out, and give --binary a build for {host_abi()}.",
        )


def check_acceleration(sdk: Sdk) -> None:
    """The emulator knows best. Until it is installed, only Linux can be asked."""
    linux = sys.platform == "linux"
    if sdk.emulator.exists():
        check = sdk.run([sdk.emulator, "-accel-check"])
        if check.status:
            other = "Turn on the hypervisor: Windows Hypervisor Platform or Hypervisor.framework."
            problem = "The emulator has no hardware acceleration here."
            raise check.failure(problem, _KVM_REMEDY if linux else other)
    elif linux and not os.access(KVM, os.R_OK | os.W_OK):
        state = "is closed to this user" if KVM.exists() else "does not exist"
        raise LabError(f"An emulator needs KVM, and {KVM} {state}.", _KVM_REMEDY)


def check_space(needs: Sequence[tuple[Path, float]]) -> None:
    """Each need is a folder and gigabytes. Those on one disk add up."""
    disks: dict[int, tuple[Path, float]] = {}
    for folder, gigabytes in needs:
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        first, so_far = disks.get(existing.stat().st_dev, (existing, 0))
        disks[existing.stat().st_dev] = (first, so_far + gigabytes)
    for folder, needed in disks.values():
        if (free := shutil.disk_usage(folder).free / 1e9) < needed:
            raise LabError(
                f"The emulator needs {needed:.1f} GB on the disk of {folder}, "
                f"which has {free:.1f} GB free.",
                "Free some space, or move ANDROID_HOME or ANDROID_AVD_HOME to a larger disk.",
            )
