"""Find the cues that share text with a neighbour although it is said only once."""

from collections.abc import Sequence

from wordclock.subtitles.repeated_cues import RepeatedText
from wordclock.timing.retime.rhythm import Spans
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.wording import plain

REACH = 8  # cues to each side
TELLING_LETTERS = 5  # in a word that two cues seldom share by chance


def find_echoes(
    cues: Spans, places: Sequence[list[int]], repeats: Sequence[RepeatedText | None], placement: Placement
) -> set[int]:
    """Return the cues of each known repeat, and of each pair where words are found in only one of the two."""
    pairs = [(repeat.source, index) for index, repeat in enumerate(repeats) if repeat]
    said = [_phrases(own, placement, said=True) for own in places]
    for index, own in enumerate(places):
        if unsaid := _phrases(own, placement, said=False):
            around = range(max(index - REACH, 0), min(index + REACH + 1, len(places)))
            pairs += [(other, index) for other in around if unsaid & said[other]]
    # Cues that start together cannot mislead about when the speech starts.
    return {index for pair in pairs if cues[pair[0], 0] != cues[pair[1], 0] for index in pair}


def _phrases(places: list[int], placement: Placement, said: bool) -> set[tuple[str, ...]]:
    """Return a cue's words and pairs of words that are said, or the telling ones that are not."""
    words = placement.script.words
    keys = {place: plain(words[place]) for place in places if (place in placement.found) == said}
    is_unsaid = 2 * len(keys) > len(places)  # a word that a cue only rewords may be anywhere by chance
    singles = {
        (key,)
        for key in keys.values()
        if said or (is_unsaid and (len(places) == 1 or len(key) >= TELLING_LETTERS))
    }
    return singles | {(key, keys[place + 1]) for place, key in keys.items() if place + 1 in keys}
