"""The scores of a song's words and pauses, and the path through all of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.lattice import shipped_likelihoods
from wordclock.timing.forced.phones import IS_CONSONANT, LOOSE_SOUNDS, PAUSE
from wordclock.timing.song.priors import AT_LINE_END, RATE, Lyrics, SongPath
from wordclock.timing.song.semi_markov import Entry, Pauses, Scores, best_borders
from wordclock.timing.song.sound import SongSound

# The constants are round values from broad optima over benchmarks/made_songs.py.
# Gains are for a step, and weights are on log probabilities.
PHONE_WEIGHT, ADAPTED_WEIGHT = 0.8, 0.5  # beside 1 for the recogniser's anchors
CONSONANT_GAIN = -0.6  # without it, a word begins in the music before it
BORDER_WEIGHTS, BORDER_FLOOR = (1.5, 3.0, 1.2), 0.002  # for a phone's start, a word's start and its end
VOICE_IN_SILENCE = 0.035  # its likelihood
UNANCHORED = 0.4  # a word's gain until the recogniser has read it
WHERE_FOUND, ELSEWHERE = 1.2, -0.25  # more, times the fit score of the earlier passes
NEAR = 1.0  # seconds from where a word was found, beyond which it is elsewhere
# A wordless line has no phones to go by, only a voice, loudness and new notes.
FAINT_VOICE = 0.2  # the probability at which a note neither gains nor loses
VOICE_WEIGHT, NOTE_FLOOR = 0.3, 0.1
SWELL_GAIN, LARGEST_SWELL = 0.04, 5  # for a decibel, and decibels
NEW_NOTE_WEIGHT, WORDLESS_START, WORDLESS_ADAPTED = 4.0, 1.0, 0.3
# A pause of t seconds costs PAUSE_COST * log(1 + t / BREATH), as the tangents at these lengths have it.
PAUSE_COST, BREATH = 18.0, 1.5
SILENCES, ASIDES = (0.1, 0.8, 4.0, 20.0), (1.5, 15.0)  # an aside may hold a voice that the lyrics lack
ASIDE_COST, ASIDE_GAIN = 15.0, 0.4  # with a lower gain, lines move onto ad libs and talk
# For leaving words out: each sound, more if it was found, each end of the run, and a wordless word.
SKIP_COST, FOUND_COST, TEAR_COST, WORDLESS_COST = 10.0, 20.0, 30.0, 100.0
DOUBTED_SKIP_COST = 2.0  # for each sound, when a line that fits badly is tested
LEEWAY = 6.0  # seconds that a word may move once the recogniser has read it
ROUNDS = 2  # of the search with the anchors


class Anchor(NamedTuple):
    """Where the recogniser places a word's sounds."""

    first: int  # step
    gains: Floats  # (sounds, steps)

    def within(self, band: range) -> Floats:
        """Return the gains in those steps. Outside the window that the recogniser read, there are none."""
        steps = np.arange(band.start, band.stop) - self.first
        return self.gains.take(steps, axis=1, mode="clip") * ((steps >= 0) & (steps < self.gains.shape[1]))


@dataclass(frozen=True, eq=False)
class SongAligner:
    lyrics: Lyrics
    sound: SongSound

    def rough_path(self) -> SongPath:
        """Lay the lyrics over the whole song, and again with what that has shown of the singer."""
        return self.free_path(self.free_path({}))

    def free_path(self, earlier: SongPath, skip_cost: float = SKIP_COST) -> SongPath:
        """Let every word be anywhere, and leave out the runs of words that the song has no room for."""
        lyrics, band, entries = self.lyrics, range(len(self.sound.mel)), {}
        for place, lengths in enumerate(lyrics.lengths({})):
            cost = len(lyrics.sounds[place]) * (skip_cost + FOUND_COST * lyrics.trust.get(place, 0))
            cost += WORDLESS_COST * lyrics.is_wordless[place]
            entries[place] = Entry(band, lengths, cost, *TEAR_COST * lyrics.pause_prices[place : place + 2])
        return self._path(entries, {}, earlier)

    def anchored_path(self, path: SongPath, anchors: Mapping[int, Anchor]) -> SongPath:
        """Time the same words again, near where they are."""
        for _ in range(ROUNDS):
            lengths = self.lyrics.lengths(path)
            entries = {place: Entry(self._band(own), lengths[place]) for place, own in path.items()}
            path = self._path(entries, anchors, path)
        return path

    def _band(self, borders: Ints) -> range:
        leeway = round(RATE * LEEWAY)
        return range(max(borders[0] - leeway, 0), min(borders[-1] + leeway, len(self.sound.mel)))

    def _path(self, entries: dict[int, Entry], anchors: Mapping[int, Anchor], earlier: SongPath) -> SongPath:
        places, adapted = list(entries), self._adapted(earlier)

        def scores_of(index: int, band: range) -> Scores:
            if self.lyrics.is_wordless[place := places[index]]:
                return self._note_scores(band, adapted)
            return self._word_scores(place, band, anchors.get(place), adapted)

        borders = best_borders(list(entries.values()), scores_of, self._pauses(places))
        return {place: own for place, own in zip(places, borders, strict=True) if own is not None}

    def _adapted(self, path: SongPath) -> Floats:
        count, labels = len(self._phones) // 2, np.full(len(self.sound.mel), PAUSE)
        for place, borders in path.items():
            labels[borders[0] : borders[-1]] = self.lyrics.sounds[place].repeat(np.diff(borders[::2]))
        return self.sound.adapted(labels, count) if path else np.zeros((count, len(labels)), np.float32)

    def _word_scores(self, place: int, band: range, anchor: Anchor | None, adapted: Floats) -> Scores:
        sounds, steps = self.lyrics.sounds[place], slice(band.start, band.stop)
        gains = ADAPTED_WEIGHT * adapted[sounds, steps]
        gains += anchor.within(band) if anchor else self._unanchored(place, steps)
        stays = self._phones[np.add.outer(2 * sounds, [0, 1]).ravel(), steps] + gains.repeat(2, axis=0)
        borders = np.zeros((len(stays) + 1, len(band) + 1), np.float32)
        borders[2:-1:2], borders[0] = self._borders[:2, band.start : band.stop + 1]
        return Scores(stays, borders)

    def _unanchored(self, place: int, steps: slice) -> Floats:
        spellings, trust = self.lyrics.spellings, self.lyrics.trust
        gains = UNANCHORED + WHERE_FOUND * self._found[spellings[place]][0, steps]
        if known := [each for each in range(place - 1, place + 2) if each in trust]:
            is_near = np.any([self._found[spellings[each]][1, steps] for each in known], axis=0)
            gains[~is_near] += ELSEWHERE * max(trust[each] for each in known)
        return gains

    def _note_scores(self, band: range, adapted: Floats) -> Scores:
        steps, (voice, starts) = slice(band.start, band.stop), self._notes
        borders = np.zeros((3, len(band) + 1), np.float32)
        borders[0] = starts[band.start : band.stop + 1]
        return Scores(
            np.tile(voice[steps] + WORDLESS_ADAPTED * adapted[LOOSE_SOUNDS["*"], steps], (2, 1)), borders
        )

    def _pauses(self, places: list[int]) -> Pauses:
        inner = [self.lyrics.pause_prices[b] if b == a + 1 else AT_LINE_END for a, b in pairwise(places)]
        seconds, quiet = np.array(SILENCES + ASIDES), self.sound.halves[:, PAUSE]
        slopes = PAUSE_COST / (BREATH + seconds)
        tangents = np.column_stack(
            [PAUSE_COST * np.log1p(seconds / BREATH) - slopes * seconds, slopes / RATE]
        )
        costs = np.multiply.outer([0, *inner, 0], tangents)
        costs[:, len(SILENCES) :, 0] += ASIDE_COST
        silence = PHONE_WEIGHT * np.log(quiet + VOICE_IN_SILENCE * (1 - quiet))
        stays = np.array([silence] * len(SILENCES) + [ASIDE_GAIN * (1 - quiet)] * len(ASIDES), np.float32)
        return Pauses(stays, self._borders[2], costs)

    @cached_property
    def _phones(self) -> Floats:
        """Each half of each sound's gain: (halves, steps)."""
        ratios = shipped_likelihoods().T @ self.sound.halves.T
        return (PHONE_WEIGHT * np.log(ratios) + CONSONANT_GAIN * IS_CONSONANT.repeat(2)[:, None]).astype(
            np.float32
        )

    @cached_property
    def _borders(self) -> Floats:
        return (np.array(BORDER_WEIGHTS)[:, None] * np.log(self.sound.borders + BORDER_FLOOR)).astype(
            np.float32
        )

    @cached_property
    def _notes(self) -> tuple[Floats, Floats]:
        """What a wordless note gains in each step, and for starting at each border."""
        sound = self.sound
        voice = VOICE_WEIGHT * np.log(sound.held_voice / FAINT_VOICE + NOTE_FLOOR)
        starts = NEW_NOTE_WEIGHT * sound.new_notes() + WORDLESS_START * np.log(
            sound.borders[1] + BORDER_FLOOR
        )
        return voice + SWELL_GAIN * sound.swells().clip(-LARGEST_SWELL, LARGEST_SWELL), starts

    @cached_property
    def _found(self) -> dict[str, Floats]:
        """For each spelling, the best fit score of the copies found at each step, and of those found near it.

        A recogniser cannot tell one copy of a word from another, so each gains wherever any was found.
        """
        scores = defaultdict[str, Floats](lambda: np.zeros((2, len(self.sound.mel)), np.float32))
        for place, trust in self.lyrics.trust.items():
            word = self.lyrics.found[place]
            for row, reach in zip(scores[self.lyrics.spellings[place]], (0, NEAR), strict=True):
                span = slice(
                    max(round((word["start"] - reach) * RATE), 0), round((word["end"] + reach) * RATE)
                )
                row[span] = np.maximum(row[span], trust)
        return scores
