"""`clips`: where it cuts, how it scores, and the data set that it writes."""

import json
import shutil
import subprocess
import wave
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from speech import RATE, say, silence, write_wav
from transcripts import PROSE, seeded, segment, transcript, transcripts, words_of

import wordclock
from wordclock.cli import main
from wordclock.editing.clip_plan import plan_clips
from wordclock.media import open_audio
from wordclock.options import ClipOptions
from wordclock.turns import Turn, with_turns

BOOK = [
    "The children played in the garden until the sun went down.",
    "Then their mother called them into the house for dinner.",
    "They washed their hands and sat down at the table.",
    "After dinner their father told them a long story.",
]


def planned(result, **options):
    return plan_clips(result, ClipOptions(**options))


def texts(clips):
    return [clip.text for clip in clips]


def rows_of(folder, name="metadata"):
    return [json.loads(line) for line in Path(folder, f"{name}.jsonl").read_text("utf-8").splitlines()]


def audio_files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).glob("*/**/*_*-*.*"))


@seeded
@given(transcripts(speakers=("Ann", "Bob")), st.sampled_from([(0, 1), (1, 3), (2, 15)]))
def test_each_clip_keeps_the_limits_and_holds_its_own_words(result, limits):
    clips = planned(result, min_seconds=limits[0], max_seconds=limits[1])
    for clip in clips:
        own = [each for each in result["segments"] if each["speaker"] == clip.speaker]
        words = [word for each in own for word in each["words"]]
        inside = [word for word in words if clip.start < (word["start"] + word["end"]) / 2 < clip.end]
        assert limits[0] <= clip.end - clip.start <= limits[1] + 1e-9
        assert clip.text == "".join(word["word"] for word in inside).strip()
        assert clip.start - 0.001 <= inside[0]["start"] and inside[-1]["end"] <= clip.end + 0.001
    assert all(a.end <= b.start for a, b in pairwise(clips) if a.speaker == b.speaker)


def test_cuts_fall_at_sentence_ends_and_no_word_is_lost():
    ends = {place + 1: 0.4 for place, word in enumerate(PROSE.split()) if word[-1] == "." and word != "Dr."}
    result = transcript(segment(PROSE, 1, pauses=ends))
    clips = planned(result, min_seconds=2, max_seconds=10)
    assert " ".join(texts(clips)).split() == words_of(result)
    assert len(clips) == 4 and all(text[-1] == "." and not text.endswith("Dr.") for text in texts(clips))


def test_a_sentence_that_is_too_long_is_cut_in_its_pause():
    result = transcript(segment("one two three four five six seven eight nine ten", pauses={4: 0.3}))
    assert texts(planned(result, max_seconds=3)) == ["one two three four", "five six seven eight nine ten"]


def test_no_clip_holds_a_second_voice_a_struck_word_or_damage():
    result = transcript(segment("a b c d e f g h i j k l", pace=1, speaker="Ann"))
    result = with_turns(result, [Turn(0, 12, "Ann"), Turn(2.2, 2.8, "Bob")])
    result["segments"][0]["words"][5]["struck"] = True
    result["warnings"] = [{"kind": "damage", "start": 8.4, "end": 8.5, "message": ""}]
    assert texts(planned(result)) == ["a b", "d e", "g h", "j k l"]


def test_a_passage_that_nobody_reads_is_left_out_but_a_lone_word_spoils_its_clip():
    result = transcript(segment("Free of any charge. It was late. We went very far.", pauses={7: 0.5}))
    for place in 0, 1, 2, 3, 9:
        result["segments"][0]["words"][place]["spoken"] = False
    found = [(clip.text, clip.score) for clip in planned(result)]
    assert found == [("It was late.", 0.9), ("We went very far.", 0)]


@pytest.fixture(scope="module")
def reading():
    return np.concatenate([part for line in BOOK for part in (silence(0.6), say(line))] + [silence(0.6)])


@pytest.fixture
def book(reading, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book").mkdir()
    write_wav(Path("book/one.wav"), reading)
    Path("book/one.txt").write_text(" ".join(BOOK).replace("children", "chil-\ndren"))
    return Path("book")


def test_a_book_becomes_a_data_set(book, reading):
    assert main(["clips", "book", "-o", "set", "--model", "base", "--min_seconds", "2"]) == 0
    rows = rows_of("set")
    assert [row["text"] for row in rows] == BOOK
    assert [row["file_name"] for row in rows] == audio_files("set")
    for row in rows:
        assert row["source"] == "book/one.wav" and row["score"] >= 0.7 and row["speaker"]
        samples = wordclock.load_audio(Path("set", row["file_name"]))
        assert len(samples) == round(row["duration"] * RATE)
        assert samples == pytest.approx(reading[round(row["start"] * RATE) :][: len(samples)], abs=1e-4)
        assert not samples[:800].any() and not samples[-800:].any()


def test_wrong_clips_are_rejected_until_the_text_is_mended(book, base):
    wrong = " ".join(BOOK).replace("mother ", "").replace("washed", "photographed")
    Path("book/one.txt").write_text(wrong.replace("a long", "a wonderful long"))
    assert [row["text"] for row in wordclock.clips("book", "set", model=base)] == BOOK[:1]
    assert len(rows_of("set", "rejected")) == 3
    Path("book/one.txt").write_text(" ".join(BOOK))
    assert [row["text"] for row in wordclock.clips("book", "set", model=base)] == BOOK
    assert not list(Path("set").glob("*.new.json"))


def test_a_second_run_needs_no_model_and_writes_only_what_is_missing(book, base):
    first, second, *_ = (
        Path("book/set", row["file_name"]) for row in wordclock.clips("book", "book/set", model=base)
    )
    written, again = first.stat().st_mtime_ns, ["clips", "book", "-o", "book/set", "--model", "./none"]
    second.unlink()
    assert main(again) == 0
    assert second.exists() and first.stat().st_mtime_ns == written and len(rows_of("book/set")) == 4
    assert main([*again, "--min_seconds", "6", "--audio_format", "flac", "--sample_rate", "22050"]) == 0
    names = [row["file_name"] for row in rows_of("book/set")]
    assert names == audio_files("book/set") and len(names) == 2
    assert open_audio(Path("book/set", names[0])).rate == 22050


def test_a_set_grows_by_recordings_of_any_name_and_kind(book, base, capsys):
    Path("other").mkdir()
    Path("other/bad.wav").write_bytes(b"\1" * 99)
    flags = "-ar", "44100", "-af", "pan=stereo|c0=c0|c1=-1*c0"
    subprocess.run(["ffmpeg", "-v", "error", "-i", "book/one.wav", *flags, "other/one.flac"], check=True)
    shutil.copy("other/one.flac", "other/my test.flac")
    wordclock.clips("book", "set", model=base)
    with pytest.raises(wordclock.InputError, match="bad.wav"):
        wordclock.clips("other", "set", model=base, min_score=0, diarize=False)
    rows = rows_of("set")
    assert {row["file_name"].split("/")[0] for row in rows} == {"one", "one.2", "my Test"}
    with wave.open(f"set/{rows[0]['file_name']}") as clip:
        assert (clip.getframerate(), clip.getnchannels()) == (44100, 1)
        assert np.frombuffer(clip.readframes(10**6), "<i2").std() > 1000


def test_speakers_are_added_to_a_saved_transcript_on_request(book, base):
    assert main(["align", "book", "-o", "book", "-f", "json", "--model", "base"]) == 0
    saved = Path("book/one.json").read_bytes()
    assert {row["speaker"] for row in wordclock.clips("book", "set", model=base)} == {""}
    rows = wordclock.clips("book", "set", model=base, speaker_names="Ann")
    assert [(row["speaker"], row["text"]) for row in rows] == [("Ann", line) for line in BOOK]
    assert Path("book/one.json").read_bytes() == saved


def test_without_the_speaker_model_it_warns_unless_speakers_were_asked_for(book, capsys):
    command = ["clips", "book", "--model", "tiny", "--speaker_model", "book"]
    assert main([*command, "--diarize"]) == 1
    assert main(command) == 0
    assert "several speakers" in capsys.readouterr().err and Path("clips/metadata.jsonl").exists()


def test_it_runs_on_ray(book):
    shutil.copy("book/one.wav", "book/two.wav")
    assert main(["clips", "book", "--model", "base", "--ray", "local", "--min_score", "0"]) == 0
    assert [row["source"] for row in rows_of("clips")] == ["book/one.wav"] * 4 + ["book/two.wav"] * 4


@pytest.mark.parametrize("flags", ["--min_seconds 20", "--min_score 80", "--sample_rate 16", "-o -"])
def test_wrong_limits_are_refused(flags):
    assert main(["clips", "book", *flags.split()]) == 2
