"""`wordclock edit`: correct a transcript in the browser."""

import threading
import webbrowser
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from wordclock.batch.naming import MEDIA_EXTENSIONS
from wordclock.batch.text_files import recordings_beside
from wordclock.cli.arguments import Parser
from wordclock.errors import InputError, UsageError
from wordclock.options import SPEAKER_OPTIONS, ModelOptions, Options, WriterOptions
from wordclock.outputs import check_folder, tidying
from wordclock.terminal import log, progress_bar
from wordclock.transcript import Transcript, audio_hash

DESCRIPTION = """\
Correct a transcript in the browser, beside its sound. Every change is saved at once.

  wordclock edit talk.json                  the original is kept as talk.original.json
  wordclock edit talk.mp4 --diarize         transcribe it first, unless talk.json is its transcript
"""
EVERYDAY = ("media", "model", "language", "diarize", "port", "browser")
OPTIONS = ("language", "track", "initial_prompt", "hotwords", "verbatim", "split_channels", *SPEAKER_OPTIONS)


def build_parser() -> Parser:
    parser = Parser("edit", DESCRIPTION, EVERYDAY, usage="wordclock edit FILE [options]")
    parser.add_file("file", "a JSON transcript, or a recording")
    parser.add_file("--media", "the transcript's recording (default: the one beside it)")
    parser.add_output_dir("where a recording's new transcript goes (default: here)")
    parser.add_argument("--port", type=int, metavar="N", help="on 127.0.0.1 (default: a free one)")
    parser.add_switch("browser", "open the page in the browser (default: True)", default=True)
    parser.add_options(ModelOptions)
    parser.add_options(Options, only=OPTIONS)
    parser.add_options(WriterOptions)
    return parser


def _transcribed(arguments: Namespace) -> Path:
    from wordclock.batch.saved_transcripts import Transcriber

    recording, options = arguments.file, Options.pick(vars(arguments))
    options.check_speaker_sources()
    transcriber = Transcriber(ModelOptions.pick(vars(arguments)), options)
    with progress_bar() as show:
        stem = arguments.output_dir / recording.stem
        return transcriber.transcript(recording, stem, progress=partial(show, recording.name)).path


def _recording_of(path: Path, transcript: Transcript) -> Path | None:
    """Return the recording beside a transcript. Of several, it is the one that was transcribed."""
    from wordclock.media.browser_support import browser_support
    from wordclock.media.source import Source

    found = [each for each in recordings_beside(path) if browser_support(each, transcript)]  # it has sound
    sha256 = audio_hash(transcript)
    same = (each for each in found if sha256 and found[1:] and Source(each).sha256() == sha256)
    return next(same, found[0] if found else None)


def _show(address: str, in_browser: bool) -> threading.Thread:
    """Print the address, and open it on a thread, since some browsers return only when they are closed."""
    print(address, flush=True)
    opening = threading.Thread(target=webbrowser.open if in_browser else None, args=[address], daemon=True)
    opening.start()
    return opening


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    options, path, recording = WriterOptions.pick(vars(arguments)), arguments.file, arguments.media
    if not 0 <= (arguments.port or 0) < 2**16:
        raise UsageError(f"port must be from 0 to 65535, not {arguments.port}")
    for given in filter(None, [path, recording]):
        if not given.is_file():
            raise InputError(f"{given}: {'it is not a file' if given.exists() else 'no such file'}")
    if path.suffix[1:].lower() in MEDIA_EXTENSIONS:
        path, recording = _transcribed(arguments), recording or path

    from wordclock.web.editor.app import EditorApp
    from wordclock.web.editor.record import EditorRecord
    from wordclock.web.editor.saved_file import SavedFile
    from wordclock.web.editor.serving import EditorServer, address_in
    from wordclock.web.editor.session import EditSession

    record = EditorRecord(path)
    if not record.take():
        log.info("%s is open in an editor already", path)
        _show(address_in(record), arguments.browser).join()
        return 0
    session = EditSession(SavedFile(path, record))
    check_folder(path.resolve().parent)
    app = EditorApp(session, recording or _recording_of(path, session.revision.transcript), options)
    with tidying([path.resolve().parent]), EditorServer(app, record, arguments.port) as server:
        log.info("editing %s; every change is saved, and Ctrl-C ends it", path)
        _show(address_in(record), arguments.browser)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        app.close()
    return 0
