"""One speaker to a channel."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from wordclock.speakers.segments import part_of, said_by, spoken_by, with_segments
from wordclock.transcript import Encode, Transcript
from wordclock.verify.untranscribed import outside_words

_start = itemgetter("start")


def join_channels(transcripts: Sequence[Transcript], encode: Encode) -> Transcript:
    """Merge the channels in order of time, splitting a segment where another channel's word comes between."""
    sources = [
        spoken_by(segment, f"Channel {number}")
        for number, transcript in enumerate(transcripts, 1)
        for segment in transcript["segments"]
    ]
    words = [(word, segment) for segment in sources for word in segment.get("words", ())]
    words.sort(key=lambda pair: pair[0]["start"])
    segments = [segment for segment in sources if not segment.get("words")]
    for _, pairs in groupby(words, lambda pair: id(pair[1])):
        run = list(pairs)
        source = run[0][1]
        part = part_of(source, [said_by(word, source["speaker"]) for word, _ in run], encode)
        # A segment's own start may lie before its first word, and must not put words out of order.
        part["start"], part["end"] = run[0][0]["start"], run[-1][0]["end"]
        segments.append(part)
    joined = with_segments(max(transcripts, key=lambda each: len(each["text"])), sorted(segments, key=_start))
    joined["duration"] = max(each["duration"] for each in transcripts)
    joined["windows"] = sorted((window for each in transcripts for window in each["windows"]), key=_start)
    sounds = (span for each in transcripts for span in each["untranscribed"])
    joined["untranscribed"] = outside_words(sounds, joined["segments"])
    joined["dropped"] = sorted((span for each in transcripts for span in each.get("dropped", ())), key=_start)
    # Damage to the file is met on every channel.
    notices = {tuple(notice.values()): notice for each in transcripts for notice in each["warnings"]}
    joined["warnings"] = sorted(notices.values(), key=_start)
    return joined
