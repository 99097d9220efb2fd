"""One error for a pipe whose reader has gone, on every system."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def closed_pipes_as_broken() -> Iterator[None]:
    """Raise BrokenPipeError where Windows raises EINVAL. For a bad path, that error has a file name."""
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
            raise BrokenPipeError(errno.EPIPE, "Broken pipe") from error
        raise
