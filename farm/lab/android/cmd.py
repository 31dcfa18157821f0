"""The `cmd` stand-in."""

from farm.lab.android.call import Call, CommandError

_FIXED_PERFORMANCE = "set-fixed-performance-mode-enabled"


async def cmd(call: Call) -> None:
    android = call.android
    match call.arguments:
        case ["-l"]:
            call.write("Currently running services:\n  power\n")
        case ["power", *_] if android.kind.sdk < 26:
            call.write("No shell command implementation.\n", stream=2)  # And yet it exits with 0.
        case ["power", action, value] if action == _FIXED_PERFORMANCE and android.kind.sdk >= 30:
            android.fixed_performance = value.lower() == "true"
        case ["power", *words]:
            raise CommandError(f"Unknown command: {' '.join(words)}")
        case [service, *_]:
            raise CommandError(f"cmd: Can't find service: {service}")
        case _:
            raise CommandError("cmd: No service specified; use -l to list all services")
