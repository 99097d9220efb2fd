"""Tell text that was spoken from text that the model made up, by the sound under it."""

from collections.abc import Sequence
from itertools import accumulate, compress, pairwise
from statistics import fmean

import numpy as np

from wordclock.asr.passage import Line
from wordclock.transcript import Encode
from wordclock.vad.loudness import frame_at
from wordclock.vad.speech_track import SpeechTrack
from wordclock.windows.merge import bare
from wordclock.windows.plan import Clip

ALONE = 1.0  # seconds without words beside a line
FASTEST = 45  # letters a second; brisk speech has 15
RUN = 8  # words
MOMENT = 6  # seconds
FEW_WORDS = 8
CRY_WORDS = 3  # different ones
LONGEST_WORD = 250  # frames
UNSURE = 0.55
BELIEVED = 0.75  # the trust from which a window counts as speech, whatever its text


def frames(line: Line) -> tuple[int, int]:
    return frame_at(line.words[0]["start"]), frame_at(line.words[-1]["end"]) + 1


def confidence(line: Line) -> float:
    return fmean([word["probability"] for word in line.words])


def room_around(clip: Clip, lines: Sequence[Line]) -> list[tuple[Line, float, float]]:
    """Each line with the time that has no words before it and after it."""
    ends = [0.0, *(line.words[-1]["end"] for line in lines)]
    starts = [*(line.words[0]["start"] for line in lines), clip.seconds]
    between = [start - end for end, start in zip(ends, starts, strict=True)]
    return [(line, *room) for line, room in zip(lines, pairwise(between), strict=True)]


def unlike_speech(speech: Sequence[float]) -> bool:
    """Whether the precise aligner, whose output this is, takes none of a window's words for speech."""
    return max(speech, default=1) < 0.5


def doubtful(clip: Clip, lines: Sequence[Line], speech: Sequence[float]) -> list[tuple[int, int]]:
    """The frames of lines that the model or the aligner is unsure of, or that are short and stand apart."""
    return [
        frames(line)
        for line, before, after in room_around(clip, lines)
        if confidence(line) < UNSURE
        or unlike_speech(speech)
        or (len(line.words) <= FEW_WORDS and (len(lines) == 1 or max(before, after) > ALONE))
    ]


def voice_under(track: SpeechTrack, line: Line) -> float:
    """The mean probability of a voice under its words. Where the VAD was not asked, nothing was in doubt."""
    under = np.concatenate(
        [track.probability[frame_at(w["start"]) : frame_at(w["end"]) + 1] for w in line.words]
    )
    return float(np.fmin(under, 1).mean()) if len(under) else 0.0


def spoken(track: SpeechTrack, line: Line, trust: float) -> bool:
    """`trust` is how far the model took the whole window for speech. The weaker that is, and the less sure
    the model is of the line, the clearer the voice has to be."""
    needed, throughout = (
        0.05 + 0.85 * (1 - trust * confidence(line)) ** 3,
        track.probability[slice(*frames(line))],
    )
    return bool(len(throughout) and not (throughout < needed).any()) or voice_under(track, line) >= needed


def without_squeezed(lines: Sequence[Line]) -> list[Line]:
    """Drop lines that the aligner found no room for: nobody speaks that fast, or repeats so much faster."""
    texts = ["".join(map(bare, line.words)) for line in lines]
    seconds = [sum([word["end"] - word["start"] for word in line.words]) for line in lines]

    def squeezed(place: int) -> bool:
        echo = place > 0 and texts[place] == texts[place - 1] and seconds[place] < 0.6 * seconds[place - 1]
        letters = len(texts[place])
        return letters >= 8 and letters > seconds[place] * FASTEST * (0.5 if echo else 1)

    return [line for place, line in enumerate(lines) if not squeezed(place)]


def without_squeezed_echoes(lines: Sequence[Line], encode: Encode) -> list[Line]:
    """Where the model wrote a phrase once too often, the spare words are squeezed in among the real ones."""
    words = [word for line in lines for word in line.words]
    texts, spare = list(map(bare, words)), np.zeros(len(words), bool)
    totals = list(accumulate(map(len, texts), initial=0))
    for first, (word, last) in enumerate(zip(words, words[RUN - 1 :], strict=False)):
        if totals[first + RUN] - totals[first] > FASTEST * (last["end"] - word["start"]):
            spare[first : first + RUN] = True
    for place in np.flatnonzero(spare):  # a run can take in a real word at its edge
        spare[place] = len(texts[place]) > FASTEST / 2 * (words[place]["end"] - words[place]["start"])
    if not spare.any() or np.isin(list(compress(texts, spare)), list(compress(texts, ~spare))).mean() < 0.5:
        return list(lines)
    left, kept = iter(~spare), []
    for line in lines:
        if len(own := [word for word in line.words if next(left)]) == len(line.words):
            kept.append(line)
        elif own:
            kept.append(Line(encode("".join(w["word"] for w in own)), own[0]["start"], own[-1]["end"], own))
    return kept


def is_a_guess(clip: Clip, line: Line, trust: float) -> bool:
    """For a hole: shown a moment of laughter or mumbling with no context, the model offers a stock phrase."""
    return clip.seconds < MOMENT and trust * confidence(line) < 0.3


def is_a_cry(
    track: SpeechTrack, lines: Sequence[Line], speech: Sequence[float], trust: float, retried: bool
) -> bool:
    """An animal or an instrument can pass for a voice, and the model then has a word or two for all of it.

    A word or two that someone did say leave no doubt in the VAD, nor in the precise aligner, whose
    probabilities of speech are `speech`. They also fill the time that the voice takes.
    """
    if unlike_speech(speech) and not track.clear:  # however much the model wrote
        return True
    different = len({bare(word) for line in lines for word in line.words})
    if not lines or (different > CRY_WORDS and fmean(map(confidence, lines)) >= 0.3):
        return False
    faint = max(voice_under(track, line) for line in lines) < 0.88
    # Rougher word times take in pauses, so a faint voice under them means less.
    if track.absent or (speech and (faint or max(speech) < 0.6)) or (faint and retried and trust < BELIEVED):
        return True
    drawn_out = different <= CRY_WORDS and track.voiced.sum() > LONGEST_WORD * different
    return bool(drawn_out) and (trust < BELIEVED or not track.clear)


def without_strays(clip: Clip, lines: Sequence[Line], silence: float) -> list[Line]:
    """Drop lines of unsure or oddly long words that have only silence or the window's edge beside them."""

    def stray(line: Line, before: float, after: float) -> bool:
        odd = confidence(line) < 0.4 or fmean(word["end"] - word["start"] for word in line.words) > 2
        apart = (before > silence or line is lines[0]) and (after > silence or line is lines[-1])
        return odd and apart and max(before, after) > silence

    return [line for line, before, after in room_around(clip, lines) if not stray(line, before, after)]
