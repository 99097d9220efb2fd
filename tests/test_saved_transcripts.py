"""The step that `cut`, `burn` and `clips` share, and the audio that they read and write."""

import json

import numpy as np
import pytest
from recordings import ffmpeg
from speech import RATE, say, silence, write_wav

import wordclock
from wordclock.batch.saved_transcripts import Transcriber, find_transcript
from wordclock.media import open_audio
from wordclock.media.audio_writer import AUDIO_FILES, write_audio
from wordclock.media.full_quality import full_quality_blocks
from wordclock.options import ModelOptions, Options


@pytest.fixture
def talk(tmp_path):
    return write_wav(tmp_path / "talk.wav", np.hstack([silence(0.5), say("Please open the window.")]))


@pytest.fixture
def transcriber(tiny):
    return Transcriber(ModelOptions(), Options(language="en"), tiny.scheduler)


def test_a_transcript_is_made_once_and_then_needs_no_model(talk, transcriber):
    stem = talk.parent / "out" / "talk"
    made = transcriber.transcript(talk, stem)
    assert made.path == stem.with_suffix(".json") and "window" in made.transcript["text"]
    assert Transcriber(ModelOptions(model="no such model"), Options()).transcript(talk, stem) == made


def test_a_dry_run_saves_nothing(talk, transcriber):
    made = transcriber.transcript(talk, talk.with_suffix(""), save=False)
    assert "window" in made.transcript["text"] and list(talk.parent.iterdir()) == [talk]


def test_a_corrected_transcript_wins_over_a_newer_one(talk, transcriber):
    made, out = transcriber.transcript(talk, talk.with_suffix("")), talk.parent / "other"
    corrected = wordclock.correct(made.transcript, replace={"window": "door"})
    talk.with_suffix(".new.json").write_text(json.dumps(corrected), "utf-16")
    out.with_suffix(".json").write_bytes(made.path.read_bytes())
    assert "door" in find_transcript(talk, out).transcript["text"]
    made.path.unlink()
    assert "door" in find_transcript(talk, out).transcript["text"]


def test_another_file_of_that_name_stays_and_a_broken_transcript_is_an_error(talk, transcriber):
    (other := talk.with_suffix(".json")).write_text('{"title": "mine"}')
    made = transcriber.transcript(talk, talk.with_suffix(""))
    assert made.path.name == "talk.new.json" and other.read_text() == '{"title": "mine"}'
    made.path.write_text(made.path.read_text().replace('"words": [', '"words": [,'))
    with pytest.raises(wordclock.InputError, match="talk.new.json: not JSON"):
        transcriber.transcript(talk, talk.with_suffix(""))


@pytest.mark.parametrize("extension", AUDIO_FILES)
def test_written_audio_reads_back_at_the_same_times(tmp_path, extension):
    samples = np.hstack([silence(0.3), say("Good morning."), silence(0.2)])
    write_audio(path := tmp_path / f"it's: a.{extension}", np.stack([samples, samples / 2]), RATE)
    back = np.hstack(list(full_quality_blocks(open_audio(path), RATE)))[:, : len(samples)]
    assert np.corrcoef(back[0], samples)[0, 1] > 0.95
    assert back[1].std() / back[0].std() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100, 48_000])
@pytest.mark.parametrize("count", [1_153, 46_081, 150_000])
def test_an_mp3_has_exactly_the_samples_that_were_written(tmp_path, rate, count):
    samples = np.convolve(np.random.default_rng(0).normal(0, 0.05, count), np.hanning(16), "same")
    write_audio(path := tmp_path / "a.mp3", np.stack([samples, samples[::-1]]), rate)
    back = np.hstack(list(full_quality_blocks(open_audio(path), rate)))
    assert back.shape == (2, count)
    assert min(np.corrcoef(back[0, end], samples[end])[0, 1] for end in (np.s_[:500], np.s_[-500:])) > 0.95


def test_full_quality_keeps_the_clock_of_a_track_that_starts_late(talk):
    late = ffmpeg(talk.parent, "-f lavfi -i color=s=32x32:d=3 -itsoffset 1 -i talk.wav -c:a flac late.mkv")
    audio = open_audio(late)
    assert np.array_equal(np.hstack(list(full_quality_blocks(audio)))[0], np.hstack(list(audio.blocks())))
