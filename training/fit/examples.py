"""Texts for each scene, run through the recogniser and the aligner, with a class for every word."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

from training.fit.scenes import Scene, SceneMaker
from wordclock.asr.base import Encoded, Request
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats, Ints
from wordclock.options import Options
from wordclock.pipeline.base import Models
from wordclock.text.repeats import letters
from wordclock.text.words import split_text
from wordclock.timing.aligners import time_words
from wordclock.timing.script.scoring import untimed, word_scores
from wordclock.transcript import Word
from wordclock.vad.loudness import Loudness
from wordclock.vad.speech_track import SpeechTrack, fill_in
from wordclock.verify.fit import ABSENT, RIGHT, WRONG, Setting, measures

UNSURE = -1  # a word that is left out of training
UNFILTERED = Options(temperature=(0.0,), no_speech_threshold=None)


class Example(NamedTuple):
    scene: str  # its kind
    text: str  # how it was made
    language: str
    measured: Floats
    classes: Ints
    setting: Setting


class Text(NamedTuple):
    kind: str
    passage: Passage
    classes: Sequence[int]


def examples(models: Models, maker: SceneMaker, count: int, batch_size: int) -> Iterator[Example]:
    """Yield the examples of about so many scenes."""
    derived: list[Scene] = []
    shares = {maker.scrap: 0.4, maker.cut_off: 0.6, maker.chant: 0.15}
    for _ in range(count // batch_size):
        fresh = (
            maker.no_speech() if maker.random.random() < 0.4 else maker.speech() for _ in range(batch_size)
        )
        scenes, derived = [*derived, *fresh][:batch_size], []
        with models.recognizer.backend.working():
            found = list(_examples_of(models, maker, scenes))
        for scene, words, example in found:
            if example.text == "right" and scene.kind == "speech" and len(words) > 2:
                derived += [
                    make(scene, words) for make, share in shares.items() if maker.random.random() < share
                ]
            yield example


def _examples_of(
    models: Models, maker: SceneMaker, scenes: list[Scene]
) -> Iterator[tuple[Scene, list[Word], Example]]:
    recognizer, tracks = models.recognizer, [SpeechTrack(s.samples, Loudness.of(s.samples)) for s in scenes]
    fill_in(models.vad, [(track, [track.whole]) for track in tracks])
    batch = recognizer.encode([track.loudness.audible(track.samples) for track in tracks])
    ids = recognizer.identify_languages(batch, 0)
    likeliest = [recognizer.languages[found.probabilities.argmax()] for found in ids]
    texts = [*_decoded(models, batch, scenes, likeliest), *_given(models, maker, batch, scenes)]
    for text, passage in zip(texts, time_words(recognizer, batch, [t.passage for t in texts]), strict=True):
        scene, found = scenes[passage.slot], ids[passage.slot]
        setting = Setting(
            passage.language == "en",
            text.kind != "own",
            False,
            found.no_speech_prob,
            float(found.probabilities.max()),
        )
        measured = measures(passage, batch.seconds[passage.slot], tracks[passage.slot].probability)
        classes = np.where(
            [_is_outside(word, scene) for word in passage.words] & (np.array(text.classes) != RIGHT),
            ABSENT,
            text.classes,
        )
        yield scene, passage.words, Example(scene.kind, text.kind, scene.language, measured, classes, setting)


def _is_outside(word: Word, scene: Scene) -> bool:
    return not any(start < (word["start"] + word["end"]) / 2 < end for start, end in scene.spans)


def _decoded(models: Models, batch: Encoded, scenes: list[Scene], likeliest: list[str]) -> Iterator[Text]:
    """Yield the recogniser's own text, in the true language and in the one that it would choose."""
    wanted = [
        (slot, code)
        for slot, scene in enumerate(scenes)
        for code in sorted({scene.language, likeliest[slot]})
    ]
    requests = [Request(slot, code, UNFILTERED, []) for slot, code in wanted]
    for (slot, code), found in zip(wanted, models.recognizer.transcribe(batch, requests), strict=True):
        if found.lines and scenes[slot].kind != "chant":  # its count and spelling cannot be judged so
            passage = Passage(slot, code, UNFILTERED, found.lines)
            yield Text("own", passage, _classes_by_spelling(passage.words, scenes[slot].text))


def _classes_by_spelling(words: list[Word], truth: str) -> list[int]:
    """Class words by the share of their letters, transliterated, that the true text has at their place."""
    spellings, true = [letters(anyascii(word["word"])) for word in words], letters(anyascii(truth))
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


def _given(models: Models, maker: SceneMaker, batch: Encoded, scenes: list[Scene]) -> list[Text]:
    """Return texts that are put to the recogniser, with its probabilities."""
    recognizer, texts = models.recognizer, []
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
