"""The classic aligner beside openai-whisper's, on the same checkpoint and tokens."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import whisper as openai
import whisper.timing as oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import openai_model
from speech import RATE, say, silence

from wordclock import load_model, timing
from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper import teacher_forcing as forcing
from wordclock.options import Options
from wordclock.text.words import split_tokens
from wordclock.timing.classic import aligner as classic
from wordclock.timing.classic.dtw import dtw

SENTENCES = [
    " The old lighthouse keeper climbed the stairs, slowly, every evening.",
    ' He said "the lamp must never go out" and nobody argued with him!',
    " Did the ships ever thank him? They passed in the dark (without a sound).",
    " In winter the storms broke two of his windows.",
]
TOKENIZER = openai.tokenizer.get_tokenizer(True, language="en", task="transcribe")


@pytest.fixture(scope="module")
def whisper():
    return load_model("tiny", precision="full").whisper


def recording(sentences):
    """Samples and their segments, with pauses long enough to set off the trimming rules."""
    samples, segments = silence(0), []
    for pause, text in zip([2, 0.3, 2.5, 1], sentences, strict=False):
        samples = np.concatenate([samples, silence(pause), speech := say(text, speed=160)])
        start, end = (len(samples) - len(speech)) / RATE, len(samples) / RATE
        segments.append({"seek": 0, "start": start, "end": end, "tokens": TOKENIZER.encode(text)})
    return np.concatenate([samples, silence(1)]), segments


def window(samples):
    mel = openai.log_mel_spectrogram(openai.pad_or_trim(samples))
    return {"tokenizer": TOKENIZER, "mel": mel, "num_frames": len(samples) // 160}


def passage(whisper, slot, segments, language="en", **settings):
    options = Options(aligner="classic", **settings)
    lines = [Line(segment["tokens"], segment["start"], segment["end"], []) for segment in segments]
    for line in lines:
        line.words = split_tokens(whisper.tokenizer, line.tokens, [0] * len(line.tokens), language, options)
    return Passage(slot, language, options, lines)


def openai_words(samples, segments, **settings):
    segments = copy.deepcopy(segments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oracle, "dtw", dtw)  # shown equal in test_warping.py; theirs takes long to compile
        oracle.add_word_timestamps(
            segments=segments,
            model=openai_model("tiny"),
            last_speech_timestamp=0,
            **window(samples),
            **settings,
        )
    return [word for segment in segments for word in segment["words"]]


def assert_same_words(ours, theirs):
    assert [word["word"] for word in ours] == [word["word"] for word in theirs]
    errors = [
        max(abs(a[edge] - b[edge]) for edge in ("start", "end")) for a, b in zip(ours, theirs, strict=True)
    ]
    assert np.mean(np.array(errors) < 0.0201) >= 0.95


@pytest.fixture(scope="module")
def long():
    samples, segments = recording(SENTENCES)
    return samples, segments, openai_words(samples, segments)


def test_a_batch_has_openai_whispers_word_times(whisper, long):
    samples, segments, expected = long
    short, short_segments = recording(SENTENCES[3:])
    batch = whisper.encode([short, samples])
    tuned = {"medfilt_width": 3, "qk_scale": 2.0}
    passages = [passage(whisper, 1, segments), passage(whisper, 0, short_segments), passage(whisper, 0, [])]
    passages.append(passage(whisper, 0, short_segments, **tuned))
    classic.align(whisper, batch, passages)
    assert_same_words(passages[0].words, expected)
    assert_same_words(passages[1].words, openai_words(short, short_segments))
    assert_same_words(passages[3].words, openai_words(short, short_segments, **tuned))


def test_add_word_timestamps_is_openai_whispers(whisper, long):
    samples, segments, expected = long
    segments, model = copy.deepcopy(segments), SimpleNamespace(whisper=whisper)
    timing.add_word_timestamps(segments=segments, model=model, last_speech_timestamp=0, **window(samples))
    words = [word for segment in segments for word in segment["words"]]
    assert_same_words(words, expected)
    assert [w["probability"] for w in words] == pytest.approx([w["probability"] for w in expected], abs=0.01)
    assert timing.find_alignment(model, TOKENIZER, [], None, 0) == []


def test_text_too_long_for_the_decoder_is_read_in_parts(whisper, long, monkeypatch):
    samples, segments, expected = long
    monkeypatch.setattr(forcing, "MOST_TOKENS", len(segments[0]["tokens"]) + len(segments[1]["tokens"]))
    classic.align(whisper, whisper.encode([samples]), [parted := passage(whisper, 0, segments)])
    errors = [abs(a["end"] - b["end"]) for a, b in zip(parted.words, expected, strict=True)]
    assert np.median(errors) < 0.05


@pytest.mark.parametrize(
    "text, language, count",
    [(" It cost $43,000 in the U.S. ...", "en", 6), ("我们今天用iPhone拍了照片。", "zh", 7)],
)
def test_written_words_take_their_times_from_their_tokens(whisper, text, language, count):
    samples = say("It cost $43,000 in the U.S.")
    segment = {"start": 0, "end": len(samples) / RATE, "tokens": TOKENIZER.encode(text)}
    classic.align(whisper, whisper.encode([samples]), [timed := passage(whisper, 0, [segment], language)])
    edges = [word[edge] for word in timed.words for edge in ("start", "end")]
    assert len(timed.words) == count and np.diff(edges).min() > -1e-9 and edges[-1] > 1
    if language == "en":
        assert max(timed.words, key=lambda word: word["end"] - word["start"])["word"] == " $43,000"


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([" a", "b", " (", ' "', '"', ".", ",", " -", " ", ")", " ¿"]), max_size=8))
def test_marks_merge_as_in_openai_whisper(texts):
    results = []
    for module in (timing, oracle):
        alignment = [
            module.WordTiming(text, [index], index, index + 1, 1) for index, text in enumerate(texts)
        ]
        module.merge_punctuations(alignment, Options.prepend_punctuations, Options.append_punctuations)
        results.append([vars(each) for each in alignment])
    assert results[0] == results[1]
