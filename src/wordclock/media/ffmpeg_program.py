"""Running the ffmpeg program, which has the text renderer that PyAV's own FFmpeg lacks."""

import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from wordclock.errors import OutputError, UsageError

INSTALL = "install it with: pip install 'wordclock[burn]'"
QUIET = "-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info", "-progress", "pipe:1"


def find_ffmpeg() -> str:
    """Return the program of the `burn` extra, or else the system's."""
    try:
        from imageio_ffmpeg import get_ffmpeg_exe

        return get_ffmpeg_exe()
    except (ImportError, RuntimeError):
        if program := shutil.which("ffmpeg"):
            return program
    raise UsageError(f"burn needs the ffmpeg program; {INSTALL}")


def run_ffmpeg(
    arguments: Sequence[str], folder: Path, progress: Callable[[float], Any], watch: Callable[[str], Any]
) -> None:
    """Run it in a folder. `progress` gets the seconds written and `watch` each message; either may raise."""
    program = find_ffmpeg()
    command = [shutil.which(program) or program, *QUIET, *arguments]
    errors: deque[str] = deque(maxlen=3)
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                name, _, value = line.strip().partition("=")
                if name == "out_time_us" and value.isdecimal():
                    progress(int(value) / 1e6)
                elif "[error]" in line or "[fatal]" in line:
                    errors.append(line.rpartition("] ")[2].strip())
                watch(line)
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        cause = "; ".join(errors) or f"it ended with status {process.returncode}"
        raise OutputError(f"ffmpeg failed: {cause}" + f" ({INSTALL})" * ("No such filter" in cause))
