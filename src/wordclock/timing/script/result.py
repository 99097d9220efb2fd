"""A placed script as a transcript: the script's own text, with the times that were found for it."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from wordclock.timing.script.placing import Placement
from wordclock.timing.script.written import WrittenText
from wordclock.timing.spans import merged_spans
from wordclock.transcript import Encode, Notice, Segment, Span, Transcript, Word, settle_phones, settle_times

LONGEST_QUOTED = 60  # characters of a word in a warning
UNRECOGNIZED = Segment(
    id=0, seek=0, start=0.0, end=0.0, text="", tokens=[],
    temperature=0.0, avg_logprob=0.0, compression_ratio=0.0, no_speech_prob=1.0,
)  # fmt: skip


class Unscripted(Span):
    """An `untranscribed` span in which the model recognised words that the script lacks."""

    text: str
    score: float  # the highest of those words'


def timed_words(text: WrittenText, found: Sequence[Word | None], recognized: Transcript) -> list[Word]:
    """Give each written word its times. One that has none takes no time, after the word before."""
    words = [
        Word(word=written, start=own["start"], end=own["end"], probability=own["probability"])
        if own
        else Word(word=written, start=0.0, end=0.0, probability=0.0, spoken=False)
        for written, own in zip(text.words, found, strict=True)
    ]
    for word, own, aside in zip(words, found, text.asides, strict=True):
        if own and "score" in own:
            word["score"] = own["score"]
        if own and "phones" in own:
            word["phones"] = own["phones"]
        if aside and "spoken" in word:
            word["role"] = aside.role
    settle_times([word for word in words if "spoken" not in word], 0.0, recognized["duration"])
    for word in words:
        settle_phones(word)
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
        names = [word["speaker"] for word in words if "speaker" in word]
        if names:
            segment["speaker"] = names[-1]
        segments.append(segment)
    result = recognized.copy()
    result["text"], result["segments"] = "".join(segment["text"] for segment in segments), segments
    starts = sorted(word["start"] for word in placement.found.values())

    def is_wordless(span: Span) -> bool:  # realigning may have found words in it
        return bisect_left(starts, span["start"] - 0.05) == bisect_left(starts, span["end"] - 0.05)

    earlier = [notice for notice in recognized["warnings"] if notice["kind"] != "hole" or is_wordless(notice)]
    result["warnings"] = sorted(earlier + notices, key=lambda notice: notice["start"])
    extra = list(map(_unscripted, placement.unscripted()))
    result["untranscribed"] = merged_spans(filter(is_wordless, [*recognized["untranscribed"], *extra]))
    result["dropped"] = list(filter(is_wordless, recognized.get("dropped", ())))
    return result


def _unscripted(run: list[Word]) -> Unscripted:
    text, score = "".join(word["word"] for word in run), max(word.get("score", 1.0) for word in run)
    return Unscripted(start=run[0]["start"], end=run[-1]["end"], text=text, score=score)


def quoted(texts: Sequence[str]) -> str:
    shown = texts if len(texts) <= 10 else [*texts[:6], " ...", *texts[-3:]]
    return '"' + " ".join(word[:LONGEST_QUOTED] for word in "".join(shown).split()) + '"'
