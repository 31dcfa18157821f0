"""`farm devices`"""

import dataclasses

from farm.cli.output import JsonFlag, console, note, print_json


def devices(json: JsonFlag = False) -> None:
    """List the attached devices, and what to do about those that are not ready."""
    from farm.adb.server import default_server
    from farm.devices.shelf import NO_DEVICES_REMEDY, find_devices

    shelf = find_devices(default_server())
    if json:
        print_json(
            devices=[
                {**dataclasses.asdict(found.device), "state": found.state, "remedy": found.remedy}
                for found in shelf
            ]
        )
        return
    if not shelf:
        note(f"No device is attached. {NO_DEVICES_REMEDY}")
        return
    from farm.reports.tables import plain, print_table

    rows = (
        (device.name, found.state, device.model, device.android, device.abi, device.soc, device.gpu)
        for found in shelf
        for device in [found.device]
    )
    print_table(console(), ("device", "state", "model", "android", "abi", "soc", "gpu"), rows)
    for found in shelf:
        if found.remedy:
            advice = f"{found.device.name} is {found.state}. {found.remedy}"
            console().print(plain(advice, "yellow"), soft_wrap=True)
