"""A text word by word as it is written, and the script of those words that may be spoken."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise

from wordclock.options import Options
from wordclock.text.asides import Aside
from wordclock.text.headings import in_digits
from wordclock.text.hyphens import is_cut, unbroken
from wordclock.text.notes import SOUND
from wordclock.text.rewording import timed_like
from wordclock.text.unicode_scripts import KANA
from wordclock.text.words import has_letters, split_text
from wordclock.timing.script.matching import Script
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.wording import plain
from wordclock.transcript import Word
from wordclock.windows.merge import middle

LONGEST_WORD = 300  # characters; a longer one would take most of a window to say
READ_OUT = 75  # per cent of its letters that an aside shares with the speech at its place, if it was said
DISTINCTIVE = 12  # letters that do not turn up by chance in a long stretch of other speech
CLOSING_MARKS = re.compile(r"""[.,;:!?…、。，！？"”’*_]*""")


class WrittenText:
    """`words` join to the text. No word spans the edge of an aside, or one of the `cuts`."""

    def __init__(self, text: str, asides: list[Aside], options: Options, cuts: Iterable[int] = ()) -> None:
        language = "ja" if re.search(f"[{KANA}]", text) else ""  # all that splitting needs to know
        self.words: list[str] = []
        self.asides: list[Aside | None] = []  # for each word
        for portion, aside in _portions(text, asides, cuts):
            words = _whole_words(split_text(portion, language, options))
            self.words += words
            self.asides += [aside] * len(words)
        self.offsets = list(accumulate(map(len, self.words), initial=0))
        self.sayable = [
            index
            for index, word in enumerate(self.words)
            if not self.asides[index] and has_letters(word) and len(word.strip()) <= LONGEST_WORD
        ]  # the word at each place of the script
        said = ["", *(self.words[index] for index in self.sayable), ""]
        forms = map(in_digits, said[1:], said, said[2:])
        self.script = Script(
            [self._spaced(index, form) for index, form in zip(self.sayable, forms, strict=True)]
        )

    def word_at(self, offset: int) -> int:
        return bisect_right(self.offsets, offset) - 1

    def found(self, placement: Placement) -> list[Word | None]:
        """Return the timed word for each written one. An aside has one only if it was read out."""
        found: list[Word | None] = [None] * len(self.words)
        for place, word in placement.found.items():
            found[self.sayable[place]] = word
        spare = [index for index in range(len(placement.recognized)) if index not in placement.claimed]
        middles = [middle(placement.recognized[index]) for index in spare]
        timed = [(-1, 0.0, 0.0), *((i, w["start"], w["end"]) for i, w in enumerate(found) if w)]
        for (first, _, start), (stop, end, _) in pairwise([*timed, (len(found), float("inf"), 0.0)]):
            if stop > first + 1 and (
                speech := spare[bisect_left(middles, start) : bisect_left(middles, end)]
            ):
                for index, word in self._read_out(range(first + 1, stop), speech, placement):
                    found[index] = word
        return found

    def _spaced(self, index: int, word: str) -> str:
        """Return a word in one piece, with a space before it even if it touched an aside."""
        touches = index and self.asides[index - 1] and word[0].isascii() and not word[0].isspace()
        return " " * bool(touches) + unbroken(word)

    def _read_out(self, gap: range, speech: list[int], placement: Placement) -> Iterator[tuple[int, Word]]:
        """Time those asides among the words in `gap` that the unclaimed speech there spells out."""
        from rapidfuzz import fuzz

        for aside, group in groupby(gap, self.asides.__getitem__):
            own = list(group)
            texts = [self.words[index] for index in own]
            letters = "".join(map(plain, texts))
            if not aside or len(letters) < 2 or (len(texts) < 3 and SOUND.search("".join(texts))):
                continue
            spelled = [plain(placement.recognized[index]["word"]) for index in speech]
            edges = list(accumulate(map(len, spelled), initial=0))
            near = fuzz.partial_ratio_alignment(letters, "".join(spelled), score_cutoff=READ_OUT)
            if not near or (len(letters) < DISTINCTIVE and edges[-1] > len(letters) + DISTINCTIVE):
                continue
            first, stop = bisect_right(edges, near.dest_start) - 1, bisect_left(edges, near.dest_end)
            if fuzz.ratio(letters, "".join(spelled[first:stop])) >= READ_OUT:
                placement.claimed.update(speech[first:stop])
                words = timed_like([placement.recognized[index] for index in speech[first:stop]], texts)
                yield from zip(own, words, strict=True)
                speech = speech[stop:]


def _portions(text: str, asides: list[Aside], cuts: Iterable[int]) -> Iterator[tuple[str, Aside | None]]:
    """Cut the text around its asides. Each part has the space before it and the marks after it."""
    places = {*cuts, *(aside.start for aside in asides)}
    for aside in asides:
        marks = CLOSING_MARKS.match(text, aside.stop)
        opens_next = not marks or aside.role == "repeat" or text[marks.end() : marks.end() + 1].isalnum()
        places.add(aside.stop if not marks or (opens_next and marks[0].isascii()) else marks.end())
    last = len(text.rstrip())
    edges = sorted({0, len(text), *(_before_space(text, place) for place in places if place < last)})
    stops = [aside.stop for aside in asides]
    for start, stop in pairwise(edges):
        portion = text[start:stop]
        first = stop - len(portion.lstrip())
        index = bisect_right(stops, first)
        yield portion, asides[index] if index < len(asides) and asides[index].start <= first else None


def _before_space(text: str, place: int) -> int:
    while place and text[place - 1].isspace():
        place -= 1
    return place


def _whole_words(words: list[str]) -> list[str]:
    whole = words[:1]
    for word in words[1:]:
        if is_cut(whole[-1], word):
            whole[-1] += word
        else:
            whole.append(word)
    return whole
