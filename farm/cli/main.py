"""The `farm` command. Errors become messages and exit codes here and nowhere else."""

import atexit
import gc
import io
import sys

from farm.errors import ExitCode, FarmError
from farm.text import log_safe


def main() -> None:
    # Start-up is mostly imports. Combing those for garbage, now and at exit, is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # devices say things that ASCII cannot
    try:
        # Imported here, so that an early Ctrl-C is as quiet as a late one.
        from farm.cli.commands import COMMANDS, build_app

        # Loading only the command that was asked for keeps start-up short.
        asked = [name for name in sys.argv[1:2] if name in COMMANDS]
        build_app(asked or COMMANDS)(prog_name="farm")
    except FarmError as error:
        _fail(error.exit_code, error.problem, error.remedy)
    except OSError as error:
        _fail(ExitCode.LAB_FAILED, str(error))
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)


def _fail(code: ExitCode, problem: str, remedy: str | None = None) -> None:
    print(log_safe("\n".join(filter(None, [f"error: {problem}", remedy]))), file=sys.stderr)
    sys.exit(code)
