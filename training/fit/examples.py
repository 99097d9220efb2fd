"""The texts of scenes, run through the aligner: what the fit score sees of each word, and its class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from training.fit.scenes import Scene, SceneMaker
from training.fit.texts import COPIED, UNSURE, Text, WrittenScenes, encoded, written
from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage, word_times
from wordclock.backends.base import Floats, Ints
from wordclock.pipeline.base import Models
from wordclock.timing.aligners import force_align
from wordclock.timing.forced.g2p import has_phones
from wordclock.transcript import Word
from wordclock.verify.fit import ABSENT, RIGHT, WRONG, Setting, measures

FRESH_SCENES = 40  # in a round; with those that are cut from them, it has about 64


class Example(NamedTuple):
    scene: str  # its kind
    text: str  # how it was made
    language: str
    measured: Floats
    classes: Ints
    setting: Setting


def write_round(models: Models, maker: SceneMaker, batch_size: int) -> Iterator[WrittenScenes]:
    """Make some scenes, and scraps, cut-offs and chants of their words. Yield the texts of each batch."""
    recognizer, random = models.recognizer, maker.random
    shares = {maker.scrap: 0.4, maker.cut_off: 0.6, maker.chant: 0.15}
    waiting = [maker.no_speech() if random.random() < 0.4 else maker.speech() for _ in range(FRESH_SCENES)]
    while waiting:
        scenes, waiting = waiting[:batch_size], waiting[batch_size:]
        with recognizer.backend.working():
            batch = encoded(recognizer, [scene.samples for scene in scenes])
            found = written(models, maker, batch, scenes)
            right = [text.passage for text in found.texts if text.kind == "right"]
            right = [each for each in right if scenes[each.slot].kind == "speech" and each.words[2:]]
            for passage in force_align(recognizer, batch, right):
                makers = [make for make, share in shares.items() if random.random() < share]
                waiting += [make(scenes[passage.slot], passage.words) for make in makers]
        yield found


def examples(recognizer: Recognizer, found: WrittenScenes) -> list[Example]:
    with recognizer.backend.working():
        batch = encoded(recognizer, [scene.samples for scene in found.scenes])
        timed = force_align(recognizer, batch, [text.passage for text in found.texts])
    texts = [text._replace(passage=passage) for text, passage in zip(found.texts, timed, strict=True)]
    right = {text.passage.slot: text.passage for text in texts if text.kind == "right"}
    return [_example(batch, found, text, right.get(text.passage.slot)) for text in texts]


def _example(batch: Encoded, found: WrittenScenes, text: Text, right: Passage | None) -> Example:
    passage, slot = text.passage, text.passage.slot
    scene, language_id = found.scenes[slot], found.languages[slot]
    setting = Setting(
        passage.language == "en",
        has_phones(passage.language),
        text.kind != "own",
        False,
        language_id.no_speech_prob,
        float(language_id.probabilities.max()),
    )
    classes = np.array(text.classes)
    if text.kind == "own" and passage.language != scene.language:  # it may sound right, and be nonsense
        classes[classes == RIGHT] = UNSURE
    for place in np.flatnonzero(classes == COPIED):
        classes[place] = _class_of_copy(passage.words[place], right.words)
    classes[[_is_outside(word, scene) for word in passage.words] & (classes != RIGHT)] = ABSENT
    measured = measures([passage], [batch.seconds[slot]], [found.speech[slot]])
    return Example(scene.kind, text.kind, scene.language, measured, classes, setting)


def _class_of_copy(word: Word, said: list[Word]) -> int:
    """A copy is right where it covers the word as it was said, and absent where it is crammed in."""
    starts, ends = word_times([each for each in said if each["word"] == word["word"]])
    if (np.minimum(ends, word["end"]) - np.maximum(starts, word["start"]) > 0.6 * (ends - starts)).any():
        return RIGHT
    return ABSENT if word["end"] - word["start"] < 0.6 * (ends - starts).mean() else WRONG


def _is_outside(word: Word, scene: Scene) -> bool:
    return not any(start < (word["start"] + word["end"]) / 2 < end for start, end in scene.spans)
