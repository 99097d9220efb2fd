"""A song is aligned as a whole, which finds the lines that the recogniser missed or misplaced."""

from functools import cache

import numpy as np
import pytest
from speech import RATE, say, silence

from wordclock import load_model
from wordclock.pipeline import align_job
from wordclock.timing.script import lyrics

CHORUS = "carry me over the water tonight"
LINES = ["morning is breaking above the old town", CHORUS, "nobody follows the road to the sea", CHORUS]
UNSUNG = "seventeen horses were sold at the market"


@cache
def song(music=1.2):
    """Return slow speech over chords and drums, and where each line starts."""
    parts = [part for line in LINES for part in (silence(2.5), say(line, speed=110))]
    voice, random = np.concatenate([*parts, silence(2)]), np.random.default_rng(0)
    seconds = np.arange(len(voice)) / RATE
    roots = 110 * 2 ** (random.integers(12, size=60) / 12)[seconds.astype(int)]
    band = sum(
        np.sin(2 * np.pi * roots * k * seconds * third) / k for k in range(1, 9) for third in (1, 1.26)
    )
    band += 3 * random.normal(size=len(voice)) * np.exp(-(seconds % 0.25) * 20)
    mix = voice + band * music * voice.std() / band.std()
    return (mix * 0.5).astype(np.float32), np.cumsum(list(map(len, parts)))[::2] / RATE


def line_starts(monkeypatch, samples, lines, lost, crammed=()):
    """Align the lines as if the recogniser had found none of `lost`, and put `crammed` into a moment."""
    firsts = np.cumsum([0, *(len(line.split()) for line in lines)])

    def forgetting(placement, seconds):
        for place in (place for line in lost for place in range(firsts[line], firsts[line + 1])):
            placement.found.pop(place, None)
        for line in crammed:
            for index, place in enumerate(range(firsts[line], firsts[line + 1])):
                start = placement.found[firsts[line] - 1]["end"] + index / 20
                placement.found[place] = {**placement.found[0], "start": start, "end": start + 0.05}
        return lyrics.may_be_lyrics(placement, seconds)

    monkeypatch.setattr(align_job, "may_be_lyrics", forgetting)
    result = load_model("tiny").align(samples, "\n".join(lines), language="en")
    words = [word for segment in result["segments"] for word in segment["words"]]
    return [None if "spoken" in words[first] else words[first]["start"] for first in firsts[:-1]]


@pytest.mark.parametrize("lost", [[1], [2, 3]])
def test_lost_lines_are_found_in_their_places(monkeypatch, lost):
    samples, starts = song()
    assert line_starts(monkeypatch, samples, LINES, lost) == pytest.approx(starts.tolist(), abs=0.3)


def test_a_crammed_line_is_moved_to_its_place(monkeypatch):
    samples, starts = song()
    assert line_starts(monkeypatch, samples, LINES, [], [1]) == pytest.approx(starts.tolist(), abs=0.3)


def test_a_line_that_nobody_sings_stays_without_times(monkeypatch):
    samples, starts = song()
    found = line_starts(monkeypatch, samples, [LINES[0], UNSUNG, *LINES[1:]], [1, 3])
    assert found.pop(1) is None
    assert found == pytest.approx(starts.tolist(), abs=0.3)


@pytest.mark.parametrize(("third", "is_timed"), [(LINES[2], True), (UNSUNG, False)])
def test_a_lost_line_needs_a_good_fit_score_unless_the_path_gains_by_it(monkeypatch, third, is_timed):
    monkeypatch.setattr(lyrics, "LEAST_SCORE", 1.1)
    found = line_starts(monkeypatch, song()[0], [*LINES[:2], third, LINES[3]], [2])
    assert [start is not None for start in found] == [True, True, is_timed, True]


def test_speech_without_music_is_left_to_the_recogniser(monkeypatch):
    assert line_starts(monkeypatch, song(music=0)[0], LINES, [2])[2] is None
