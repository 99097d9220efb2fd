"""Offset and drift of subtitles, from matched cues and from the pattern of speech alone."""

import codecs
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import aligned, seeded, transcript, written

from wordclock.formats.reading import PARSERS
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.formats.timestamps import srt_stamp
from wordclock.timing.retime import moving
from wordclock.timing.retime.cue_script import retimed
from wordclock.timing.retime.cue_speech import Speech
from wordclock.timing.retime.drift import fit_drift
from wordclock.timing.retime.fitting import move_by_fit

RATES = [1, 25 / 23.976, 23.976 / 25, 1.001, 1.0137, 30 / 25]


def programme(count, seed=0):
    """When each cue is said, and when it is shown: up to half a second longer."""
    draw = np.random.default_rng(seed)
    lengths = np.stack([draw.exponential(0.7, count) + 0.02, draw.uniform(0.8, 4, count)], axis=1)
    said = 5 + np.cumsum(lengths).reshape(-1, 2)
    shown = said.copy()
    shown[:, 1] = np.minimum(said[:, 1] + draw.uniform(0, 0.5, count), [*said[1:, 0] - 0.02, np.inf])
    return said, shown


def found(said, missing=()):
    return {index: Speech(*span, True, True, 6) for index, span in enumerate(said) if index not in missing}


def retime(cues, speech):
    return moving.retime(cues, speech, fit_drift(cues, speech))


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("offset", [-4, 600])
def test_matched_cues_return_to_their_times_and_the_rest_follow(rate, offset):
    said, shown = programme(60)
    missing = [0, 7, 8, 9, 30, 59]
    cues = shown * rate + offset
    spans, matched = retime(cues, found(said, missing))
    assert np.flatnonzero(~np.array(matched)).tolist() == missing
    np.testing.assert_allclose(spans[:, 0], shown[:, 0], atol=0.2 if rate < 1.1 else 0.8)
    np.testing.assert_allclose(spans[matched], shown[matched], atol=0.07 if rate == 1 else 0.5)
    assert np.ptp(spans[59]) == pytest.approx(np.ptp(cues[59]))


def test_a_cut_in_the_recording_moves_only_the_cues_after_it():
    said, shown = programme(80)
    cues = shown * 1.04 + np.where(np.arange(80) < 40, 2, 47)[:, None]
    spans, _ = retime(cues, found(said, [38, 41, 70]))
    np.testing.assert_allclose(spans[:, 0], shown[:, 0], atol=0.2)


def test_a_roughly_timed_file_takes_the_times_of_its_speech():
    said, _ = programme(50)
    rough = said + 2 * np.arange(50)[:, None] + np.random.default_rng(1).uniform(-1, 1, (50, 1))
    spans, _ = retime(rough, found(said))
    np.testing.assert_allclose(spans[:, 0], said[:, 0])
    assert (spans[:, 1] >= said[:, 1]).all() and (spans[:, 1] <= said[:, 1] + 0.5 + 1e-9).all()


def test_a_condensed_cue_keeps_the_start_its_author_gave():
    said, shown = programme(20)
    speech = found(said)
    speech[5] = Speech(said[5, 0] + 0.6, said[5, 1] - 0.1, False, False, 3)
    spans, _ = retime(shown + 9, speech)
    np.testing.assert_allclose(spans[5], shown[5], atol=0.07)


def test_a_second_language_at_the_same_times_moves_with_the_first():
    said, shown = programme(10)
    spans, _ = retime(
        np.repeat(shown, 2, axis=0) * 1.04 + 3, found(np.repeat(said, 2, axis=0), range(1, 20, 2))
    )
    np.testing.assert_array_equal(spans[0::2], spans[1::2])


@settings(seeded, max_examples=150)
@given(st.integers(0, 999), st.sets(st.integers(1, 11)), st.floats(0.7, 1.4), st.floats(0, 30))
def test_cues_stay_in_order_and_apart(seed, missing, rate, cut):
    said, _ = programme(12, seed)
    _, shown = programme(12, seed + seed % 2)  # for odd seeds, times that have nothing to do with the speech
    spans, _ = retime(shown * rate + cut * (np.arange(12) > 5)[:, None], found(said, missing))
    assert spans.min() >= 0 and (spans[:, 1] > spans[:, 0]).all()
    assert (spans[1:, 0] >= spans[:-1, 1] - 1e-9).all()


@pytest.mark.parametrize(
    "count, rate, offset", [*((40, r, 33) for r in RATES), (500, 1.0137, -3), (12, 1, 4)]
)
def test_the_rhythm_alone_gives_offset_and_drift(count, rate, offset):
    said, shown = programme(count)
    noisy = said + np.random.default_rng(2).normal(0, 0.01, said.shape)
    cues = np.delete(shown, slice(3, None, 9), axis=0)  # some speech has no cue
    spans, _ = move_by_fit(cues * rate + offset, np.delete(noisy, slice(5, None, 11), axis=0))
    np.testing.assert_allclose(spans, cues, atol=0.05)


@pytest.mark.parametrize("count", [3, 10, 80])
@pytest.mark.parametrize("seed", range(1, 4))
def test_another_programmes_cues_stay_where_they_are(count, seed):
    cues = programme(count, seed)[1]
    np.testing.assert_array_equal(move_by_fit(cues, programme(80)[0])[0], cues)


@pytest.mark.parametrize("step", [25, -25])
def test_the_rhythm_leaves_the_right_part_of_a_file_and_moves_the_rest(step):
    said, shown = programme(120)
    kept = np.flatnonzero(abs(shown[:, 0] - shown[40, 0]) > 15)
    spans, _ = move_by_fit((shown + step * (np.arange(120) > 40)[:, None])[kept], said)
    np.testing.assert_allclose(spans, shown[kept], atol=0.05)


def test_one_cue_of_an_exact_file_that_is_astray_goes_to_its_speech():
    said, shown = programme(20)
    cues = shown.copy()
    cues[-1] += 1.5
    spans, _ = retime(cues, found(said))
    np.testing.assert_array_equal(spans[:-1], shown[:-1])
    assert spans[-1, 0] == said[-1, 0]


def speech(draw):
    """Lines of timed words. Common words and whole lines come again, as they do in real speech."""
    vocabulary = ["".join(draw.choices("abdefgiklmnoprstu", k=2 + rank % 7)) for rank in range(300)]
    lines, now = [], 12.0
    for _ in range(draw.choice([2, 5, 12, 40])):
        texts = draw.choices(vocabulary, [1 / rank for rank in range(1, 301)], k=draw.randint(1, 9))
        if lines and draw.random() < 0.12:
            texts = [text for text, _, _ in draw.choice(lines[-4:])]
        now += draw.choice([0, 0, 0.3, draw.expovariate(0.7)])
        lines.append([(text, now, now := now + draw.uniform(0.06, 0.1) * len(text)) for text in texts])
    return lines


def recognized(lines, draw):
    """The speech as a model gives it: one word in twenty is wrong, and times are off by 25 ms or so."""
    words = [
        {"word": " " + (text if draw.random() > 0.05 else "zzyx"), "start": start, "end": end}
        for line in lines
        for text, start, end in line
    ]
    for word in words:
        word["start"] += draw.gauss(0, 0.025) + draw.choice([0] * 18 + [-0.12, 0.12])
        word["end"] = max(word["end"] + draw.gauss(0, 0.025), word["start"] + 0.02)
    text = "".join(word["word"] for word in words)
    return transcript({"start": words[0]["start"], "end": words[-1]["end"], "text": text, "words": words})


def plain_cues(lines, draw):
    limits = [line[0][1] for line in lines[1:]] + [np.inf]
    return [
        (line[0][1], min(line[-1][2] + 0.3, limit), " ".join(text for text, _, _ in line))
        for line, limit in zip(lines, limits, strict=True)
    ]


def rolling(lines, draw):
    cues, above = [], ""
    for start, end, text in plain_cues(lines, draw):
        cues += (start, end - 0.01, f"{above}\n{text}".strip()), (end - 0.01, end, text)
        above = text
    return cues


def rolling_three_lines(lines, draw):
    cues = plain_cues(lines, draw)
    return [
        (a, b, "\n".join(cue[2] for cue in cues[max(i - 2, 0) : i + 1])) for i, (a, b, _) in enumerate(cues)
    ]


def previewed(lines, draw):
    cues = plain_cues(lines, draw)
    return [(a, b, "\n".join(cue[2] for cue in cues[i : i + 2])) for i, (a, b, _) in enumerate(cues)]


def painted_on(lines, draw):
    return [
        (start, end, " ".join(text for text, _, _ in line[: place + 1]))
        for line in lines
        for place, (_, start, end) in enumerate(line)
    ]


def karaoke(lines, draw):
    return [
        (own[1], own[2], " ".join(f"<b>{word[0]}</b>" if word is own else word[0] for word in line))
        for line in lines
        for own in line
    ]


def translated(text):
    return " ".join(word if len(word) == 8 else codecs.encode(word, "rot13") for word in text.split(" "))


LAYOUTS = [plain_cues, plain_cues, plain_cues, rolling, rolling_three_lines, previewed, painted_on, karaoke]
ODDITIES = {
    "doubled": lambda cues, draw: [cue for cue in cues for _ in range(draw.randint(1, 2))],
    "halved": lambda cues, draw: [
        half for a, b, text in cues for half in ((a, (a + b) / 2, text), ((a + b) / 2, b, text))
    ],
    "sparse": lambda cues, draw: [cue for cue in cues if draw.random() < 0.25] or cues[-1:],
    "condensed": lambda cues, draw: [
        (a, b, " ".join(word for word in text.split(" ") if draw.random() > 0.3) or text)
        for a, b, text in cues
    ],
    "translated": lambda cues, draw: [(a, b, translated(text)) for a, b, text in cues],
    "partly translated": lambda cues, draw: [
        (a, b, translated(text) if draw.random() < 0.6 else text) for a, b, text in cues
    ],
    "bilingual": lambda cues, draw: [
        (a, b, each) for a, b, text in cues for each in (text, translated(text))
    ],
    "sounds": lambda cues, draw: [*cues, *((a - 0.4, a + 1, "[music]") for a, _, _ in cues[::5])],
}


def errors_after_retiming(seed, layout, oddities, shift, rate=1):
    """Each cue's distance from its true start and end, and the result."""
    draw = random.Random(seed)
    lines = speech(draw)
    cues = layout(lines, draw)
    for name in oddities:
        cues = ODDITIES[name](cues, draw)
    source = "".join(
        " --> ".join(srt_stamp(round(1000 * (rate * time + shift))) for time in (a, b)) + f"\n{text}\n\n"
        for a, b, text in cues
    )
    document = SubtitleDocument("srt", source, list(PARSERS["srt"](source)))
    result = aligned(document, recognized(lines, draw))
    spans = [(cue.start, cue.end) for cue in PARSERS["srt"](retimed(document, result))]
    return abs(np.subtract(spans, [cue[:2] for cue in cues])), result


@settings(seeded, max_examples=300)
@given(
    st.integers(0, 10_000),
    st.sampled_from(LAYOUTS),
    st.lists(st.sampled_from(list(ODDITIES)), max_size=3, unique=True),
    st.sampled_from([0, 0, 0.15, -0.4, 1.3, -5, 90]),
)
def test_no_cue_ends_further_from_its_true_time_than_it_began(seed, layout, oddities, shift):
    errors, _ = errors_after_retiming(seed, layout, oddities, shift)
    assert errors.max() <= abs(shift) + 0.1


@pytest.mark.parametrize("layout", LAYOUTS[2:])
@pytest.mark.parametrize("oddities", [[], ["doubled"], ["halved"], ["bilingual"], ["sounds"]], ids=str)
def test_text_that_is_shown_again_is_a_plain_shift(layout, oddities):
    errors, _ = errors_after_retiming(0, layout, oddities, 5)
    assert errors.max() < 0.06


@pytest.mark.parametrize("layout", [rolling, rolling_three_lines, painted_on, karaoke])
def test_text_that_is_shown_again_is_said_once(layout):
    said = [text for line in speech(random.Random(0)) for text, _, _ in line]
    words = written("txt", errors_after_retiming(0, layout, [], 5)[1]).split()
    assert len(words) == pytest.approx(len(said), rel=0.1)


@pytest.mark.parametrize("layout", [rolling, karaoke])
@pytest.mark.parametrize("rate", [25 / 23.976, 1.013])
def test_text_that_is_shown_again_follows_a_drift_too(layout, rate):
    assert errors_after_retiming(0, layout, [], 7, rate)[0].max() < 0.1
