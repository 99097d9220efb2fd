"""The song search finds the best of all paths, as trying every one of them shows."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from wordclock.timing.song.semi_markov import Entry, Pauses, Scores, best_borders

STEPS, WORDS, SOUNDS, USUAL = 8, 3, 2, 2.0


def total(path, entries, scores, pauses):
    """A run of words that are left out has a pause to each side, and the best step for it is taken."""

    def pause(index, first, stop):
        own = pauses.stays[:, first:stop].sum(axis=1) - pauses.costs[index] @ [1, stop - first]
        return own.max() + pauses.opening[first] if stop > first else 0.0

    sung = [index for index in range(WORDS) if path[index] is not None]
    gains = 0.0
    for index in sung:
        borders, (stays, starts) = path[index], scores[index]
        gains += starts[np.arange(SOUNDS + 1), list(borders)].sum()
        for sound, (first, stop) in enumerate(pairwise(borders)):
            gains += stays[sound, first:stop].sum() - np.log((stop - first) / USUAL) ** 2
    for before, after in pairwise([-1, *sung, WORDS]):
        first, stop = path[before][-1] if before >= 0 else 0, path[after][0] if after < WORDS else STEPS
        if stop < first:
            return -np.inf
        if run := entries[before + 1 : after]:
            gains -= run[0].as_first + sum(entry.skip_cost for entry in run) + run[-1].as_last
            gains += max(
                pause(before + 1, first, at) + pause(after, at, stop) for at in range(first, stop + 1)
            )
        else:
            gains += pause(after, first, stop)
    return gains


@pytest.mark.parametrize("seed", range(6))
def test_no_path_is_better(seed):
    random = np.random.default_rng(seed)

    def noise(*shape):
        return random.normal(size=shape).astype(np.float32)

    lengths = np.full((SOUNDS, 2), (USUAL, 1.0), np.float32)
    entries = [Entry(range(STEPS), lengths, random.uniform(0, 2), 1.5, 1.5) for _ in range(WORDS)]
    scores = [Scores(noise(SOUNDS, STEPS), noise(SOUNDS + 1, STEPS + 1)) for _ in range(WORDS)]
    pauses = Pauses(noise(2, STEPS) / 3, -abs(noise(STEPS + 1)), random.uniform(0, 0.5, (WORDS + 1, 2, 2)))

    def scores_of(index, band):
        stays, borders = scores[index]
        return Scores(stays[:, band.start : band.stop].copy(), borders[:, band.start : band.stop + 1].copy())

    places = [None, *combinations(range(STEPS + 1), SOUNDS + 1)]
    paths = [()]
    for _ in range(WORDS):
        ends = [max((own[-1] for own in path if own), default=0) for path in paths]
        paths = [
            (*path, own)
            for path, end in zip(paths, ends, strict=True)
            for own in places
            if not own or own[0] >= end
        ]
    found = best_borders(entries, scores_of, pauses)
    best = max(total(path, entries, scores, pauses) for path in paths)
    assert total(found, entries, scores, pauses) == pytest.approx(best, abs=1e-3)
