"""What differs between operating systems. `emulated.py` also runs these with Windows' Python."""

import json
import os
import subprocess
import sys

import pytest

from wordclock.errors import OutputError
from wordclock.media import reader_processes
from wordclock.outputs import check_folder

WORD = " 字幕é"


@pytest.fixture
def command(tmp_path):
    """`format`, printing more than a pipe holds."""
    words = [{"word": WORD * 5, "start": second, "end": second + 0.5} for second in range(3000)]
    segments = [
        {"text": word["word"], "start": word["start"], "end": word["end"], "words": [word]} for word in words
    ]
    (tmp_path / "talk.json").write_text(json.dumps({"language": "en", "segments": segments}))
    return [sys.executable, "-m", "wordclock", "format", tmp_path / "talk.json", "-f", "tsv", "-o", "-"]


def test_a_reader_that_leaves_ends_the_command_quietly(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_redirected_messages_keep_their_letters(tmp_path):
    plain = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONIOENCODING", "PYTHONUTF8")
    }
    command = [sys.executable, "-m", "wordclock", "check", tmp_path / f"{WORD.strip()}.srt"]
    assert WORD.strip().encode() in subprocess.run(command, capture_output=True, env=plain).stderr


def test_a_folder_that_denies_writing_is_refused_after_one_try(tmp_path, monkeypatch):
    """On Windows, `os.access` calls such a folder writable, and `tempfile` then tries name after name."""
    tries = []

    def deny(path, *_, **__):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="Permission denied"):
        patch.setattr(os, "open", deny)
        check_folder(tmp_path)
    check_folder(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_reader_process_is_out_of_reach_of_an_interrupt_from_the_terminal(monkeypatch):
    started, start = {}, subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **named: started.update(named) or start(*given, **named)
    )
    with reader_processes._start() as process:
        if sys.platform == "win32":
            assert started["creationflags"] & subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            assert os.getpgid(process.pid) != os.getpgrp()
    assert process.returncode == 0
