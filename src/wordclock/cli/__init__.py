"""The command line. Each command is a module with `main(argv) -> int`, imported only when it is run."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from wordclock.errors import UsageError, WordclockError
from wordclock.pipes import closed_pipes_as_broken
from wordclock.terminal import log, messages_shown, silence_output

COMMANDS = ("align", "format", "check", "serve", "live", "cut", "burn", "clips", "edit")


def program() -> int:
    """Run `main` in a process of its own, which is free to set itself up for speed."""
    # The kernels have their own threads; those of NumPy's BLAS would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # first, so that it runs after all the others
    statuses.append(status := main())
    gc.freeze()  # or they are all looked over again on the way out
    return status


def _leave_at_once(statuses: list[int]) -> None:
    """Skip the rest of the way out where PyTorch would spend half a second on it."""
    if statuses and "torch" in sys.modules:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(statuses[0])


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = arguments.pop(0) if arguments and arguments[0] in COMMANDS else "transcribe"
    with messages_shown():
        try:
            with closed_pipes_as_broken():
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
        except OSError as error:  # such as a full disk, wherever it is met
            log.error("%s", error)
            return 1
