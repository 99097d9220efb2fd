"""The compiled work on a window's levels, against plain statements of it."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from speech import RATE, say, silence

from wordclock.vad.flags import runs
from wordclock.vad.loudness import STILL_DB, STILL_FRAMES, Loudness, steady_frames
from wordclock.vad.ranks import ranked
from wordclock.vad.speech_track import PIECE_FRAMES, SpeechTrack
from wordclock.windows.plan import Clip

quick = settings(derandomize=True, max_examples=60)
seeds = st.integers(0, 10**6)


@quick
@given(st.lists(st.sampled_from([-np.inf, -110, 0, 3]) | st.floats(-120, 0, width=32), min_size=1))
def test_every_rank_is_that_of_a_sort(values):
    values = np.array(values, np.float32)
    assert [ranked(values, rank) for rank in range(len(values))] == sorted(values)


def test_a_rank_among_no_numbers_is_nan():
    assert np.isnan(ranked(np.zeros(0, np.float32), 0)) and np.isnan(
        ranked(np.full(9, np.nan, np.float32), 4)
    )


@quick
@given(st.lists(st.booleans()))
def test_runs_are_where_the_flags_change(flags):
    assert runs(np.array(flags, bool)).ravel().tolist() == np.flatnonzero(np.diff([0, *flags, 0])).tolist()


@quick
@given(seeds, st.integers(1, 400))
def test_a_frame_is_steady_if_any_stretch_around_it_is(seed, frames):
    levels = np.random.default_rng(seed).normal(0, 0.35, (2, frames)).cumsum(axis=1).astype(np.float32)
    width = min(STILL_FRAMES, frames)
    stretches = (np.ptp(sliding_window_view(levels, width, axis=1), axis=2) < STILL_DB).all(axis=0)
    np.testing.assert_array_equal(steady_frames(levels), np.convolve(stretches, np.ones(width)) > 0)


def test_a_faint_voice_is_turned_up_to_the_loud_one_without_a_click():
    loud = say("Open the door and let them in.")
    samples = np.concatenate([loud, silence(0.3), loud / 30, silence(0.3), loud])
    clip = Clip(0.0, samples, Loudness.of(samples), 0.0, len(samples) / RATE)
    [(first, stop)] = clip.loudness.faint_stretches
    even = clip.turned_up([(first, stop)]).samples
    assert 0.7 < even[len(loud) : -len(loud)].max() / loud.max() < 1.4
    np.testing.assert_array_equal(even[: first * 160], samples[: first * 160])
    ones = Clip(0.0, np.ones_like(samples), clip.loudness, 0.0, clip.end).turned_up([(first, stop)]).samples
    assert np.abs(np.diff(ones)).max() < ones.max() / 150


@quick
@given(st.integers(1, 3000), st.lists(st.tuples(st.integers(0, 3000), st.integers(1, 1500)), max_size=5))
def test_the_vads_pieces_cover_what_is_unknown_and_no_piece_is_spare(frames, spans):
    track = SpeechTrack(np.zeros(frames * 160, np.float32), Loudness(np.zeros((2, frames), np.float32)))
    track.probability[frames // 3 : frames // 2] = 1
    wanted = np.zeros(frames, bool)
    for first, length in spans:
        wanted[first : first + length] = np.isnan(track.probability[first : first + length])
    for first, stop in track.pieces([(first, first + length) for first, length in spans]):
        assert stop - first == min(frames, PIECE_FRAMES) and wanted[first:stop].any()
        wanted[first:stop] = False
    assert not wanted.any()
