"""Fitting the score's network to examples, and measuring it on others."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.nn import functional

from training.fit.examples import Example
from training.fit.texts import UNSURE
from wordclock.backends.base import Floats, Ints, Weights
from wordclock.verify.fit import ABSENT, COLUMN, PHONETIC, RIGHT, class_logits, features

HIDDEN = 32
EDITED_COPIES = 3  # a lone wrong word among right ones is otherwise so rare that its neighbours outvote it
# The acoustic model was trained on most of the Common Voice clips. On its held-out speakers, a word's phone
# fit and worst phone fit are lower by this much.
UNSEEN_VOICE = np.array([0.3, 0.55], np.float32)


def variations(examples: Sequence[Example], random: np.random.Generator) -> Iterator[tuple[Floats, Ints]]:
    """Yield each example as other recognisers and settings would have it, so that no feature is relied on."""
    sure = np.concatenate(
        [e.measured[e.classes == RIGHT, COLUMN["log_probability"]] for e in examples if e.text == "own"]
    )
    for example in examples:
        measured, setting, classes = example.measured.copy(), example.setting, example.classes
        if example.scene in ("scrap", "chant"):  # they are cut by the aligner's times, which can miss a word
            classes = np.where((classes == RIGHT) & (measured[:, COLUMN["vad"]] < 0.6), UNSURE, classes)
        if (
            example.text in ("right", "unsaid") and random.random() < 0.5
        ):  # as if a large model wrote it, fluently
            fluent = random.choice(sure, len(measured)) - random.exponential(0.3, len(measured)) * (
                classes == ABSENT
            )
            measured[:, COLUMN["log_probability"]], setting = fluent, setting._replace(is_given=False)
        if random.random() < 0.5:
            measured[random.random(len(measured)) < random.choice([1, 1, 0.7]), COLUMN["vad"]] = np.nan
        if random.random() < 0.4:  # turbo's no-speech probability is always near 0, and some models have none
            setting = setting._replace(no_speech_prob=0.0)
        if random.random() < (0.6 if setting.is_given else 0.1):
            setting = setting._replace(no_speech_prob=0.0, language_prob=1.0)
        if example.text == "wrong" and random.random() < 0.5 or random.random() < 0.05:
            setting = setting._replace(is_translated=True, is_given=False)
        if setting.has_phones and not setting.is_english:
            measured[np.ix_(classes == RIGHT, PHONETIC)] -= random.uniform(0, 2) * UNSEEN_VOICE
        measured[:, COLUMN["anchor"]] *= random.uniform(0.7, 1.2)
        yield features(measured, [setting], [len(measured)])[classes != UNSURE], classes[classes != UNSURE]


def fit_network(examples: Sequence[Example], seed: int, steps: int = 16_000) -> Weights:
    random = np.random.default_rng(seed)
    examples = [each for each in examples for _ in range(EDITED_COPIES if each.text == "edited" else 1)]
    windows = [pair for _ in range(4) for pair in variations(examples, random) if len(pair[1])]
    x, y = (np.concatenate(part) for part in zip(*windows, strict=True))
    # The hard decisions are about short texts, which would otherwise be few among the words.
    weights = np.concatenate([np.full(len(own), min(len(own), 20) ** -0.7) for _, own in windows])
    order = random.choice(len(x), (steps, 512), p=weights / weights.sum())
    torch.manual_seed(seed)
    fixed = {"fit.mean": torch.tensor(x.mean(axis=0)), "fit.spread": torch.tensor(x.std(axis=0) + 0.05)}
    shapes = {
        "hidden.weight": (x.shape[1], HIDDEN),
        "hidden.bias": (HIDDEN,),
        "output.weight": (HIDDEN, 3),
        "output.bias": (3,),
    }
    learned = {f"fit.{name}": (0.1 * torch.randn(shape)).requires_grad_() for name, shape in shapes.items()}
    optimiser = torch.optim.AdamW(learned.values(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for rows in order:
        loss = functional.cross_entropy(
            class_logits(fixed | learned, torch, torch.tensor(x[rows])), torch.tensor(y[rows])
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return {name: values.detach().numpy() for name, values in (fixed | learned).items()}


def predictions(weights: Weights, examples: Sequence[Example]) -> tuple[Floats, Ints]:
    x = np.concatenate(
        [features(example.measured, [example.setting], [len(example.measured)]) for example in examples]
    )
    y, odds = np.concatenate([example.classes for example in examples]), np.exp(class_logits(weights, np, x))
    return (odds / odds.sum(axis=1, keepdims=True))[y != UNSURE], y[y != UNSURE]


def area_under_curve(scores: Floats, is_positive: Floats) -> float:
    """Return how often a positive word outscores a negative one."""
    negatives = np.sort(scores[~is_positive])
    return float(np.searchsorted(negatives, scores[is_positive]).mean() / len(negatives))


def calibration_error(scores: Floats, is_positive: Floats) -> float:
    """Return the mean distance between a score and the share of right words among those with that score."""
    tenths = np.minimum(scores * 10, 9).astype(int)
    return float(np.abs(np.bincount(tenths, scores - is_positive)).sum() / len(scores))


def print_figures(weights: Weights, examples: Sequence[Example]) -> None:
    print("| Words | Count | AUC, right | AUC, absent | Calibration error |\n| --- | --- | --- | --- | --- |")
    for is_own in True, False:
        for is_english in True, False:
            chosen = [e for e in examples if (e.text == "own", e.language == "en") == (is_own, is_english)]
            found, y = predictions(weights, chosen)
            areas = (f"{area_under_curve(found[:, kind], y == kind):.3f}" for kind in (RIGHT, ABSENT))
            name = f"{'Recognised' if is_own else 'Given'}, {'English' if is_english else 'other languages'}"
            print(
                "|",
                " | ".join(
                    [name, f"{len(y):,}", *areas, f"{calibration_error(found[:, RIGHT], y == RIGHT):.3f}"]
                ),
                "|",
            )
