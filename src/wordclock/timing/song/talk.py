"""Talk in loud noise gains from a path through the whole text too, but it is never timed as song.

A song's words swallow the fillers beside them. So talk keeps its earlier times, unless a word has strayed.
"""

from wordclock.transcript import Word

Words = dict[int, Word]  # by place in the script

# These are round values from TIMIT at the level of a cafe's noise.
SLACK = 0.1  # seconds by which a word's earlier times may reach past the path's
LEAST_SCORE, FAR = 0.25, 1.0  # for a word that the path alone has found, or that it moves so many seconds


def mended_talk(earlier: Words, on_path: Words) -> Words:
    """Return the earlier words, with the path's in place of those that it times better or alone."""
    words: Words = {}
    for place, new in on_path.items():
        old = earlier.get(place)
        if old and new["start"] - SLACK < old["start"] and old["end"] < new["end"] + SLACK:
            words[place] = old
        elif new["score"] >= LEAST_SCORE or (old and abs(old["start"] - new["start"]) < FAR):
            words[place] = new
    return words
