"""What the editor's page asks for: itself, the recording, and edits."""

from collections.abc import Mapping
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from wordclock.formats.html import PageExtras, PageMedia, page
from wordclock.formats.registry import FORMATS
from wordclock.media.browser_support import browser_support
from wordclock.options import WriterOptions
from wordclock.subtitles.broadcast import for_recording
from wordclock.subtitles.styles import HOUSES
from wordclock.transcript import is_translation
from wordclock.web.editor.aligning import BackgroundRetimer
from wordclock.web.editor.exporting import checked_cues, export
from wordclock.web.editor.session import EditSession
from wordclock.web.editor.sound import DecodedSound

ASSETS = Path(__file__).with_name("page")
# They run after the page's own, in this order.
SCRIPTS = (
    *("caret", "drawing", "saving", "others", "typing", "listening", "corrections", "speakers", "replacing"),
    *("waveform", "edges", "cues", "exporting", "commands"),
)
NO_RECORDING = "No recording was found beside the transcript, so new words get estimated times. Use --media."


class EditorApp:
    def __init__(self, session: EditSession, recording: Path | None, options: WriterOptions) -> None:
        self.session, self.recording, self._options = session, recording, for_recording(options, recording)
        self.sound, self._media = None, PageMedia()
        if recording:
            transcript = session.revision.transcript
            self.sound = DecodedSound(recording, transcript)
            if not is_translation(transcript):
                session.retime = BackgroundRetimer(self.sound)  # a translation's words were never spoken
            is_exact, codec = browser_support(recording, transcript) or (False, "")
            picture = "recording" if codec and not is_exact else ""
            self._media = PageMedia(recording.name, "recording" if is_exact else "sound.wav", picture, codec)

    def page(self) -> str:
        path = self.session.file.path
        markup = (ASSETS / "editor.html").read_text("utf-8")
        markup = markup.format(
            name=escape(path.name),
            formats="".join(f"<option>{format}</option>" for format in FORMATS if format != "json"),
            styles="".join(f"<option>{style}</option>" for style in HOUSES),
            style=self._options.style,
            timestamps=" checked" * self._options.timestamps,
        )
        files = [ASSETS / "editor.css", *(ASSETS / f"{name}.js" for name in SCRIPTS)]
        extras = PageExtras(markup, files, "; connect-src 'self'")
        return page(path.stem, self.session.revision.transcript, self._media, "", extras)

    def answer(self, name: str, request: Mapping[str, Any]) -> Any:
        """Answer a request of JSON. One that makes no sense raises a LookupError or TypeError."""
        if name == "edit":
            return {**self.session.answer(request), "doubt": self.sound.doubt if self.sound else NO_RECORDING}
        if name == "close":
            return self.session.forget_tab(request["tab"])
        transcript = self.session.revision.finished()
        options = replace(self._options, style=request["style"], timestamps=request.get("timestamps", False))
        if name == "cues":
            return checked_cues(transcript, options)
        if name == "export":
            path = export(transcript, request["format"], options, self.session.file.path, self.recording)
            return str(path.absolute())
        raise KeyError(name)

    def close(self) -> None:
        """Wait for an edit that is being saved, and take no more."""
        self.session.close()
        if self.sound:
            self.sound.close()
