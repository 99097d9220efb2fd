"""A transcript that is open in the editor, for tests without a browser and with one."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

from wordclock.editing.operations import as_typed
from wordclock.options import WriterOptions
from wordclock.web.editor.app import EditorApp
from wordclock.web.editor.record import EditorRecord
from wordclock.web.editor.saved_file import SavedFile
from wordclock.web.editor.serving import EditorServer, address_in
from wordclock.web.editor.session import EditSession


def save(path, result):
    path.write_text(json.dumps(result, ensure_ascii=False, indent=1), "utf-8")
    return path


def saved_words(path):
    return [word for each in json.loads(path.read_bytes())["segments"] for word in each["words"]]


class Tab:
    """Asks a session what the page would."""

    def __init__(self, path, session=None, name="tab"):
        self.path, self.name, self.version, self.run = path, name, "", 0
        self.session = session or EditSession(SavedFile(path, EditorRecord(path)))
        self.ask()

    def ask(self, name=None, **arguments):
        edit = {"edit": {"name": name, **arguments}} if name else {}
        answer = self.session.answer({"tab": self.name, "version": self.version, **edit})
        self.version = answer["version"]
        return answer

    @property
    def rows(self):
        return [tuple(each) for each in as_typed(self.session.revision)]

    def write(self, rows, goes_on=False):
        self.run += not goes_on
        return self.ask("type", head=0, tail=0, paragraphs=rows, run=self.run)

    def retype(self, old, new, goes_on=False):
        """A line break splits the paragraph."""
        rows = [(line, speaker) for text, speaker in self.rows for line in text.replace(old, new).split("\n")]
        assert rows != self.rows
        return self.write(rows, goes_on)

    @property
    def result(self):
        return json.loads(self.path.read_bytes())

    def word(self, text):
        return next(word for word in saved_words(self.path) if word["word"].strip() == text)


@contextmanager
def serving(path, recording=None):
    """Yields the address of an editor in this process."""
    record = EditorRecord(path)
    app = EditorApp(EditSession(SavedFile(path, record)), recording, WriterOptions())
    with EditorServer(app, record) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield address_in(record)
        finally:
            server.shutdown()


@contextmanager
def edit_command(*arguments, cwd=None):
    """Yields the command's process, and the address that it prints."""
    command = [sys.executable, "-m", "wordclock", "edit", *map(str, arguments), "--browser", "False"]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)
