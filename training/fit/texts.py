"""Texts for each scene, right and wrong, with the recogniser's probabilities and a class for every word."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

from training.fit.scenes import Scene, SceneMaker
from wordclock.asr.base import Encoded, LanguageId, Recognizer, Request
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats
from wordclock.options import Options
from wordclock.pipeline.base import Models
from wordclock.text.words import split_text, word_key
from wordclock.timing.script.scoring import untimed, word_scores
from wordclock.transcript import Word
from wordclock.vad.loudness import Loudness
from wordclock.vad.speech_track import SpeechTrack, fill_in
from wordclock.verify.fit import ABSENT, RIGHT, WRONG

UNSURE = -1  # a word that is left out of training
COPIED = -2  # a word that is written more often than it is said; its class depends on where it is placed
UNFILTERED = Options(temperature=(0.0,), no_speech_threshold=None)


class Text(NamedTuple):
    kind: str
    passage: Passage
    classes: Sequence[int]


class WrittenScenes(NamedTuple):
    """A batch, with all that is known of it before the aligner has run."""

    scenes: list[Scene]
    speech: list[Floats]  # the VAD's probabilities
    languages: list[LanguageId]
    texts: list[Text]


def encoded(recognizer: Recognizer, sounds: Sequence[Floats], dithered: Sequence[int] = ()) -> Encoded:
    return recognizer.encode([Loudness.of(samples).audible(samples) for samples in sounds], dithered)


def written(models: Models, maker: SceneMaker, batch: Encoded, scenes: list[Scene]) -> WrittenScenes:
    recognizer, tracks = models.recognizer, [SpeechTrack(s.samples, Loudness.of(s.samples)) for s in scenes]
    fill_in(models.vad, [(track, [track.whole]) for track in tracks])
    ids = recognizer.identify_languages(batch, 0)
    likeliest = [recognizer.languages[found.probabilities.argmax()] for found in ids]
    texts = [
        *_decoded(recognizer, maker, batch, scenes, likeliest),
        *_given(recognizer, maker, batch, scenes),
    ]
    return WrittenScenes(scenes, [track.probability for track in tracks], ids, texts)


def _decoded(
    recognizer: Recognizer, maker: SceneMaker, batch: Encoded, scenes: list[Scene], likeliest: list[str]
) -> Iterator[Text]:
    """Yield the recogniser's own text: in the true language, in the one that it would choose, and in any."""
    wanted = []
    for slot, scene in enumerate(scenes):
        codes = {likeliest[slot], *([scene.language] if recognizer.has_other_texts else [])}
        if scene.kind == "speech" and recognizer.has_other_texts and maker.random.random() < 0.15:
            codes.add(maker.pick([group for group in maker.groups if group != "song"]))
        if scene.kind != "chant":  # its count and spelling cannot be judged so
            wanted += [(slot, code) for code in sorted(codes)]
    requests = [Request(slot, code, UNFILTERED, []) for slot, code in wanted]
    for (slot, code), found in zip(wanted, recognizer.transcribe(batch, requests), strict=True):
        if found.lines:
            passage = Passage(slot, code, UNFILTERED, found.lines)
            yield Text("own", passage, _classes_by_spelling(passage.words, scenes[slot].text))


def _classes_by_spelling(words: list[Word], truth: str) -> list[int]:
    """Class words by the share of their letters, transliterated, that the true text has at their place."""
    spellings, true = [word_key(anyascii(word["word"])) for word in words], word_key(anyascii(truth))
    edges = list(accumulate(map(len, spellings), initial=0))
    matches = np.zeros(edges[-1])
    # Of the text's beginnings, the one that is most like the truth. What follows it was made up.
    end = min(edges, key=lambda edge: Levenshtein.distance("".join(spellings)[:edge], true))
    for block in Levenshtein.opcodes("".join(spellings)[:end], true).as_matching_blocks():
        matches[block.a : block.a + block.size] = 1
    shares = [matches[first:stop].sum() / max(stop - first, 1) for first, stop in pairwise(edges)]
    classes = [RIGHT if share >= 0.7 else WRONG if share <= 0.4 else UNSURE for share in shares]
    is_good = matches.sum() >= 0.8 * len(true)
    for place, spelling in enumerate(spellings):
        if is_good and edges[place] >= end:
            classes[place] = ABSENT
        elif not spelling.isalpha():  # a number, which the true text spells out
            classes[place] = RIGHT if matches.sum() > 0.8 * len(matches) else UNSURE
    return classes


def _given(recognizer: Recognizer, maker: SceneMaker, batch: Encoded, scenes: list[Scene]) -> list[Text]:
    """Return texts that are put to the recogniser, with its probabilities."""
    texts = []
    for slot, scene in enumerate(scenes):
        # Users also name the wrong language, or one that is only near their own.
        language = maker.pick(recognizer.languages) if maker.random.random() < 0.15 else scene.language
        for kind, classed in _variants(maker, scene):
            line = Line.of(
                [untimed(word) for word, _ in classed], 0.0, batch.seconds[slot], recognizer.tokenize
            )
            if classed and len(line.tokens) < 400:
                texts.append(
                    Text(kind, Passage(slot, language, UNFILTERED, [line]), [own for _, own in classed])
                )
    for text, scores in zip(texts, word_scores(recognizer, batch, [t.passage for t in texts]), strict=True):
        for word, score in zip(text.passage.words, scores, strict=True):
            word["probability"] = score.probability
    return texts


def _variants(maker: SceneMaker, scene: Scene) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    def classed(text: str, kind: int) -> list[tuple[str, int]]:
        return [(word, kind) for word in split_text(f" {text}" if text else "", scene.language, UNFILTERED)]

    random, right, other = maker.random, classed(scene.text, RIGHT), maker.other_text(scene)
    if not right:
        yield "unsaid", classed(other, ABSENT)[random.integers(3) :][: random.choice([1, 2, 2, 3, 5, 9, 20])]
    elif scene.unsaid:
        yield "unsaid", right + classed(scene.unsaid, ABSENT)
    else:
        yield "right", right
        if scene.kind == "chant" or random.random() < 0.2:
            yield "doubled", _doubled(right, random)
        if scene.kind == "chant":
            return
        if random.random() < 0.4:
            yield "wrong", classed(other, WRONG)[: max(round(len(right) * random.uniform(0.5, 1.1)), 1)]
        elif random.random() < 0.6:
            place, count = random.integers(len(right) + 1), random.choice([1, 2, 4, 8])
            yield "unsaid", right[:place] + classed(other, ABSENT)[:count] + right[place:]
        else:
            swaps = zip(right, classed(other * 9, WRONG), strict=False)
            yield (
                "edited",
                [swap if random.random() < 0.15 and swap[0] != own[0] else own for own, swap in swaps],
            )


def _doubled(right: list[tuple[str, int]], random: np.random.Generator) -> list[tuple[str, int]]:
    """Write a stretch of the text twice."""
    count = min(random.choice([1, 2, 4, 8, 16]), len(right))
    first = random.integers(len(right) - count + 1)
    twice = [(word, COPIED) for word, _ in right[first : first + count] * 2]
    return right[:first] + twice + right[first + count :]
