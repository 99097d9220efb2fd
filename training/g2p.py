"""Trains the G2P network on the dictionaries, and lists the common words that it still misreads."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wordclock.backends.base import Weights, rectangle
from wordclock.timing.forced.g2p_network import CONTEXT_LETTERS, LETTER_REACH, PHONES_PER_LETTER, phone_logits
from wordclock.timing.forced.phones import PAUSE, PHONES

LETTER, FIRST, HIDDEN = 48, 256, 128  # widths
BATCH = 4096
LONGEST = 16  # letters; longer words would mostly add padding
STRAY_COST = 0.05
EMPHASIS = {
    "en": 14,
    "fr": 3,
    "de": 2,
    "ru": 2,
    "da": 2,
}  # in examples, for spellings that take more learning
LISTED, LISTED_IN_ENGLISH = 1000, 15_000  # so many of the commonest words are always read right


def fit_g2p(dictionaries: Mapping[str, Mapping[str, str]], steps: int) -> Weights:
    """Each dictionary has the commonest word first. The Japanese one is stored as it is."""
    learned = {language: own for language, own in dictionaries.items() if language != "ja"}
    alphabets = {language: " " + "".join(sorted(set("".join(own)))) for language, own in learned.items()}
    offsets = dict(zip(alphabets, np.cumsum([0, *map(len, alphabets.values())]).tolist(), strict=False))
    letters = {
        language: _letters(learned[language], own, offsets[language]) for language, own in alphabets.items()
    }
    weights = _fit(learned, torch.cat(list(letters.values())), sum(map(len, alphabets.values())), steps)
    stored = {name: weights[name] for name in ("first", "hidden", "phones")}
    texts = {"ja.lexicon": _lines(dictionaries["ja"])}
    for language, own in learned.items():
        stored[f"{language}.letters"] = weights["letters"][offsets[language] :][: len(alphabets[language])]
        count = LISTED_IN_ENGLISH if language == "en" else LISTED
        readings = _logits(weights, letters[language][:count]).argmax(-1).tolist()
        misread = {w: own[w] for w, slots in zip(own, readings, strict=False) if _reading(w, slots) != own[w]}
        print(f"G2P misreads {len(misread) / len(readings):.0%} of the commonest words in {language}")
        texts |= {f"{language}.alphabet": alphabets[language], f"{language}.lexicon": _lines(misread)}
    arrays = {name: values.cpu().numpy().astype(np.float16) for name, values in stored.items()}
    return arrays | {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items() if text}


def _lines(entries: Mapping[str, str]) -> str:
    return "\n".join(f"{word} {reading}" for word, reading in entries.items())


def _letters(words: Mapping[str, str], alphabet: str, offset: int) -> Tensor:
    """Return the rows of each word's letters, between spaces: (words, LONGEST + 2 * LETTER_REACH)."""
    codes = rectangle([[alphabet.index(letter) for letter in word] for word in words])
    padding = (0, 0), (LETTER_REACH, LONGEST + LETTER_REACH - codes.shape[1])
    return torch.as_tensor(np.pad(codes, padding) + offset)


def _logits(weights: Mapping[str, Tensor], letters: Tensor) -> Tensor:
    contexts = functional.embedding(letters, weights["letters"]).unfold(1, CONTEXT_LETTERS, 1).mT.flatten(2)
    return phone_logits(weights, torch, contexts @ weights["first"].flatten(0, 1))


def _reading(word: str, slots: list[int]) -> str:
    phones = groupby(slots[: len(word) * PHONES_PER_LETTER])
    return " ".join(PHONES[phone] for phone, _ in phones if phone != PAUSE)


def _fit(
    dictionaries: Mapping[str, Mapping[str, str]], letters: Tensor, rows: int, steps: int
) -> dict[str, Tensor]:
    entries = [entry for own in dictionaries.values() for entry in own.items()]
    phones = torch.as_tensor(rectangle([list(map(PHONES.index, names.split())) for _, names in entries]))
    lengths = torch.tensor([(len(word) * PHONES_PER_LETTER, len(names.split())) for word, names in entries])
    odds = [(torch.arange(len(own)) + 300.0) ** -0.5 for own in dictionaries.values()]
    odds = [own / own.sum() * EMPHASIS.get(name, 1) for name, own in zip(dictionaries, odds, strict=True)]
    weights = {
        "letters": torch.randn(rows, LETTER) * 0.5,
        "first": torch.randn(CONTEXT_LETTERS, LETTER, FIRST) * 0.01,
        "hidden": torch.randn(FIRST, HIDDEN) * FIRST**-0.5,
        "phones": torch.randn(HIDDEN, PHONES_PER_LETTER * len(PHONES)) * HIDDEN**-0.5,
    }
    # A head start for the letter itself ties each phone to its own letter instead of a neighbour.
    weights["first"][LETTER_REACH] *= 25
    optimizer = torch.optim.AdamW([values.requires_grad_() for values in weights.values()], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps, pct_start=0.1)
    for chosen in torch.multinomial(torch.cat(odds), steps * BATCH, replacement=True).view(steps, BATCH):
        scores = _logits(weights, letters[chosen]).log_softmax(-1)
        loss = functional.ctc_loss(
            scores.transpose(0, 1), phones[chosen], *lengths[chosen].T, zero_infinity=True
        )
        optimizer.zero_grad()
        (loss + STRAY_COST * _strays(scores, phones[chosen], lengths[chosen])).backward()
        optimizer.step()
        schedule.step()
    return {name: values.detach() for name, values in weights.items()}


def _strays(scores: Tensor, phones: Tensor, lengths: Tensor) -> Tensor:
    """Return the probability of phones far from where an even spread would put them.

    CTC alone is as content with every phone a letter early, and the anchors go by the letters.
    """
    slots = torch.arange(scores.shape[1])
    even = ((slots + 0.5) / lengths[:, :1] * lengths[:, 1:]).long().clamp(max=phones.shape[1] - 1)
    own = scores.gather(2, phones.gather(1, even)[..., None])[..., 0].exp() + scores[..., PAUSE].exp()
    return ((1 - own) * (slots < lengths[:, :1])).sum() / lengths[:, 1].sum()
