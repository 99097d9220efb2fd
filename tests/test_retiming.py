"""Offset and drift of subtitles, from matched cues and from the pattern of speech alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import seeded

from wordclock.timing.retime.drift import Speech, retime
from wordclock.timing.retime.rhythm import fit_rhythm

RATES = [1, 25 / 23.976, 23.976 / 25, 1.001, 1.0137, 30 / 25]


def programme(count, seed=0):
    """When each cue is said, and when it is shown: up to half a second longer."""
    random = np.random.default_rng(seed)
    lengths = np.stack([random.exponential(0.7, count) + 0.02, random.uniform(0.8, 4, count)], axis=1)
    said = 5 + np.cumsum(lengths).reshape(-1, 2)
    shown = said.copy()
    shown[:, 1] = np.minimum(said[:, 1] + random.uniform(0, 0.5, count), [*said[1:, 0] - 0.02, np.inf])
    return said, shown


def found(said, missing=()):
    return [None if index in missing else Speech(*span, True, True, 6) for index, span in enumerate(said)]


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
    heard = said + np.random.default_rng(2).normal(0, 0.01, said.shape)
    cues = np.delete(shown, slice(3, None, 9), axis=0)  # some speech has no cue
    fit, clear = fit_rhythm(cues * rate + offset, np.delete(heard, slice(5, None, 11), axis=0))
    np.testing.assert_allclose(fit.moved(cues * rate + offset), cues, atol=0.05)
    assert clear or count < 20


@pytest.mark.parametrize("seed", range(1, 4))
def test_another_programmes_cues_are_no_clear_fit(seed):
    assert not fit_rhythm(programme(80, seed)[1], programme(80)[0])[1]
