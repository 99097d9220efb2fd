"""From the evidence of all windows to a transcript whose words and turns have speakers."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain, count, islice, repeat

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.mel import FRAME_RATE
from wordclock.options import Options
from wordclock.speakers.clustering import Clusters, cluster, reliability, similarity
from wordclock.speakers.evidence import Evidence
from wordclock.speakers.segments import said_by, split_by_speaker, spoken_by, with_segments
from wordclock.speakers.voices import KnownVoice, VoicePrint
from wordclock.speakers.word_speakers import Spoken, Times, covered, likeliest_speakers, times_of
from wordclock.transcript import Encode, Notice, Segment, Transcript
from wordclock.turns import Turn, joined_turns, with_turns, word_turns

# The similarity from which a speaker is a known voice. With 6 s of a voice, it named 0.2% of simulated
# strangers and missed 2% of the right people.
KNOWN_VOICE = 0.55


def diarized(
    transcript: Transcript, evidence: Evidence, options: Options, known: Sequence[KnownVoice], encode: Encode
) -> Transcript:
    """Give every word a speaker, and add the turns. Speakers that a script names keep their names."""
    segments, spans = transcript["segments"], evidence.spans / FRAME_RATE
    timed = list(map(timed_parts, segments))
    clusters = cluster(evidence, *options.speaker_bounds, worded_shares(spans, timed, transcript["warnings"]))
    speech = [spans[own] for own in clusters.subsegments()]
    chosen = speakers_by_segment(timed, speech)
    given = recognised(clusters, known) | scripted(segments, chosen)
    names = speaker_names([*chain(*chosen), *range(len(speech))], given, segments)
    parts = [
        labelled(each, [names[k] for k in own], encode) for each, own in zip(segments, chosen, strict=True)
    ]
    result = with_segments(transcript, with_speakers_throughout(list(chain(*parts))))
    if options.speaker_embeddings:
        vectors = clusters.centroids.astype(float).round(5).tolist()
        result["speaker_embeddings"] = {names[k]: vector for k, vector in enumerate(vectors)}
    turns = [Turn(start, end, names[k]) for k, own in enumerate(speech) for start, end in own.tolist()]
    return with_turns(result, joined_turns(turns + word_turns(result)))


def worded_shares(spans: Times, timed: Sequence[list[Spoken]], notices: Sequence[Notice]) -> Floats:
    """Return the share of each span that has words. Those that a given text lacks count too."""
    unscripted = [Spoken(each["start"], each["end"], "") for each in notices if each["kind"] == "unscripted"]
    seconds = covered(spans, times_of(list(chain(*timed)))) + covered(spans, times_of(unscripted))
    return (seconds / np.diff(spans)[:, 0]).clip(0, 1).astype(np.float32)


def speakers_by_segment(timed: Sequence[list[Spoken]], speech: Sequence[Times]) -> list[list[int]]:
    """Return the speaker of each segment's timed parts. Where no voice was found at all, they share one."""
    path = iter(likeliest_speakers(list(chain(*timed)), speech).tolist() if speech else repeat(0))
    return [list(islice(path, len(own))) for own in timed]


def timed_parts(segment: Segment) -> list[Spoken]:
    """Return the segment's spoken words, or itself if it has none."""
    words = [
        Spoken(w["start"], w["end"], w["word"]) for w in segment.get("words", ()) if w.get("spoken", True)
    ]
    return words if "words" in segment else [Spoken(segment["start"], segment["end"], segment["text"])]


def voice_print(evidence: Evidence) -> VoicePrint | None:
    """Return that of whoever speaks most, or None if nobody speaks."""
    clusters = cluster(evidence)
    if not len(clusters.seconds):
        return None
    main = clusters.seconds.argmax()
    return VoicePrint(clusters.centroids[main], float(clusters.seconds[main]))


def recognised(clusters: Clusters, known: Sequence[KnownVoice]) -> dict[int, str]:
    """Give each known name to the speaker most like that voice, if one is like enough."""
    prints = [voice.voice_print for voice in known if voice.voice_print]
    if not prints:
        return {}
    embeddings, seconds = map(np.array, zip(*prints, strict=True))
    table, names = similarity(clusters.centroids, clusters.seconds, embeddings, seconds), dict[int, str]()
    # A speaker's seconds break what would be a tie, since a brief one's similarity is the less certain.
    order = table * reliability(clusters.seconds)[:, None]
    for speaker, voice in sorted(np.argwhere(table >= KNOWN_VOICE).tolist(), key=lambda at: -order[*at]):
        if speaker not in names and known[voice].name not in names.values():
            names[speaker] = known[voice].name
    return names


def scripted(segments: Sequence[Segment], chosen: Sequence[list[int]]) -> dict[int, str]:
    """Name each speaker most of whose words a script gives to one person."""
    votes = Counter((k, s.get("speaker")) for s, own in zip(segments, chosen, strict=True) for k in own)
    names = {speaker: name for (speaker, name), _ in reversed(votes.most_common())}
    return {speaker: name for speaker, name in names.items() if name}


def speaker_names(order: Sequence[int], given: dict[int, str], segments: Sequence[Segment]) -> dict[int, str]:
    """Number the speakers that have no name, in this order and as WhisperX and pyannote write it."""
    taken = {*given.values(), *(segment.get("speaker") for segment in segments)}
    labels = (label for number in count() if (label := f"SPEAKER_{number:02}") not in taken)
    return {speaker: given.get(speaker) or next(labels) for speaker in dict.fromkeys(order)}


def labelled(segment: Segment, speakers: list[str], encode: Encode) -> list[Segment]:
    """Split the segment where its speaker changes. `speakers` has one for each of its timed parts."""
    if "speaker" in segment or not speakers:
        return [segment]
    if "words" not in segment:
        return [spoken_by(segment, speakers[0])]
    counts = accumulate(word.get("spoken", True) for word in segment["words"])
    words = [said_by(word, speakers[max(n - 1, 0)]) for word, n in zip(segment["words"], counts, strict=True)]
    if segment.get("cue") or segment.get("one_cue"):
        return [{**segment, "speaker": max(speakers, key=speakers.count), "words": words}]
    return split_by_speaker(segment, words, encode)


def with_speakers_throughout(segments: list[Segment]) -> list[Segment]:
    """Give text that nobody says, such as a script's note, the speaker before it."""
    speaker, filled = next((s["speaker"] for s in segments if "speaker" in s), None), []
    for segment in segments:
        if speaker := segment.get("speaker", speaker):
            segment = spoken_by(segment, speaker)
            if not all("speaker" in word for word in segment.get("words", ())):
                segment["words"] = [said_by(word, word.get("speaker", speaker)) for word in segment["words"]]
        filled.append(segment)
    return filled
