"""A placed script as a transcript: the script's own text, with the times that were found for it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from wordclock.timing.script.placing import Placement
from wordclock.transcript import Encode, Notice, Segment, Span, Transcript, Word, settle_times

LONG_SEGMENT = 20.0  # seconds after which a text without sentence ends is parted at a pause
FEWEST_REPORTED = 4  # words of speech in a row that the script lacks
UNRECOGNIZED = Segment(
    id=0, seek=0, start=0.0, end=0.0, text="", tokens=[],
    temperature=0.0, avg_logprob=0.0, compression_ratio=0.0, no_speech_prob=1.0,
)  # fmt: skip


def script_transcript(placement: Placement, recognized: Transcript, encode: Encode) -> Transcript:
    script = placement.script
    words = timed_words(
        script.words, [placement.found.get(index) for index in range(len(script.words))], recognized
    )
    spans = [(part[0]["start"], part[-1]["end"], part) for part in _segment_words(words, script.breaks)]
    notices = list(_unspoken_notices(words))
    for run in placement.unscripted():
        if len(run) >= FEWEST_REPORTED:
            text = quoted([word["word"] for word in run])
            notices.append(_notice("unscripted", run, f"speech that the script lacks has no words: {text}"))
    return transcript_of(spans, notices, placement, recognized, encode)


def timed_words(texts: Sequence[str], found: Sequence[Word | None], recognized: Transcript) -> list[Word]:
    """Give each text the times found for it. One that has none takes no time, after the word before."""
    words = [
        Word(word=text, start=own["start"], end=own["end"], probability=own["probability"])
        if own
        else Word(word=text, start=0.0, end=0.0, probability=0.0, spoken=False)
        for text, own in zip(texts, found, strict=True)
    ]
    settle_times([word for word in words if "spoken" not in word], 0.0, recognized["duration"])
    for before, word in pairwise(words):
        if "spoken" in word:
            word["start"] = word["end"] = before["end"]
    return words


def transcript_of(
    spans: list[tuple[float, float, list[Word]]],
    notices: list[Notice],
    placement: Placement,
    recognized: Transcript,
    encode: Encode,
) -> Transcript:
    """Make a segment of each span, with the decoding figures of what was recognized at that time."""
    segments, sources = [], recognized["segments"][::-1]
    for number, (start, end, words) in enumerate(spans):
        while len(sources) > 1 and sources[-1]["end"] <= start:
            sources.pop()
        text = "".join(word["word"] for word in words)
        segment = (sources[-1] if sources else UNRECOGNIZED).copy()
        segment.update({"id": number, "start": start, "end": end})
        segment.update({"text": text, "tokens": encode(text), "words": words})
        segments.append(segment)
    result = recognized.copy()
    result["text"], result["segments"] = "".join(segment["text"] for segment in segments), segments
    starts = sorted(word["start"] for word in placement.found.values())

    def is_wordless(span: Span | Notice) -> bool:  # realigning may have found words in it
        return bisect_left(starts, span["start"] - 0.05) == bisect_left(starts, span["end"] - 0.05)

    earlier = [notice for notice in recognized["warnings"] if notice["kind"] != "hole" or is_wordless(notice)]
    result["warnings"] = sorted(earlier + notices, key=lambda notice: notice["start"])
    extra = [Span(start=run[0]["start"], end=run[-1]["end"]) for run in placement.unscripted()]
    result["untranscribed"] = _joined(filter(is_wordless, recognized["untranscribed"] + extra))
    return result


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans and merge those that overlap."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: span["start"]):
        if kept and span["start"] < kept[-1]["end"]:
            kept[-1]["end"] = max(kept[-1]["end"], span["end"])
        else:
            kept.append(span.copy())
    return kept


def _segment_words(words: list[Word], breaks: Sequence[int]) -> Iterator[list[Word]]:
    """Cut the words into sentences and lines. Each begins with a spoken word, unless it has none."""
    first, has_speech = 0, False
    for index, word in enumerate(words):
        is_spoken = "spoken" not in word
        if index > first:
            length, pause = word["start"] - words[first]["start"], word["start"] - words[index - 1]["end"]
            is_due = length > LONG_SEGMENT * 1.5 or (length > LONG_SEGMENT / 2 and pause > 0.3) or pause > 3
            if breaks[index] or (is_spoken and (is_due or not has_speech)):
                yield words[first:index]
                first, has_speech = index, False
        has_speech |= is_spoken
    if words:
        yield words[first:]


def _unspoken_notices(words: list[Word]) -> Iterator[Notice]:
    for is_unspoken, group in groupby(words, lambda word: "spoken" in word):
        if is_unspoken:
            run = list(group)
            count = "a word of the script is" if len(run) == 1 else f"{len(run)} words of the script are"
            text = quoted([word["word"] for word in run])
            yield _notice("unspoken", run, f"{count} not spoken: {text}")


def _notice(kind: str, words: Sequence[Word], message: str) -> Notice:
    return Notice(kind=kind, start=words[0]["start"], end=words[-1]["end"], message=message)


def quoted(texts: Sequence[str]) -> str:
    shown = texts if len(texts) <= 10 else [*texts[:6], " ...", *texts[-3:]]
    return '"' + " ".join("".join(shown).split()) + '"'
