"""What `wordclock live` prints: JSON lines, plain lines, or a view that a person can follow."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from wordclock.formats.timestamps import stamped_line
from wordclock.pipeline.live_job import LiveUpdate
from wordclock.pipeline.live_results import WORTH_REPORTING, Events, LiveTranscript
from wordclock.terminal import clock, log, printable
from wordclock.transcript import Segment


class PlainView:
    """A line for each sentence, once it is complete."""

    def show(self, update: LiveUpdate, complete: Sequence[Segment]) -> None:
        self.print(complete)

    def print(self, complete: Sequence[Segment]) -> None:
        for segment in complete:
            print(printable(stamped_line(segment)), flush=True)


class JsonView(PlainView):
    def __init__(self) -> None:
        self._events = Events()

    def show(self, update: LiveUpdate, complete: Sequence[Segment]) -> None:
        for event in self._events.of(update):
            print(json.dumps(event), flush=True)

    def print(self, complete: Sequence[Segment]) -> None:
        pass


class TerminalView(PlainView):
    """Complete sentences scroll up. Under them is the present one, with its partial words dimmed."""

    def __init__(self, live: Live, name: str, text: LiveTranscript) -> None:
        self._live, self._name, self._text = live, printable(name), text
        live.update(self._status(0.0, 0.0), refresh=True)

    def show(self, update: LiveUpdate, complete: Sequence[Segment]) -> None:
        final = self._text.open["text"] if self._text.open else ""
        partial = "".join(word["word"] for word in update.partial)
        line = Text.assemble(
            printable(final.lstrip()), (printable(partial if final else partial.lstrip()), "dim")
        )
        self._live.update(Group(line, self._status(update.seconds, update.lag)))
        self.print(complete)
        self._live.refresh()

    def print(self, complete: Sequence[Segment]) -> None:
        for segment in complete:
            stamp = f"{clock(segment['start']):>7}  "
            self._live.console.print(Text.assemble((stamp, "cyan"), printable(segment["text"].strip())))

    def _status(self, seconds: float, lag: float) -> Text:
        behind = f"  {lag:.0f} s behind" if lag >= WORTH_REPORTING else ""
        return Text.assemble(
            (f"{clock(seconds):>7}  {self._name}; Ctrl-C ends it", "green"), (behind, "yellow")
        )


@contextmanager
def open_view(as_json: bool, name: str, text: LiveTranscript) -> Iterator[PlainView]:
    """Yield the view that suits standard output. At the end, it prints the sentence that was still open."""
    if as_json or not sys.stdout.isatty():
        log.info("listening to %s; Ctrl-C ends it", name)
        view = JsonView() if as_json else PlainView()
        yield view
    else:
        with Live(console=Console(), auto_refresh=False, transient=True) as live:
            yield (view := TerminalView(live, name, text))
    view.print(text.finish())
