"""Speech in a language that Parakeet does not know comes out as nonsense, of whose tokens it is unsure."""

from itertools import groupby

from wordclock.asr.passage import Line
from wordclock.backends.base import Floats
from wordclock.transcript import Notice

# The mean log probability of tokens. In Common Voice, 98% of the windows in nine unknown languages lie
# below the first, and 2% of those in fifteen known ones. The second is for a line amid sure ones.
UNSURE_WINDOW, UNSURE_LINE = -0.2, -0.4
SHORTEST_LINE = 8  # tokens; a filler or a name alone is often as unsure
MESSAGE = "this is unclear speech or a language that {} does not know; try a model such as turbo"


def language_notices(name: str, lines: list[Line], logprobs: Floats) -> list[Notice]:
    """Warn of each run of lines that may be in an unknown language. `logprobs` are of the lines' tokens."""
    if not lines:
        return []
    values, is_unsure, first = logprobs.tolist(), [], 0
    whole = sum(values) / len(values) < UNSURE_WINDOW
    for line in lines:
        own, first = values[first : first + len(line.tokens)], first + len(line.tokens)
        is_unsure.append(whole or (len(own) >= SHORTEST_LINE and sum(own) / len(own) < UNSURE_LINE))
    groups = groupby(zip(is_unsure, lines, strict=True), lambda pair: pair[0])
    runs = ([line for _, line in run] for unsure, run in groups if unsure)
    return [
        Notice(kind="language", start=run[0].start, end=run[-1].end, message=MESSAGE.format(name))
        for run in runs
    ]
