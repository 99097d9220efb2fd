"""The precise aligner on synthetic speech, whose pieces are put together at known times."""

import subprocess
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from speech import RATE, say, silence

from wordclock import load_model
from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper import alignment_heads as heads
from wordclock.asr.whisper.model import Whisper
from wordclock.asr.whisper.spelling import spell
from wordclock.options import Options
from wordclock.text.words import split_text
from wordclock.timing.forced import aligner as precise
from wordclock.timing.forced.evidence import EVIDENCE
from wordclock.timing.forced.faint_sounds import with_faint_sounds
from wordclock.timing.forced.g2p import pronounce, said_characters, sounds_of
from wordclock.timing.forced.phones import NEAREST_PHONE, PHONES, READ_OUT
from wordclock.timing.forced.viterbi import ENTER, JUMP, MAP, STAY, best_paths

SENTENCES = [
    "Nobody expected the river to rise so quickly after the storm.",
    "Several farmers moved their animals to higher ground before dark.",
    "By Monday the water had covered most of the lower village.",
    "Children watched from the school as boats passed the windows.",
    "A doctor arrived on Tuesday with medicine and dry blankets.",
    "Slowly the fields appeared again under a layer of brown mud.",
    "Families returned to see what was left of their kitchens.",
    "Every neighbour offered tools, soup or a place to sleep.",
    "Within a month the market was open and the bridge was mended.",
]


@cache
def tiny():
    return load_model("tiny").whisper


def scene(*pieces):
    """Pauses in seconds and sounds, end to end: the samples, and each sound's start and end."""
    parts = [piece if isinstance(piece, np.ndarray) else silence(piece) for piece in pieces]
    edges = np.cumsum([0, *map(len, parts)]) / RATE
    spans = [edges[at : at + 2] for at, piece in enumerate(pieces) if isinstance(piece, np.ndarray)]
    return np.concatenate(parts), np.array(spans)


def passage_of(lines, language="en", slot=0):
    def words(text):
        return [
            {"word": w, "start": 0.0, "end": 0.0, "probability": 1.0}
            for w in split_text(text, language, Options())
        ]

    return Passage(slot, language, Options(), [Line([], 0.0, 0.0, words(" " + text)) for text in lines])


def aligned(samples, lines, language="en"):
    passage = passage_of(lines, language)
    precise.align(tiny(), tiny().encode([samples]), [passage])
    assert_in_order(passage, len(samples) / RATE)
    return passage


def times(passage):
    return np.array([(word["start"], word["end"]) for word in passage.words])


def line_times(passage):
    return np.array([(line.start, line.end) for line in passage.lines])


def assert_in_order(passage, seconds):
    edges = times(passage)
    assert (edges[:, 1] > edges[:, 0]).all()
    assert (np.diff([0, *edges.ravel(), seconds]) >= 0).all()


def faster(samples, tempo):
    raw = ["-f", "f32le", "-ar", str(RATE), "-ac", "1"]
    command = ["ffmpeg", "-v", "error", *raw, "-i", "-", "-af", f"atempo={tempo}", *raw, "-"]
    return np.frombuffer(subprocess.check_output(command, input=samples.tobytes()), np.float32)


@pytest.mark.parametrize("noise", [0, 0.015])
def test_starts_are_at_the_onsets_after_long_silences(noise):
    samples, spans = scene(9, say(SENTENCES[0]), 6, say("Morning."), 2)
    samples += np.random.default_rng(0).normal(0, noise, len(samples)).astype(np.float32)
    passage = aligned(samples, [SENTENCES[0], "Morning."])
    assert line_times(passage)[:, 0] == pytest.approx(spans[:, 0], abs=0.04)
    assert line_times(passage)[:, 1] == pytest.approx(spans[:, 1], abs=0.08)
    assert passage.untranscribed == []
    assert passage.evidence[:, EVIDENCE.index("speech")].min() > 0.8


def test_an_end_covers_the_last_consonant():
    lines = ["We have used five sixths.", "It is a long process.", "He found the desk."]
    samples, spans = scene(0.5, say(lines[0]), 1, say(lines[1]), 1, say(lines[2]), 1)
    assert line_times(aligned(samples, lines))[:, 1] == pytest.approx(spans[:, 1], abs=0.04)


def test_fast_speech_past_the_decoders_positions():
    samples, spans = scene(*(piece for text in SENTENCES for piece in (0.25, faster(say(text), 1.6))))
    passage = aligned(samples, SENTENCES)
    assert len(spell(tiny().tokenizer, passage, pronounce(passage, 0)[1], tiny().dims.n_text_ctx).parts) > 1
    assert line_times(passage) == pytest.approx(spans, abs=0.06)
    assert np.diff(times(passage)).min() >= 0.0199


def test_a_file_cut_in_mid_word():
    before, word = say("They talked about"), say("international")
    samples, spans = scene(before, 0.1, word[: len(word) // 2])
    assert times(aligned(samples, ["They talked about international"]))[-1] == pytest.approx(
        spans[1], abs=0.06
    )


@pytest.mark.parametrize("pause", [0, 0.2])
def test_numbers_span_their_spoken_length(pause):
    said = ["It cost", "forty three thousand dollars", "in", "twenty fourteen", "or", "fifty percent", "more"]
    samples, spans = scene(0.5, *(piece for text in said for piece in (say(text), pause)), 0.5)
    passage = aligned(samples, ["It cost $43,000 in 2014, or 50% more."])
    assert times(passage)[[2, 4, 6]] == pytest.approx(spans[[1, 3, 5]], abs=0.08)
    assert passage.untranscribed == []


def test_short_forms_span_their_spoken_length():
    said = ["They flew", "nine", "kilometres", "over the", "U S A", "today"]
    samples, spans = scene(0.5, *(piece for text in said for piece in (say(text), 0.05)), 0.5)
    passage = aligned(samples, ["They flew nine km over the U.S.A. today."])
    assert times(passage)[[3, 6]] == pytest.approx(spans[[2, 4]], abs=0.08)


@pytest.mark.parametrize("pause", [0.03, 0.3])
def test_an_omitted_filler_is_listed_and_not_absorbed(pause):
    lines = ["I think that", "we should leave early."]
    samples, spans = scene(0.5, say(lines[0]), pause, say("[['V:m]]", speed=90), pause, say(lines[1]), 0.5)
    passage = aligned(samples, lines)
    assert line_times(passage) == pytest.approx(spans[[0, 2]], abs=0.06)
    [filler] = passage.untranscribed
    assert [filler["start"], filler["end"]] == pytest.approx(spans[1], abs=0.08)


@pytest.mark.parametrize("filler", ["[['a:m]]", "[['A:]]", "[['a:]]"])
@pytest.mark.parametrize(
    "lines", [("We spoke to them", "and they agreed."), ("I asked Mr.", "as you wished.")]
)
def test_a_short_word_does_not_move_onto_an_open_filler(filler, lines):
    samples, spans = scene(0.5, say(lines[0]), 0.1, say(filler, speed=80), 0.1, say(lines[1]), 0.5)
    assert line_times(aligned(samples, lines)) == pytest.approx(spans[[0, 2]], abs=0.08)


def test_a_sound_too_short_to_be_listed_goes_to_the_word_before():
    samples, _ = scene(0.5, say("[[d'0g@k'at@b'Ig@r'Ed]]", speed=170), 0.5)
    starts, ends = times(aligned(samples, ["Dog cat big red."])).T
    assert ends[:-1] == pytest.approx(starts[1:])


def test_speech_that_the_text_skips_drags_no_word():
    samples, spans = scene(*(piece for text in SENTENCES[:5] for piece in (0.4, say(text))))
    passage = aligned(samples, SENTENCES[1:5:2])
    assert line_times(passage) == pytest.approx(spans[1::2], abs=0.06)
    assert np.array([(s["start"], s["end"]) for s in passage.untranscribed]) == pytest.approx(
        spans[::2], abs=0.1
    )


@pytest.mark.parametrize(
    ("language", "voice", "lines"),
    [
        ("es", "es", ["¿Qué hora es?", "Mañana vamos al mercado."]),
        ("ru", "ru", ["Доброе утро.", "Мы идём в театр."]),
        ("hi", "hi", ["यह बड़ा क्षेत्र है", "मेरा नाम राम है"]),
        ("ja", "ja", ["おはようございます。", "わたしはねこがすきです。"]),
    ],
)
def test_other_scripts(language, voice, lines):
    samples, spans = scene(1, say(lines[0], voice), 1, say(lines[1], voice), 1)
    assert line_times(aligned(samples, lines, language)) == pytest.approx(spans, abs=0.08)


def test_words_over_noise_are_not_taken_for_speech():
    noise = np.random.default_rng(0).normal(0, 0.05, 5 * RATE).astype(np.float32)
    assert aligned(noise, ["Thanks for watching."]).evidence[:, EVIDENCE.index("speech")].max() < 0.2


@pytest.mark.parametrize("seconds", [0.01, 0.4, 1.7])
def test_more_text_than_the_sound_can_hold_stays_in_order(seconds):
    aligned(say(SENTENCES[0])[: int(seconds * RATE)], [*SENTENCES[:3], "♪ " + "字" * 200])


def test_a_batch_gives_each_window_the_result_it_has_alone(monkeypatch):
    texts = [SENTENCES[:1], [], SENTENCES[1:3]]
    batch = tiny().encode([say(" ".join(lines) or "Hello.") for lines in texts])
    alone, together = ([passage_of(lines, slot=slot) for slot, lines in enumerate(texts)] for _ in range(2))
    precise.align(tiny(), batch, alone)
    monkeypatch.setattr(tiny().backend, "pass_size", 4)
    precise.align(tiny(), batch, together)
    for one, other in zip(alone, together, strict=True):
        assert times(one) == pytest.approx(times(other), abs=0.002)


def test_heads_are_chosen_once_for_a_checkpoint(tmp_path, monkeypatch):
    def fresh():
        whisper = copy(tiny())
        whisper.checkpoint = replace(whisper.checkpoint, prepared=tmp_path)
        return whisper

    chosen = heads.chosen_heads(fresh())
    assert len(set(chosen) & set(tiny().alignment_heads)) >= 2
    monkeypatch.setattr(Whisper, "encode", None)
    assert heads.chosen_heads(fresh()) == chosen


@pytest.mark.parametrize(
    ("word", "phones"),
    [(" Through,", "θ ɹ u"), (" one", "w ʌ n"), (" box", "b ɑ k s"), (" it’s", "ɪ t s")],
)
def test_english_words_are_read_as_phones(word, phones):
    assert [PHONES[sound] for sound in sounds_of(said_characters(word), "en")[0]] == phones.split()


@pytest.mark.parametrize(
    ("language", "word", "phones"),
    [
        ("fr", "l'enfant", "l ɑ̃ f ɑ̃"),
        ("de", "Straße", "ʃ t ʁ a s ʌ"),
        ("es", "mañana", "m a ɲ a n a"),
        ("es", "12", "d o s e"),
        ("ru", "часы", "tʃ a s ɨ"),
        ("ko", "사람", "s a r a m"),
        ("zh", "学生", "ɕ y ɛ ʃ ʌ ŋ"),
        ("zh", "女儿", "n y ʌ ɹ"),
        ("zh", "银行", "i n x ɑ ŋ"),
        ("zh", "大塔", "d a t a"),
        ("zh", "行走", "ɕ i ŋ ts oʊ"),
        ("zh", "3年", "s a n n j ɛ n"),
        ("zh", "2024年", "ʌ ɹ l i ŋ ʌ ɹ s ɨ n j ɛ n"),
        ("zh", "长城", "tʃ ɑ ŋ tʃ ʌ ŋ"),
        ("ja", "東京は", "t o k j o w a"),
        ("ja", "私へ", "w a t a ɕ i e"),
        ("el", "η", "i"),
        ("pt", "é", "ɛ"),
        ("en", "naïve", "n aɪ i v"),
    ],
)
def test_other_languages_are_read_as_phones(language, word, phones):
    sounds, places = sounds_of(said_characters(word), language)
    assert [PHONES[NEAREST_PHONE[sound]] for sound in sounds] == phones.split()
    assert list(places) == sorted(places) and places[-1] < len(word)


@pytest.mark.parametrize(
    ("language", "word", "phones"),
    [
        ("en", "twenty-one", "t w ɛ n t i w ʌ n"),
        ("en", "T-shirt,", "t i ʃ ɝ t"),
        ("en", "I-I", "aɪ aɪ"),
        ("en", "w-what", "w w ʌ t"),
        ("en", "Mm-hmm.", "m h m"),
        ("en", "Mm.", "m"),
        ("en", "Mr.", "m ɪ s t ɝ"),
        ("en", "OK?", "oʊ k eɪ"),
        ("en", "3rd", "θ ɝ d"),
        ("en", "21st,", "t w ɛ n t i f ɝ s t"),
        ("en", "6th", "s ɪ k s θ"),
        ("fr", "est-ce", "ɛ s ʌ"),
        ("fr", "a-t-il", "a t i l"),
        ("zh", "嗯", "ʌ m"),
        ("cs", "krk", "k r k"),
        ("tr", "Işık", "ɨ ʃ ɨ k"),
    ],
)
def test_compounds_hums_and_titles_are_read_as_they_are_said(language, word, phones):
    line = Line([], 0.0, 0.0, [{"word": word}])
    sounds, _ = pronounce(Passage(0, language, Options(), [line]), 1.0)
    assert [PHONES[phone] for phone in NEAREST_PHONE[sounds[1:-1]]] == phones.split()


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Les amis", "z"),
        ("C'est un", "t"),
        ("un homme", "n"),
        ("les chats", "e"),
        ("les héros", "e"),
        ("nous, avec", "u"),
        ("vous et", "u"),
    ],
)
def test_a_liaison_ends_the_first_word(text, last):
    sounds, [first, _] = pronounce(passage_of([text], "fr"), 1.0)
    assert PHONES[sounds[len(first.places)]] == last


@pytest.mark.parametrize(
    ("language", "word"),
    [("en", "mm"), ("en", "3.5"), ("de", "12:30"), ("fr", "007"), ("en", "1984"), ("en", "$5")],
)
def test_a_number_that_is_said_in_several_ways_matches_any_speech(language, word):
    sounds, _ = pronounce(passage_of([word], language), 1.0)
    assert set(sounds[1:-1]) == {READ_OUT}


def widened(phones, entries, outside, speech_outside=0.2):
    """Returns the edges of a word in frames 50 to 79. `outside` has the bass and treble of others."""
    sounds = np.array([0, *map(PHONES.index, phones.split()), 0])
    speech, levels = np.zeros(300), np.full((2, 300), -80.0)
    speech[50:80], levels[:, 50:80] = 1, -20
    for frame, own in outside.items():
        speech[frame], levels[:, frame] = speech_outside, own
    places = with_faint_sounds(np.array([[49.5, 79.5]]), sounds, np.array([0, *entries, 80]), speech, levels)
    return places[0].tolist()


def test_a_last_vowel_lasts_until_it_fades_but_takes_no_filler():
    fading = {80 + step: (-21 - 2 * step, -80) for step in range(20)}
    assert widened("t i", [50, 60], fading) == [49.5, 88.5]  # 18 dB under the vowel
    assert widened("i t", [50, 60], fading) == widened("t i", [50, 60], fading, 1.0) == [49.5, 79.5]
    assert widened("t i", [50, 78], fading, 1.0) == [49.5, 88.5]  # the path has skipped the vowel


def test_a_skipped_consonant_takes_the_noise_beside_it():
    burst, hiss = dict.fromkeys(range(90, 94), (-60, -35)), dict.fromkeys(range(35, 50), (-60, -35))
    assert widened("s i t", [50, 52, 78], burst | hiss) == [34.5, 93.5]
    assert widened("s i t", [50, 60, 70], burst | hiss) == [49.5, 79.5]  # the path has found both
    assert widened("t i t", [50, 52, 78], hiss | dict.fromkeys(burst, (-22, -35))) == [49.5, 79.5]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_faint_sounds_keep_the_words_in_order(seed):
    random = np.random.default_rng(seed)
    sounds = np.array([0, *(s for _ in range(5) for s in (*random.choice([18, 29, 31], 2), 0))])
    entries = np.cumsum(np.append(0, np.where(sounds == 0, random.choice([0, 13, 40], 16), 2)))
    places, frames = entries[1:-1].reshape(5, 3)[:, [0, 2]] - 0.5, entries[-1]
    levels = np.repeat(random.choice([-80, -80, -80, -40, -20], (2, frames)), 9, axis=1)[:, :frames]
    moved = with_faint_sounds(places.copy(), sounds, entries[:-1], random.random(frames), levels)
    assert (np.diff([-0.5, *moved.ravel(), frames]) >= 0).all()
    assert ((moved - places) * [-1, 1] >= 0).all()


def test_a_mandarin_word_may_hold_a_pause():
    samples, spans = scene(
        0.5, say("ni3 hao3", "cmn-latn-pinyin"), 0.6, say("peng2 you3", "cmn-latn-pinyin"), 0.5
    )
    line = Line([], 0.0, 0.0, [{"word": "你好朋友", "start": 0.0, "end": 0.0, "probability": 1.0}])
    passage = Passage(0, "zh", Options(), [line])
    precise.align(tiny(), tiny().encode([samples]), [passage])
    assert times(passage)[0] == pytest.approx([spans[0, 0], spans[1, 1]], abs=0.08)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.text(min_size=1, max_size=70), min_size=1, max_size=20),
    st.sampled_from(["en", "zh", "ja", "ko", "de", "ar"]),
)
def test_any_text_is_spelled_within_the_decoder(words, language):
    line = Line([], 0, 0, [{"word": word} for word in words])
    passage = Passage(0, language, Options(), [line])
    sounds, pronunciations = pronounce(passage, len(words) % 2)
    spelling = spell(tiny().tokenizer, passage, pronunciations, 448)
    assert max(len(part.tokens) for part in spelling.parts) <= 448
    assert (sounds == 0).sum() == len(words) + 1
    spans = spelling.spans[sounds > 0]
    assert (spans[:, 0] < spans[:, 1]).all() and (np.diff(spans[:, 0]) >= 0).all()
    assert spans.max() == sum(part.rows for part in spelling.parts)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6))
def test_the_path_is_the_best_of_all_paths(seed):
    random, count, frames = np.random.default_rng(seed), 7, 8
    table, maps = (random.normal(size=(length, count)).astype(np.float32) for length in (frames, frames // 2))
    states = np.array([random.permutation(count) for _ in range(4)])
    states[JUMP] = random.integers(2, size=count) * (np.arange(count) >= 3)

    def walks(frame, state):
        if frame == frames:
            yield from [(0.0, [])] if state >= count - 3 else []
            return
        for to in range(state, min(state + 4, count)):
            if to - state < 2 or states[JUMP, to]:
                gain = table[frame, states[STAY, to]] + maps[frame // 2, states[MAP, to]]
                gain += table[frame, states[ENTER, to]] * (to > state)
                yield from ((gain + rest, [to, *path]) for rest, path in walks(frame + 1, to))

    [entries] = best_paths(table[None], maps[None], states[None], [count], [frames])
    assert entries.tolist() == np.searchsorted(max(walks(0, 0))[1], np.arange(count)).tolist()
