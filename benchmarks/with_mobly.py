"""The main job as a Mobly test: FILES PLACE COMMAND LOG_FOLDER."""

import sys
from typing import Any

from mobly import base_test, config_parser, test_runner, utils
from mobly.controllers import android_device

FILES, PLACE, COMMAND, LOGS = sys.argv[1:5]


class MainJob(base_test.BaseTestClass):  # type: ignore[misc]
    def test_every_device(self) -> None:
        devices = self.register_controller(android_device)
        utils.concurrent_exec(_work, [(device,) for device in devices], raise_on_exception=True)


def _work(device: Any) -> None:
    device.adb.push([FILES, PLACE])
    for _ in range(3):
        device.adb.shell(COMMAND)


def main() -> None:
    config = config_parser.TestRunConfig()
    config.log_path, config.testbed_name = LOGS, "shelf"
    serials = android_device.list_adb_devices()
    # The scripts that it is compared with keep no log either.
    devices = [{"serial": serial, "skip_logcat": True} for serial in serials]
    config.controller_configs = {"AndroidDevice": devices}
    runner = test_runner.TestRunner(LOGS, "shelf")
    with runner.mobly_logger():
        runner.add_test_class(config, MainJob)
        runner.run()
    sys.exit(not runner.results.is_all_pass)


if __name__ == "__main__":
    main()
