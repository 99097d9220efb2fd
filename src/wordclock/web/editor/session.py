"""One transcript as it is being edited: it takes the page's edits, saves each, and says what has changed."""

import threading
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

from wordclock.editing import operations
from wordclock.editing.history import History, Step
from wordclock.editing.operations import Retime, Typed, as_typed, shared_ends
from wordclock.editing.revision import Revision
from wordclock.errors import InputError
from wordclock.formats.page_paragraphs import PageParagraph, article
from wordclock.web.editor.saved_file import SavedFile

TAB_LIFE = 75.0  # seconds for which a silent tab counts as open; a hidden one may ask only once a minute
OPERATIONS: dict[str, Callable[..., Revision]] = {
    "strike": operations.struck,
    "accept": operations.accepted,
    "assign": operations.reassigned,
    "rename": operations.with_name,
    "edge": operations.with_edge,
    "dismiss": operations.without_warning,
}


class EditSession:
    def __init__(self, file: SavedFile) -> None:
        self.file, self._lock = file, threading.Lock()
        self.retime: Retime | None = None
        self._history = History((file.read(),))
        self.revision = Revision(self._history.now.transcript)
        # Typing that goes on is applied anew to the revision before it began. So it is undone as one step,
        # and a half-typed word leaves no trace in the times.
        self._typing: tuple[str, History, Revision] | None = None
        self._tabs: dict[str, float] = {}
        self._author, self._fault = "", ""

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Make the request's `edit`, if it has one, and return how the paragraphs of its `version` change.

        An edit of any version but the present one is not made, since it may mean other words.
        """
        with self._lock:
            self._read_again()
            tab, is_current = request["tab"], request["version"] == self.file.version
            self._tabs[tab] = monotonic()
            shown, outcome = self.revision.paragraphs, dict[str, Any]()
            if is_current and "edit" in request:
                try:
                    outcome = self._edit(tab, **request["edit"])
                except InputError as error:
                    outcome = {"refusal": str(error)}
            return {
                **outcome,
                **(self._changes(shown) if is_current else {**self._changes([]), "author": self._author}),
                "version": self.file.version,
                "can_undo": self._history.can_undo,
                "can_redo": self._history.can_redo,
                "tabs": sum(monotonic() - time < TAB_LIFE for time in self._tabs.values()),
                "fault": self._fault,
            }

    def close(self) -> None:
        self._lock.acquire()

    def forget_tab(self, tab: str) -> None:
        with self._lock:
            self._tabs.pop(tab, None)

    def _changes(self, shown: list[PageParagraph]) -> dict[str, Any]:
        now = self.revision.paragraphs
        head, tail = shared_ends(shown, now)
        return {"head": head, "tail": tail, "articles": list(map(article, now[head : len(now) - tail]))}

    def _read_again(self) -> None:
        if not self.file.has_changed():
            return
        try:
            step = self.file.read()
        except InputError as error:
            self._fault = f"{error}. Your next change replaces it, and keeps it as a backup."
            return
        self._history, self.revision = self._history.then(step), Revision(step.transcript)
        self._typing, self._author, self._fault = None, "program", ""

    def _edit(self, tab: str, name: str, **arguments: Any) -> dict[str, Any]:
        if name == "type":
            return self._type(tab, **arguments)
        self._typing = None
        if name in ("undo", "redo"):
            history = self._history.undone() if name == "undo" else self._history.redone()
            self._save(history, Revision(history.now.transcript))
        else:
            self._take(self._history, self.revision, OPERATIONS[name](self.revision, **arguments))
        return {}

    def _type(self, tab: str, head: int, tail: int, paragraphs: list[Any], run: int) -> dict[str, Any]:
        """Put paragraphs in the place of all but the first `head` and the last `tail`."""
        old, name = as_typed(self.revision), f"{tab} {run}"
        wanted = [*old[:head], *(Typed(*each) for each in paragraphs), *old[max(len(old) - tail, 0) :]]
        if not self._typing or self._typing[0] != name:
            self._typing = name, self._history, self.revision
        (_, history, before), is_timed = self._typing, [True]

        def retime(*arguments: Any) -> None:
            is_timed[0] = bool(self.retime and self.retime(*arguments))

        self._take(history, before, operations.rewritten(before, wanted, retime))
        return {"is_estimated": bool(self.retime) and not is_timed[0]}

    def _take(self, history: History, before: Revision, after: Revision) -> None:
        is_same = after.transcript == {**before.transcript, "text": after.transcript["text"]}
        self._save(*((history, before) if is_same else (history.then(Step(after.transcript)), after)))

    def _save(self, history: History, revision: Revision) -> None:
        if history.now is not self._history.now:
            self.file.write(history.now.content or self.file.encoded(revision.transcript))
            self._author, self._fault = "tab", ""
        self._history, self.revision = history, revision
