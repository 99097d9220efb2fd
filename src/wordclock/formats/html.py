"""One page that plays the recording and follows it word by word. It asks for nothing but the recording."""

import json
import os
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from wordclock.errors import InputError
from wordclock.formats.page_paragraphs import article, page_paragraphs
from wordclock.formats.render_input import RenderInput
from wordclock.outputs import STANDARD_OUTPUT
from wordclock.terminal import log
from wordclock.text.spacing import one_line
from wordclock.transcript import (
    Transcript,
    audio_hash,
)

ASSETS = Path(__file__).with_name("page")
# In the order in which they run. They share one scope.
SCRIPTS = ("text", "following", "playing", "recording", "picture", "matching", "searching", "keys")


class PageMedia(NamedTuple):
    name: str = ""  # of the recording
    sound: str = ""  # the address of what is played
    picture: str = ""  # the recording's address, if it is shown beside a copy of its sound
    codec: str = ""  # of the picture
    is_copy: bool = False


class PageExtras(NamedTuple):
    """What the editor adds to the page."""

    markup: str = ""
    files: Sequence[Path] = ()  # style sheets and scripts
    policy: str = ""


def page(title: str, transcript: Transcript, media: PageMedia, paragraphs: str, extras: PageExtras) -> str:
    files = [ASSETS / "page.css", *(ASSETS / f"{name}.js" for name in SCRIPTS), *extras.files]
    style, script = (
        "\n".join(path.read_text("utf-8") for path in files if path.suffix == kind)
        for kind in (".css", ".js")
    )
    script = f'"use strict";\n{script}'
    facts = {
        **media._asdict(),
        "duration": round(transcript["duration"], 3),
        "sha256": audio_hash(transcript),
    }
    return (
        (ASSETS / "page.html")
        .read_text("utf-8")
        .format(
            title=escape(one_line(title)),
            source=f' src="{media.sound}"' if media.sound else "",
            recording=escape(json.dumps(facts)),
            paragraphs=paragraphs,
            extras=extras.markup,
            policy=extras.policy,
            style=style,
            style_hash=b64encode(sha256(style.encode()).digest()).decode(),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )


def _address(media: Path, output: Path | None) -> str:
    """Return the way from the page to a file, so that the two can move together."""
    if output is None:
        return quote(os.fsencode(media.name))
    try:
        way = os.path.relpath(media.parent.resolve() / media.name, output.parent.resolve())
    except ValueError:  # on Windows, another drive
        return media.resolve().as_uri()
    return quote(os.fsencode(Path(way).as_posix()))


def _media(transcript: Transcript, recording: Path, output: Path | None, is_draft: bool) -> PageMedia:
    """Return what the page plays. If that has to be a copy of the sound, write it beside the page."""
    from wordclock.media.browser_support import browser_support
    from wordclock.media.playable_copy import playable_copy

    address = _address(recording, output)
    support = None if is_draft else browser_support(recording, transcript)
    plain = PageMedia(recording.name, address, codec=support.picture if support else "")
    if not support or support.is_exact or output is None:
        return plain
    stem = Path(recording.stem) if output == STANDARD_OUTPUT else output.with_suffix("")
    try:
        copy = playable_copy(recording, transcript, stem)
    except InputError as error:
        log.warning("%s; the page may not play it in step with the text", error)
        return plain
    log.info("browsers cannot play %s exactly, so the page plays its sound from %s", recording.name, copy)
    return plain._replace(sound=_address(copy, output), picture=plain.codec and address, is_copy=True)


def render(request: RenderInput) -> str:
    transcript, source = request.transcript, request.media or request.output
    media = (
        _media(transcript, request.media, request.output, request.is_draft) if request.media else PageMedia()
    )
    paragraphs = "".join(f"{article(paragraph)}\n" for paragraph in page_paragraphs(transcript))
    return page(source.stem if source else "Transcript", transcript, media, paragraphs, PageExtras())
