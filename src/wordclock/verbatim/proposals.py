"""Fillers and repeats that a window's text may have left out, from a second decoding that asks for them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from wordclock.text.fillers import filler_flags
from wordclock.text.word_diff import SharedRun, shared_runs
from wordclock.text.words import bare_word, word_key
from wordclock.transcript import Word
from wordclock.verbatim.restarts import is_restart

# A model that is given such a text to follow goes on in its manner.
_EXAMPLES = {
    "en": "Um, so, uh, I- I think that, that we, um, we should, uh, you know, like, do it. Uh, yeah.",
    "de": "Ähm, also, äh, ich, ich glaube, dass, dass wir, ähm, das, äh, machen sollten. Äh, ja.",
    "fr": "Euh, alors, euh, je, je pense que, que nous, euh, on devrait, hum, le faire. Euh, oui.",
    "es": "Eh, bueno, eh, yo, yo creo que, que, em, deberíamos, eh, hacerlo. Eh, sí.",
    "it": "Ehm, allora, eh, io, io penso che, che, ehm, dovremmo, eh, farlo. Ehm, sì.",
    "pt": "Ãh, então, ãh, eu, eu acho que, que, hum, a gente devia, ãh, fazer isso. Hum, sim.",
    "nl": "Ehm, dus, eh, ik, ik denk dat, dat we, ehm, het, eh, moeten doen. Eh, ja.",
    "ru": "Эм, ну, э-э, я, я думаю, что, что мы, эм, должны, э-э, это сделать. Э-э, да.",
    "ja": "えー、その、えーと、私、私は、えー、それを、んー、やるべきだと思います。えー、はい。",
    "zh": "呃，那个，嗯，我，我觉得，呃，我们，我们应该，嗯，这样做。呃，对。",
}


class Proposal(NamedTuple):
    place: int  # of the word that they would come before
    words: list[Word]  # with bare texts
    is_written: bool = True  # by the model; if not, only the sound speaks for them


def shared_time(one: Word, other: Word) -> float:
    """Return the seconds by which two words overlap, which are negative if they lie apart."""
    return min(one["end"], other["end"]) - max(one["start"], other["start"])


def hesitant_text(language: str) -> str | None:
    """Return a prompt that is full of fillers and repeats, if there is one in the language."""
    return _EXAMPLES.get(language)


def proposals_from(words: Sequence[Word], other: Sequence[Word], language: str) -> Iterator[Proposal]:
    """Yield the fillers and repeats that another text of the same speech has beyond `words`."""
    old, new = ([word["word"] for word in each] for each in (words, other))
    keys, had, has = list(map(word_key, old)), filler_flags(old, language), filler_flags(new, language)
    for run, following in pairwise([SharedRun(0, 0, 0), *shared_runs(old, new)]):
        replaced, added = range(run.old + run.size, following.old), range(run.new + run.size, following.new)
        said = [word_key(new[index]) for index in added if not has[index]]
        if added and not replaced and is_restart(said, keys, replaced.start):
            yield Proposal(replaced.start, [_bare(other[index], has[index]) for index in added])
        elif not any(had[replaced.start : replaced.stop]):
            for index in filter(has.__getitem__, added):
                share = (index - added.start + 0.5) / len(added)
                yield Proposal(replaced.start + round(share * len(replaced)), [_bare(other[index], True)])


def _bare(word: Word, is_filler: bool) -> Word:
    bare = Word(
        word=bare_word(word["word"]), start=word["start"], end=word["end"], probability=word["probability"]
    )
    return {**bare, "word": bare["word"].lower(), "filler": True} if is_filler else bare
