"""Whether the words that were put back into a text have a sound of their own."""

from collections.abc import Sequence

from wordclock.asr.passage import Passage
from wordclock.backends.base import Floats
from wordclock.verbatim.proposals import Proposal
from wordclock.verify.fit import ABSENT

SHORTEST_FILLER = 0.1  # seconds


def supported(
    proposals: Sequence[Proposal], before: Passage, after: Passage, classes: Floats
) -> list[Proposal]:
    """Return the proposals that the sound supports. `after` is `before` with all of them, timed."""
    kept, added, words = [], 0, after.words
    for proposal in proposals:
        own = slice(proposal.place + added, proposal.place + added + len(proposal.words))
        added += len(proposal.words)
        lengths = [word["end"] - word["start"] for word in words[own] if word.get("filler")]
        if min(lengths, default=1) >= SHORTEST_FILLER and classes[own, ABSENT].mean() < 0.5:
            kept.append(proposal)
    return kept
