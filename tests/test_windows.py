"""Planning windows, and joining what they heard."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from speech import RATE, silence

from wordclock.options import Options
from wordclock.transcript import settle_times, spoken_words
from wordclock.windows.merge import Timeline
from wordclock.windows.plan import Clip, plan

quick = settings(derandomize=True, deadline=None, max_examples=40)


def babble(seconds, level=0.1, depth=0.8):
    """Noise that swells four times a second, and never pauses."""
    time = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(0).normal(size=len(time))
    return (level * noise * (1 + depth * 0.6 * np.sin(8 * np.pi * time))).astype(np.float32)


def clips(samples, block=64_000, **options):
    blocks = (samples[start : start + block] for start in range(0, len(samples), block))
    found = list(plan(blocks, Options(**options)))
    assert next(blocks, None) is None
    return found


@settings(quick, max_examples=20)
@given(st.lists(st.tuples(st.floats(0.3, 45), st.floats(0, 40), st.sampled_from([0.1, 0.001])), max_size=4))
def test_every_sound_is_in_exactly_one_valid_interval(parts):
    pieces = [piece for sound, gap, level in parts for piece in (babble(sound, level), silence(gap))]
    samples = np.concatenate([silence(0), *pieces])
    found, owners = clips(samples), np.zeros(len(samples), int)
    for clip in found:
        assert clip.start <= clip.valid_start < clip.valid_end <= clip.end <= clip.start + 30
        assert np.array_equal(clip.samples, samples[round(clip.start * RATE) : round(clip.end * RATE)])
        owners[round(clip.valid_start * RATE) : round(clip.valid_end * RATE)] += 1
    assert (owners[samples != 0] == 1).all()
    assert [clip.window() for clip in clips(samples, block=7_001)] == [clip.window() for clip in found]


def test_windows_are_cut_in_pauses_and_are_nearly_full():
    found = clips(np.concatenate([babble(3.5), silence(0.5)] * 30))
    assert all(clip.overlap == 0 and clip.seconds > 26 and clip.end % 4 > 3.5 for clip in found[:-1])


def test_windows_overlap_where_there_is_no_pause():
    assert [(clip.start, clip.overlap, clip.valid_end) for clip in clips(babble(70))] == [
        (0, 0, 27.5),
        (25, 5, 52.5),
        (50, 5, 70),
    ]


def test_silence_gets_no_window_but_steady_noise_is_left_to_the_vad():
    assert clips(silence(100)) == []
    assert sum(clip.valid_end - clip.valid_start for clip in clips(babble(100, depth=0))) == pytest.approx(
        100
    )


def test_the_last_moment_of_a_recording_is_heard():
    samples = np.concatenate([babble(29.5), silence(0.4), babble(0.15)])
    assert clips(samples)[-1].valid_end == pytest.approx(30.05)


def test_fixed_windows():
    found = clips(babble(60), chunk_length_s=30, stride_length_s=(4, 2))
    assert [tuple(clip.window().values()) for clip in found] == [
        (0, 30, 0, 0, 28),
        (24, 54, 6, 28, 52),
        (48, 60, 6, 52, 60),
    ]


def test_clip_timestamps():
    found = clips(babble(100), clip_timestamps="10,20.5,85")
    assert [(clip.start, clip.end) for clip in found] == [(10, 20.5), (85, 100)]


def segments_of(words, size):
    groups = [words[start : start + size] for start in range(0, len(words), size)]
    return [
        {
            "start": g[0]["start"],
            "end": g[-1]["end"],
            "text": "".join(w["word"] for w in g),
            "tokens": [],
            "words": g,
        }
        for g in groups
    ]


@quick
@given(
    vocabulary=st.sampled_from([1, 3, 1000]),
    fixed=st.sampled_from([(30, (4, 2)), (10, (1, 1)), (6, (2, 2)), (8, (0, 2))]),
    seed=st.integers(0, 1000),
)
def test_each_word_is_kept_once_even_when_it_is_really_repeated(vocabulary, fixed, seed):
    random = np.random.default_rng(seed)
    starts = np.cumsum(random.uniform(0.3, 0.5, 120))
    said = [(f" w{random.integers(vocabulary):x<3}", start, start + 0.28) for start in starts]
    timeline, kept = Timeline(lambda text: []), []
    for clip in clips(babble(starts[-1] + 1), chunk_length_s=fixed[0], stride_length_s=fixed[1]):
        words = [
            {
                "word": text if clip.start <= start and end <= clip.end else " garbled",
                "start": max(start + random.uniform(-0.04, 0.04), clip.start),
                "end": min(end + random.uniform(-0.04, 0.04), clip.end),
            }
            for text, start, end in said
            if start + 0.1 < clip.end and end - 0.1 > clip.start
        ]
        kept += timeline.add(clip, segments_of(words, random.integers(3, 12)))
    words = list(spoken_words(kept))
    assert [word["word"] for word in words] == [text for text, _, _ in said]
    assert all(one["start"] < one["end"] <= other["start"] for one, other in pairwise(words))
    assert all(segment["text"] == "".join(word["word"] for word in segment["words"]) for segment in kept)


def timed(text, start):
    return [
        {"word": f" {w}", "start": start + i / 2, "end": start + i / 2 + 0.4}
        for i, w in enumerate(text.split())
    ]


def test_what_only_one_window_heard_in_the_overlap_is_kept():
    first, second = clips(babble(50), chunk_length_s=30, stride_length_s=(4, 2))
    timeline = Timeline(lambda text: [])
    kept = timeline.add(first, segments_of(timed("a b", 20), 2))
    kept += timeline.add(second, segments_of(timed("c d e f g h i j", 26), 8))
    assert "".join(segment["text"] for segment in kept) == " a b c d e f g h i j"


def test_the_words_of_a_hole_split_the_segment_around_it():
    (clip,) = clips(babble(20))
    around, hole = segments_of(timed("a b", 1) + timed("e f", 9), 4), segments_of(timed("c d", 4), 2)
    assert [s["text"] for s in Timeline(lambda text: []).add(clip, around + hole)] == [
        " a b",
        " c d",
        " e f",
    ]


@quick
@given(st.lists(st.tuples(st.floats(-1, 11), st.floats(-1, 11)), max_size=30))
def test_any_times_can_be_settled(times):
    words = [{"start": start, "end": end} for start, end in times]
    settle_times(words, 0.0, 10.0)
    assert all(word["start"] >= 0 and word["start"] + 0.0199 < word["end"] <= 10 for word in words)
    assert all(one["end"] <= other["start"] for one, other in pairwise(words))


def test_an_empty_clip_is_not_heard():
    assert clips(babble(5), clip_timestamps="1.006,1.006") == []


def test_a_word_that_is_cut_off_ends_no_later_than_the_recording():
    for count in range(8000, 8020):
        clip = Clip(25.01, np.zeros(count, np.float32), None, 25.01, 26)
        word = {"word": " so", "start": 25.2, "end": clip.end, "probability": 1.0}
        Timeline(list).add(clip, [{"start": 25.2, "end": clip.end, "words": [word]}])
        assert word["end"] <= (2501 * 160 + count) / RATE
