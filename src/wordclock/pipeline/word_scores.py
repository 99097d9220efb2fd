"""Giving timed words their fit scores, many windows at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.asr.base import LanguageId
from wordclock.asr.passage import Passage
from wordclock.backends.base import Floats, passes
from wordclock.media.mel import FRAME_RATE
from wordclock.timing.forced.g2p import has_phones
from wordclock.transcript import SAMPLE_RATE
from wordclock.vad.segmentation import Vad
from wordclock.vad.speech_track import SpeechTrack, fill_in
from wordclock.verify.fit import ABSENT, RIGHT, Setting, classify, features, measures

WORTH_THE_VAD = 0.15  # a word's probability of being absent


class TimedText(NamedTuple):
    passage: Passage  # with at least one word
    speech: SpeechTrack
    language_id: LanguageId
    is_given: bool
    odds: float = 1.0  # on its words' being absent

    @property
    def setting(self) -> Setting:
        passage, found = self.passage, self.language_id
        is_translated = passage.options.task == "translate" and passage.language != "en"
        language = passage.language == "en", has_phones(passage.language)
        return Setting(
            *language, self.is_given, is_translated, found.no_speech_prob, found.probabilities.max()
        )


def fill_in_scores(vad: Vad, texts: Sequence[TimedText]) -> list[Floats]:
    """Write each word's score, and return each text's classes. The VAD runs only under words in doubt."""

    def classes_of(some: Sequence[TimedText]) -> list[Floats]:
        return [own for group in passes(some, vad.backend.pass_size) for own in _scored(group)]

    classes = classes_of(texts)
    doubts = {at: spans for at, text in enumerate(texts) if (spans := _frames_in_doubt(text, classes[at]))}
    fill_in(vad, [(texts[at].speech, spans) for at, spans in doubts.items()])
    for at, own in zip(doubts, classes_of([texts[at] for at in doubts]), strict=True):
        classes[at] = own
    return classes


def _scored(texts: Sequence[TimedText]) -> list[Floats]:
    passages, tracks = [text.passage for text in texts], [text.speech for text in texts]
    words = [passage.words for passage in passages]
    counts, seconds = list(map(len, words)), [len(track.samples) / SAMPLE_RATE for track in tracks]
    measured = measures(passages, seconds, [track.probability for track in tracks])
    x = features(measured, [text.setting for text in texts], counts)
    classes = classify(x, np.repeat([text.odds for text in texts], counts))
    scores = classes[:, RIGHT].astype(float).round(3).tolist()
    for word, score in zip((word for own in words for word in own), scores, strict=True):
        word["score"] = score
    return np.split(classes, np.cumsum(counts[:-1], dtype=int))


def _frames_in_doubt(text: TimedText, classes: Floats) -> list[tuple[int, int]]:
    words, places = text.passage.words, (classes[:, ABSENT] > WORTH_THE_VAD).nonzero()[0]
    return [(int(words[at]["start"] * FRAME_RATE), int(words[at]["end"] * FRAME_RATE) + 1) for at in places]
