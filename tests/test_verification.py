"""Each window's text is checked against its sound: levels, counts, invented text and the fit score."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import SENTENCES
from speech import RATE, say
from test_coverage import assert_sound, plain, share_found, spoken

from wordclock.asr.base import Recognition, Request
from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper import dither, punctuation
from wordclock.asr.whisper.punctuation import PROMPT, with_punctuated_prompts
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.options import Options
from wordclock.text.repeats import Repeat, find_repeats
from wordclock.text.words import split_text
from wordclock.timing.forced.aligner import TextFit
from wordclock.timing.forced.search import Path
from wordclock.timing.script.scoring import untimed
from wordclock.transcript import spoken_words
from wordclock.verify import counting
from wordclock.verify.untranscribed import outside_words
from wordclock.windows.plan import plan


def in_a_room(samples, level=3e-4):
    return samples + np.random.default_rng(0).normal(0, level, len(samples)).astype(np.float32)


def add_text(model, monkeypatch, text):
    """Make the recogniser end each window's text with words that nobody said."""

    def inventive(batch, requests):
        found = transcribe(batch, requests)
        for request, recognition in zip(requests, found, strict=True):
            end = batch.seconds[request.slot]
            words = [untimed(w) | {"probability": 0.6} for w in split_text(text, "en", request.options)]
            recognition.lines.append(Line.of(words, end - 0.1, end, model.recognizer.tokenize))
        return found

    transcribe = model.recognizer.transcribe
    monkeypatch.setattr(model.recognizer, "transcribe", inventive)


@pytest.mark.parametrize("decibels", [20, 35])
def test_a_quiet_speaker_beside_a_loud_one_loses_no_sentence(base, decibels):
    gains = [1, 10 ** (-decibels / 20)] * 3
    parts = [gain * spoken([text], gap=0.3) for text, gain in zip(SENTENCES, gains, strict=False)]
    assert (
        share_found(base.transcribe(in_a_room(np.concatenate(parts), 1e-4), language="en"), SENTENCES) > 0.9
    )


def test_speech_below_a_steady_tone_is_transcribed(base):
    speech = spoken(SENTENCES[:4]) / 10
    tone = np.sin(2 * np.pi * 900 * np.arange(len(speech)) / RATE) * speech.std() * 4
    assert (
        share_found(base.transcribe((speech + tone).astype(np.float32), language="en"), SENTENCES[:4]) > 0.7
    )


def test_speech_under_a_rumble_is_transcribed(base):
    speech = spoken(SENTENCES[:2]) / 10
    rumble = np.convolve(np.random.default_rng(0).normal(size=len(speech)), np.hanning(800), "same")
    samples = (speech + rumble * 6 * speech.std() / rumble.std()).astype(np.float32)
    assert share_found(base.transcribe(samples, language="en"), SENTENCES[:2]) > 0.8


@pytest.mark.parametrize(("phrase", "count"), [("Open the door.", 18), ("Good morning.", 11)])
def test_a_chant_is_written_as_often_as_it_was_said(base, phrase, count):
    result = base.transcribe(in_a_room(spoken([phrase] * count, gap=0.3)), language="en")
    assert plain(result["text"]) == plain(phrase) * count
    assert_sound(result)


def write_only(model, monkeypatch, text):
    """Make the recogniser write this for the first window, and nothing for its retries."""

    def recognition(seconds):
        words = [untimed(w) | {"probability": 0.9} for w in split_text(next(texts, ""), "en", Options())]
        lines = [Line.of(words, 0.0, seconds, model.recognizer.tokenize)] if words else []
        return Recognition(lines, "en", -0.2, 1.0)

    def transcribe(batch, requests):
        return [recognition(batch.seconds[request.slot]) for request in requests]

    texts = iter([text])
    monkeypatch.setattr(model.recognizer, "transcribe", transcribe)


@pytest.mark.parametrize("written", [" Good morning.", " Good morning." * 5 + " Good warning."])
def test_a_chant_that_is_written_once_or_misheard_is_counted(base, monkeypatch, written):
    write_only(base, monkeypatch, written)
    result = base.transcribe(in_a_room(spoken(["Good morning."] * 11, gap=0.3)), language="en")
    assert plain(result["text"]).count("good") == 11


@pytest.mark.parametrize(
    ("said", "written"), [("Dark.", " Ducks."), ("Suit.", " Sued."), ("Carry.", " Karen.")]
)
def test_a_misspelled_chant_is_counted_and_stops_where_other_speech_begins(base, monkeypatch, said, written):
    write_only(base, monkeypatch, written * 5)
    result = base.transcribe(in_a_room(spoken([said] * 12 + SENTENCES[:2], gap=0.3)), language="en")
    assert result["text"] == written * 12
    assert {warning["kind"] for warning in result["warnings"]} >= {"hole"}


@settings(derandomize=True, max_examples=60)
@given(st.integers(4, 90), st.integers(1, 100))
def test_the_count_that_fits_best_is_found_without_trying_most_others(written, said):
    words = [untimed(" Go.") | {"score": 0.9} for _ in range(written)]
    passage = Passage(0, "en", Options(), [Line([], 0, 30, words)])
    count = counting.Count(passage, Repeat(0, 1, written), 1.0)
    while tries := counting._worth_trying(count, SimpleNamespace(seconds=[30.0])):
        count.fits |= {n: TextFit(None, Path(None, None, None, -abs(n - said)), None) for n in tries}
    assert count.best == said and len(count.fits) <= 55


def test_one_phrase_amid_other_speech_is_not_multiplied(base, monkeypatch):
    write_only(base, monkeypatch, " Good morning.")
    result = base.transcribe(in_a_room(spoken(["Good morning.", *SENTENCES[:3]], gap=0.3)), language="en")
    assert result["text"] == " Good morning."
    assert {warning["kind"] for warning in result["warnings"]} == {"hole"}


def test_a_lone_word_that_the_vad_misses_gets_a_warning_and_a_knock_does_not(base, monkeypatch):
    def deaf(pieces):
        return [np.zeros(len(piece) // 160, np.float32) for piece in pieces]

    monkeypatch.setattr(base.scheduler.models.vad, "speech_probability", deaf)
    write_only(base, monkeypatch, "")
    knock = np.random.default_rng(1).normal(0, 0.2, 4000) * np.exp(-np.arange(4000) / 600)
    sounds = [
        in_a_room(np.pad(sound, RATE).astype(np.float32)) for sound in (say("Seven", "en-gb", 150), knock)
    ]
    word, noise = (base.transcribe(sound, language="en")["warnings"] for sound in sounds)
    assert ([(warning["kind"], round(warning["start"])) for warning in word], noise) == ([("hole", 1)], [])


def test_a_word_that_is_made_up_after_a_cut_is_dropped(base, monkeypatch):
    samples = in_a_room(spoken(["The children walked along the river until they came to the bridge."]))
    ends = {w["word"]: w["end"] for w in spoken_words(base.transcribe(samples, language="en")["segments"])}
    write_only(base, monkeypatch, " The children walked along the river and")
    result = base.transcribe(samples[: round(ends[" river"] * RATE)], language="en")
    assert (result["text"].split()[-1], [each["text"] for each in result["dropped"]]) == ("river", [" and"])


def test_an_invented_ending_is_dropped_and_listed(base, monkeypatch):
    ending = " And nobody has ever seen them again."
    add_text(base, monkeypatch, ending)
    result = base.transcribe(in_a_room(say(SENTENCES[0], "en-gb", 150)), language="en")
    assert plain(result["text"]) == plain(SENTENCES[0])
    assert [(each["text"], each["reason"]) for each in result["dropped"]] == [(ending, "hallucination")]
    assert as_transcript(result) == result


def test_right_words_score_high_and_get_no_warning(base):
    result = base.transcribe(in_a_room(spoken(SENTENCES[:3])), language="en")
    assert np.median([word["score"] for word in spoken_words(result["segments"])]) > 0.9
    assert (result["warnings"], result["dropped"]) == ([], [])


def test_text_that_does_not_fit_its_sound_gets_a_warning(tiny):
    samples = spoken(["Mañana vamos a la estación con toda la familia."], "es")
    assert {warning["kind"] for warning in tiny.transcribe(samples, language="en")["warnings"]} == {
        "doubtful"
    }


def test_only_a_window_that_may_begin_in_lower_case_gets_a_punctuated_prompt(base):
    whole, whisper = spoken(["Good morning, everyone. How are you?"]), base.whisper
    rest = spoken(["until we came to the old bridge, and there we sat down."])
    mid_sentence = Request(1, "en", Options(), [])
    others = {"slot": 0}, {"prompt": [1]}, {"language": "de"}, {"is_fragment": True}
    requests = [mid_sentence, *(replace(mid_sentence, **changes) for changes in others)]
    with whisper.backend.working():
        first, *unchanged = with_punctuated_prompts(whisper, whisper.encode([whole, rest]), requests)
    assert whisper.tokenizer.decode(first.prompt) == PROMPT
    assert unchanged == requests[1:]


def test_turbo_is_known_by_its_weights_under_another_name(tiny, monkeypatch):
    copy = replace(tiny.whisper.checkpoint, name="a folder")
    assert not punctuation.is_turbo(copy)
    monkeypatch.setattr(punctuation, "TURBO_CHECKSUM", crc32(copy.weights[punctuation.MARK].astype("f2")))
    assert punctuation.is_turbo(copy)


@pytest.mark.parametrize(
    ("suspect", "language", "dithered"), [("is", None, [0]), ("en", None, [0, 1]), ("en", "en", [0])]
)
def test_only_a_clip_in_the_suspect_language_is_tried_again_with_dither(
    base, monkeypatch, suspect, language, dithered
):
    def watched(windows, slots):
        seen.append(len(slots))
        return encode(windows, slots)

    seen, encode = [], base.recognizer.encode
    monkeypatch.setattr(dither, "SUSPECT_LANGUAGE", suspect)
    monkeypatch.setattr(base.recognizer, "encode", watched)
    result = base.transcribe(in_a_room(spoken(SENTENCES[:1])), language=language)
    assert (plain(result["text"]), seen) == (plain(SENTENCES[0]), dithered)


def test_a_few_samples_past_30_s_make_no_second_window():
    assert len(list(plan([spoken(SENTENCES * 3)[: 30 * RATE + 40]], Options()))) == 1


spans = st.lists(st.tuples(st.integers(0, 200), st.integers(1, 30)), max_size=12)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(spans, spans)
def test_untranscribed_spans_are_disjoint_and_outside_words(sounds, words):
    def timed(pairs):
        return [{"word": " a", "start": first / 4, "end": (first + length) / 4} for first, length in pairs]

    def quarters(found):
        return {n for span in found for n in range(round(span["start"] * 4), round(span["end"] * 4))}

    left = outside_words(timed(sounds), [{"words": timed(words)}])
    assert all(one["end"] <= other["start"] for one, other in pairwise(left))
    assert quarters(left) == quarters(timed(sounds)) - quarters(timed(words))


def test_repeats_are_found_whatever_their_case_and_stops():
    words = ["So", " Let", " go!", " let", " go,", " LET", " GO", " now", " now"]
    assert find_repeats(words, 2) == [(1, 2, 3), (7, 1, 2)]
    assert find_repeats(words, 3) == [(1, 2, 3)]
