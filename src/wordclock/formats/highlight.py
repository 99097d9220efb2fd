"""What srt and vtt show over a cue's time: its text, or its text once for each word that is spoken."""

from collections.abc import Callable, Iterator

from wordclock.subtitles.cue import Cue, joined

Screen = tuple[int, int, list[str]]  # start, end, lines


def screens(cue: Cue, escape: Callable[[str], str], highlight: bool) -> Iterator[Screen]:
    plain = [escape(text) for text in cue.texts]
    now = cue.start
    if highlight and cue.has_word_times:
        places = ((row, column) for row, line in enumerate(cue.lines) for column in range(len(line)))
        for (row, column), (start, end) in zip(places, cue.word_spans(), strict=True):
            if start > now:
                yield now, start, plain
            line = cue.lines[row]
            before, after = joined(line[:column]) + line[column].lead, joined(line[column + 1 :])
            word = line[column].text.removeprefix(f"{line[column].speaker}: ")  # a label is not spoken
            before += line[column].text.removesuffix(word)
            marked = f"{escape(before)}<u>{escape(word)}</u>{escape(after)}"
            yield start, end, [*plain[:row], marked, *plain[row + 1 :]]
            now = end
    if cue.end > now:
        yield now, cue.end, plain
