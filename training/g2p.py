"""Trains the G2P network on the CMU Pronouncing Dictionary, as PocketSphinx ships it."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch
from pocketsphinx import get_model_path
from torch.nn.utils.rnn import pad_sequence

from training.ipa import ARPABET
from wordclock.backends.base import Weights
from wordclock.timing.forced.phones import (
    LETTER_REACH,
    LETTERS,
    PHONES,
    PHONES_PER_LETTER,
    letter_contexts,
    phone_logits,
)

WIDTHS = (160, 128)
BATCH = 192


def fit_g2p(spoken: Counter[str], steps: int) -> Weights:
    """Train the G2P network. Half of the examples favour the most `spoken` words, which are irregular."""
    entries = _dictionary()
    contexts = [torch.from_numpy(letter_contexts(word)) for word in entries]
    phones = [torch.tensor([ARPABET.index(name) for name in names]) for names in entries.values()]
    common = torch.tensor([spoken[word] ** 0.6 for word in entries])
    draws = torch.multinomial(common / common.sum() + 1 / len(entries), steps * BATCH, replacement=True)
    weights = {
        "g2p.letters": torch.randn((2 * LETTER_REACH + 1) * len(LETTERS), WIDTHS[0]) * 0.05,
        "g2p.hidden": torch.randn(*WIDTHS) * WIDTHS[0] ** -0.5,
        "g2p.phones": torch.randn(WIDTHS[1], PHONES_PER_LETTER * len(PHONES)) * WIDTHS[1] ** -0.5,
    }
    # A head start for the letter itself ties each phone to its own letter instead of a neighbour.
    weights["g2p.letters"][LETTER_REACH * len(LETTERS) : (LETTER_REACH + 1) * len(LETTERS)] *= 20
    optimizer = torch.optim.AdamW([values.requires_grad_() for values in weights.values()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps, pct_start=0.1)
    for chosen in draws.view(steps, BATCH).tolist():
        logits = phone_logits(weights, torch, pad_sequence([contexts[index] for index in chosen], True))
        loss = torch.nn.functional.ctc_loss(
            logits.log_softmax(-1).transpose(0, 1),
            torch.cat([phones[index] for index in chosen]),
            [len(contexts[index]) * PHONES_PER_LETTER for index in chosen],
            [len(phones[index]) for index in chosen],
            zero_infinity=True,
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"G2P: loss {loss.item():.3f}")
    return {name: values.detach().numpy().astype(np.float16) for name, values in weights.items()}


def _dictionary() -> dict[str, list[str]]:
    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text().splitlines()
    return {
        word: names
        for word, *names in map(str.split, lines)
        if set(word) <= set(LETTERS) and len(word) <= 14  # longer ones would mostly add padding
    }
