"""The guides' commands run and give what the guides say, and the manual's links lead somewhere.

A comment before a block of code can say `fails`, or `not run` and why.
A `text` block is the output of the block before.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from dialogue import dialogue
from markdown_it import MarkdownIt
from rapidfuzz.fuzz import partial_ratio
from recordings import ffmpeg
from speech import say, silence, write_wav

from wordclock.cli import COMMANDS

ROOT = Path(__file__).parents[1]
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("[!.]*/README.md"), *ROOT.glob("docs/**/*.md")})
BLOCK = re.compile(r"(?:<!-- (.*?) -->\n)?```(sh|python)\n((?s:.*?))```(?:\n\n```text\n((?s:.*?))```)?")
WITH_TINY = f"""
set -eo pipefail
pip() {{ :; }}
wordclock() {{
    case $1 in format | check) ;; *) set -- "$@" --model tiny ;; esac
    {shlex.quote(sys.executable)} -m wordclock "$@"
}}
"""
LIKENESS = 85  # percent of a shown output; tiny mishears a word or two of what the guides' models wrote
SENTENCES = [
    "Good morning, and welcome.",
    "Every word in this recording has its own start and end.",
    "The silence between two sentences belongs to no word at all.",
]
LATE = [("05,000", "06,800"), ("08,000", "11,500"), ("13,000", "17,000")]


def make_material(folder):
    """The files that the guides take their readers to have."""
    picture = "-f lavfi -i color=s=320x180:r=25 -shortest -preset ultrafast"
    shutil.copy(ROOT / "samples/hello.opus", folder)
    talk = ffmpeg(folder, f"-i hello.opus {picture} talk.mp4")
    for name in "films", "season", "book":
        (folder / name).mkdir()
    for name in "film.mp4", "films/Film.mp4", "season/Pilot.mp4":
        shutil.copy(talk, folder / name)
    ffmpeg(folder, "-i hello.opus book/chapter1.mp3")
    for name in "script.txt", "book/chapter1.txt":
        (folder / name).write_text(" ".join(SENTENCES))
    cues = [
        f"00:00:{start} --> 00:00:{end}\n{text}\n" for (start, end), text in zip(LATE, SENTENCES, strict=True)
    ]
    for name in "film.srt", "season/Pilot.en.srt":
        (folder / name).write_text("\n".join(f"{number}\n{cue}" for number, cue in enumerate(cues, 1)))
    segments = [
        {"start": 4.0 * i, "end": 4.0 * i + 3, "text": f" {text}"} for i, text in enumerate(SENTENCES)
    ]
    (folder / "old.json").write_text(json.dumps({"language": "en", "segments": segments}))

    write_wav(folder / "interview.wav", dialogue(3)[0])
    ffmpeg(folder, f"-i interview.wav {picture} interview.mp4").with_suffix(".wav").unlink()
    said = [
        "Welcome to the show.",
        "um",
        "Today we talk about the weather.",
        "Let me start again.",
        "Thank you for listening.",
    ]
    parts = [
        part
        for text, pause in zip(said, [0.3, 0.3, 2, 0.5, 0.3], strict=True)
        for part in (say(text), silence(pause))
    ]
    write_wav(folder / "episode.wav", np.concatenate(parts))
    ffmpeg(folder, "-i episode.wav -ar 44100 -ac 2 episode.mp3").with_suffix(".wav").unlink()
    (folder / "kept.txt").write_text(
        "Welcome to the show. Today we talk about the weather. Thank you for listening."
    )


@pytest.fixture(scope="module")
def material(tmp_path_factory, speaker_folder):
    make_material(folder := tmp_path_factory.mktemp("material"))
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start(command, stack):
    """Start a command that serves until the guide ends, and wait for its address."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
    stack.callback(os.killpg, process.pid, signal.SIGTERM)
    printed = ""
    while "http://127.0.0.1" not in printed:
        line = process.stdout.readline()
        assert line, printed
        printed += line


def without_numbers(text):
    return " ".join(re.sub(r"\d+", "0", text).split())


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_does_what_it_says(guide, material, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(material, tmp_path / "work"))
    monkeypatch.setenv("BROWSER", "true")
    text = (
        guide.read_text().replace("port 8000", f"port {(port := free_port())}").replace(":8000", f":{port}")
    )
    blocks = BLOCK.findall(text)
    assert blocks and sum(1 + bool(shown) for *_, shown in blocks) == text.count("```") / 2
    with ExitStack() as stack:
        for remark, language, code, shown in blocks:
            if remark.startswith("not run"):
                continue
            tiny = re.sub(r'load_model\("\w+"', 'load_model("tiny"', code)
            command = ["bash", "-c", WITH_TINY + code] if language == "sh" else [sys.executable, "-c", tiny]
            if re.search("^wordclock (serve|edit)", code, re.MULTILINE):
                start(command, stack)
                continue
            done = subprocess.run(command, capture_output=True, text=True, timeout=600)
            assert bool(done.returncode) == (remark == "fails"), f"{code}\n{done.stderr}"
            wanted, printed = without_numbers(shown), without_numbers(done.stdout or done.stderr)
            assert not shown or partial_ratio(wanted, printed.ljust(len(wanted))) >= LIKENESS, done.stdout
    named = re.findall(r"`([\w/.]+\.[a-zA-Z]\w+)`", text)
    assert [name for name in named if not Path(name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_page_names_only_flags_and_extras_that_exist(page):
    text = page.read_text()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for listed in re.findall(r"(?:\"\.|wordclock)\[([\w,]+)\]", text):
        assert set(listed.split(",")) <= extras.keys()
    for remark, language, code, _ in BLOCK.findall(text):
        lines = re.findall(r"(?:^|\| |^\w+=\S+ )wordclock ([^|>&\n]*)", code, re.MULTILINE)
        for line in lines if language == "sh" and remark != "fails" else ():
            words = shlex.split(line, comments=True)
            command = words.pop(0) if words[0] in COMMANDS else "transcribe"
            import_module(f"wordclock.cli.{command}").build_parser().parse(words)


def links_of(page):
    inline = [
        child for token in MarkdownIt("js-default").parse(page.read_text()) for child in token.children or ()
    ]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [unquote(target) for target in targets if target and not re.match(r"\w+:", target)]


def anchors_of(page):
    """The anchors of the headings, as GitHub spells them."""
    headings = [
        b.content for a, b in pairwise(MarkdownIt().parse(page.read_text())) if a.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_links_of_a_page_resolve(page):
    for link in links_of(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {index.parent / link for link in links_of(index)} >= set(index.parent.glob("**/*.md")) - {index}
