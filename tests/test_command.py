"""`wordclock FILE...` from end to end, with whisper-tiny."""

import json
import os
import shutil
import signal
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pytest
from loaded import load_once
from recordings import CASES, SENTENCES, passage, recording
from speech import RATE, say, silence, write_wav

from wordclock.batch import runner
from wordclock.batch.resume import Journal
from wordclock.cli import main
from wordclock.transcript import spoken_words

TINY = ["--model", "tiny", "--language", "en"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "load_scheduler", load_once)


def run(line):
    return main([*TINY, *line.split()])


def spawn(line, code="pass", **details):
    program = f"{code}\nimport sys, wordclock.cli; sys.exit(wordclock.cli.main())"
    return subprocess.run([sys.executable, "-c", program, *TINY, *line.split()], **details)


def clip(path, sentence=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_wav(path, passage()[4 * sentence * RATE :][: 4 * RATE])


def files(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def saved(path):
    return json.loads(Path(path).read_bytes())


def timed_words(path):
    words = list(spoken_words(saved(path)["segments"]))
    return [word["word"].strip(" .,").lower() for word in words], np.array(
        [(w["start"], w["end"]) for w in words]
    )


def test_awkward_media_keep_the_words_and_their_times(capsys):
    cases = ["late audio", "missing packets", "ts from 600 s", "mp3", "bare aac", "damaged m4a"]
    cases += ["changing ts", "inverted", "5.1 centre", "two tracks"]
    for number, case in enumerate(["clean", *cases]):
        shutil.copy(recording(case), f"{number}{recording(case).suffix}")
    assert run(". -f json") == 0
    clean_words, clean_times = timed_words("0.json")
    assert len(clean_words) > 40
    for number, case in enumerate(cases, 1):
        words, times = timed_words(f"{number}.json")
        blocks = SequenceMatcher(None, clean_words, words, autojunk=False).get_matching_blocks()
        pairs = np.array([(a + step, b + step) for a, b, size in blocks for step in range(size)])
        _, delay, warned = CASES[case]
        assert len(pairs) >= len(clean_words) * (0.7 if case == "missing packets" else 0.9), case
        assert np.abs(times[pairs[:, 1]] - delay - clean_times[pairs[:, 0]]).mean() < 0.04, case
        assert set(warned) <= {notice["kind"] for notice in saved(f"{number}.json")["warnings"]}
    messages = capsys.readouterr().err
    assert messages.count("the audio is damaged") == 1 and "using audio track 2" in messages


def test_bad_files_fail_alone_and_names_never_clash(capsys):
    clip("in/x/a.wav", 0), clip("in/y/a.wav", 1), clip("in/it's «é».wav", 4)
    write_wav("in/nothing.wav", silence(0)), write_wav("in/blip.wav", silence(0.01))
    Path("in/corrupt.mp4").write_bytes(bytes(range(256)) * 20)
    assert run("in missing.wav -o out -f txt") == 1
    texts = {name: text.decode().lower() for name, text in files("out").items()}
    assert texts.keys() == {"x/a.txt", "y/a.txt", "it's «é».txt", "nothing.txt", "blip.txt"}
    assert (
        "window" in texts["x/a.txt"]
        and "station" in texts["y/a.txt"]
        and "information" in texts["it's «é».txt"]
    )
    assert not (texts["nothing.txt"] + texts["blip.txt"]).strip()
    out, err = capsys.readouterr()
    assert [line.split(": ")[1] for line in err.splitlines() if "error" in line] == [
        "missing.wav",
        "in/corrupt.mp4",
    ]
    assert "5 written, 2 failed" in err and "in/y/a.wav:\n[00:00." in out


def test_finished_files_are_skipped_until_something_changes(capsys):
    def skipped(line):
        assert run(f"a.wav -o out --verbose False {line}") == 0
        out, err = capsys.readouterr()
        assert not out
        return "already done" in err

    clip("a.wav")
    assert not skipped("")
    first = files("out")
    assert sorted(first) == ["a.json", "a.srt", "a.tsv", "a.txt", "a.vtt"]
    assert skipped("") and skipped("-f srt")
    Path("out/a.srt").write_text("an edit")
    assert not skipped("")
    assert files("out") == first | {"a.srt.1.bak": b"an edit"}
    assert not skipped("--max_line_width 12")
    assert not skipped("--max_line_width 12 --word_timestamps False")
    clip("a.wav", 1)
    assert not skipped("--max_line_width 12 --word_timestamps False")
    assert len(files("out")) == 6 and b"station" in files("out")["a.txt"]


def test_a_killed_job_goes_on_to_the_same_bytes(monkeypatch):
    noise = np.random.default_rng().normal(0, 1e-4, 72 * RATE)  # so that no earlier run's journal fits
    write_wav("long.wav", np.tile(passage(), 3) + noise)
    line, done, put = "long.wav --batch_size 1 -o", [], Journal.put
    monkeypatch.setattr(Journal, "put", lambda self, *entry: (done.append(entry[0]), put(self, *entry)))
    assert run(f"{line} whole") == 0
    windows = len(done)
    dying = f"""import os; from wordclock.batch.resume import Journal; put = Journal.put
Journal.put = lambda self, *entry: os.kill(os.getpid(), 9) if entry[0] == {done[-1]} else put(self, *entry)"""
    assert spawn(f"{line} out", dying).returncode == -signal.SIGKILL
    assert not files("out")
    assert run(f"{line} out") == 0
    assert windows >= 3 and done[windows:] == [done[windows - 1]]
    assert files("out") == files("whole")


def test_standard_input_with_nobody_reading_the_output():
    unread, output = os.pipe()
    os.close(unread)
    done = spawn("- -f txt", input=Path(clip("a.wav")).read_bytes(), stdout=output, stderr=subprocess.PIPE)
    os.close(output)
    assert (done.returncode, done.stderr) == (0, b"wrote stdin.txt\n")
    assert "window" in Path("stdin.txt").read_text()


def test_arabic_on_a_cp1252_terminal():
    write_wav("صوت.wav", say("مرحبا بكم في البرنامج", "ar"))
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = spawn(
        "صوت.wav -f txt --language ar --no_speech_threshold None", env=environment, capture_output=True
    )
    text = Path("صوت.txt").read_text("utf-8").splitlines()[0]
    assert done.returncode == 0 and not text.isascii()
    assert text.encode("cp1252", "backslashreplace") in done.stdout


def test_an_interrupt_shows_no_traceback(monkeypatch, capsys):
    monkeypatch.setattr(Journal, "put", lambda *entry: os.kill(os.getpid(), signal.SIGINT))
    clip("a.wav", 2)
    assert run("a.wav -o out") == 130
    assert capsys.readouterr().err == "interrupted\n" and not files("out")


def test_one_speaker_to_a_channel():
    left, right = passage()[: 8 * RATE], np.concatenate([silence(2), passage()[16 * RATE : 22 * RATE]])
    right[6 * RATE :] = 0
    write_wav("call.wav", np.stack([left, right], axis=1))
    assert run("call.wav --split_channels -f json -f vtt") == 0
    words = list(spoken_words(saved("call.json")["segments"]))
    said = {
        name: "".join(w["word"] for w in words if w["speaker"] == name) for name in ("Channel 1", "Channel 2")
    }
    assert "window" in said["Channel 1"] and "station" in said["Channel 1"]
    assert said["Channel 2"].strip(" .") == SENTENCES[4].strip(".")
    assert [word["start"] for word in words] == sorted(word["start"] for word in words)
    assert "<v Channel 2>" in Path("call.vtt").read_text()


def test_speakers_from_a_diarizer(capsys):
    write_wav("talk.wav", passage()[: 8 * RATE]), clip("other.wav")
    Path("who.rttm").write_text(
        "SPEAKER talk 1 0 4 <NA> <NA> host <NA>\nSPEAKER talk 1 4 4 <NA> <NA> guest <NA>\n"
    )
    assert run("talk.wav other.wav --speakers who.rttm -f json") == 1
    said = [(segment["speaker"], segment["text"].split()[-1]) for segment in saved("talk.json")["segments"]]
    assert [(name, word.strip(".,")) for name, word in said] == [("host", "door"), ("guest", "morning")]
    assert "other.wav: the RTTM file has no turns" in capsys.readouterr().err
