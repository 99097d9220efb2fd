"""The command line. Each command is a module with `main(argv) -> int`, imported only when it is run."""

import sys
from collections.abc import Sequence
from importlib import import_module

from wordclock.cli.terminal import log, messages_shown, silence_output
from wordclock.errors import UsageError, WordclockError

COMMANDS = ("align", "format", "check", "serve")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = arguments.pop(0) if arguments and arguments[0] in COMMANDS else "transcribe"
    with messages_shown():
        try:
            status: int = import_module(f"wordclock.cli.{command}").main(arguments)
            sys.stdout.flush()
            return status
        except WordclockError as error:
            log.error("%s", error)
            return 2 if isinstance(error, UsageError) else 1
        except KeyboardInterrupt:
            log.info("interrupted")
            return 130
        except BrokenPipeError:
            silence_output()
            return 141
