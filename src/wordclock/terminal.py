"""What a person sees on standard error: one-line messages, and progress in audio time."""

import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from wordclock.transcript import Notice

log = logging.getLogger("wordclock")

Progress = Callable[[float, float], Any]  # seconds done, seconds in all
ShowProgress = Callable[[str, float, float | None], None]  # label, seconds done, seconds in all


def printable(text: str) -> str:
    """Remove line breaks and control codes, by which a file name or a tag could steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def clock(seconds: float) -> str:
    """Format a time as `M:SS`, or `H:MM:SS` from an hour on."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def log_warnings(name: str, warnings: Iterable[Notice]) -> None:
    for notice in warnings:
        log.warning("%s: %.1f to %.1f s: %s", name, notice["start"], notice["end"], notice["message"])


def silence_output() -> None:
    """Discard standard output after a broken pipe, which Python would report once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        # Looked up each time, because the progress bar swaps the stream to keep messages above itself.
        sys.stderr.write(f"{kind}{printable(record.getMessage())}\n")


@contextmanager
def messages_shown() -> Iterator[None]:
    """Print what the library logs. Letters that the terminal's encoding lacks come out as escapes."""
    # Windows would give a file or a pipe its old code page, though its console takes any letter.
    encoding = "utf-8" if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    handler, level = _Messages(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """Yield a function that moves a bar, drawn from its first call on if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return

    from rich import progress
    from rich.console import Console
    from rich.table import Column

    bar = progress.Progress(
        progress.TextColumn(
            "{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=32)
        ),
        progress.BarColumn(bar_width=None),
        progress.TextColumn("{task.fields[position]}"),
        progress.TimeRemainingColumn(compact=True),
        console=Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False),
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
        speed_estimate_period=3600,  # a large model on a CPU moves the bar less than once a minute
        transient=True,
    )
    task = bar.add_task("", total=None, position="")

    def show(label: str, done: float, total: float | None) -> None:
        position = f"{clock(done)} of {clock(max(done, total))}" if total else clock(done)
        bar.update(task, description=printable(label), completed=done, total=total, position=position)
        bar.start()

    try:
        yield show
    finally:
        bar.stop()
