from math import inf

import numpy as np
import pytest

from wordclock.asr.whisper.search_log import best_text, empty_log, traced


@pytest.mark.parametrize("seed", range(5))
def test_a_text_is_traced_through_the_beams_that_it_came_from(seed):
    rng, log, texts = np.random.default_rng(seed), empty_log(1, 4, 12).of(0), [[]] * 4
    for step in range(10):
        parents, tokens = rng.integers(4, size=4), rng.integers(1000, size=4)
        log.parents[:, step], log.tokens[:, step], log.logprobs[:, step] = parents, tokens, -tokens
        texts = [[*texts[parent], token] for parent, token in zip(parents, tokens, strict=True)]
        for row, text in enumerate(texts):
            assert traced(log, row, step + 1) == (text, [-token for token in text])
    assert traced(log, 0, 0) == ([], [])


@pytest.mark.parametrize(
    ("wanted", "alpha", "tokens"), [(1, None, [0]), (2, None, [2] * 4), (4, None, [1] * 8), (4, 0.0, [0])]
)
def test_the_best_text_is_among_the_first_to_end(wanted, alpha, tokens):
    log = empty_log(1, 3, 10).of(0)
    log.tokens[:] = np.arange(3)[:, None]
    log.endings[0, 1], log.endings[1, 4], log.endings[2, 4], log.endings[1, 8] = -1, -8, -2, -3
    found = best_text(log, np.full(3, -inf), 10, wanted, alpha)
    assert found.ended and found.tokens == tokens


def test_without_an_ending_the_best_row_is_cut_short():
    log = empty_log(1, 3, 10).of(0)
    log.tokens[:] = np.arange(3)[:, None]
    found = best_text(log, np.array([-5.0, -2.0, -inf]), 6, 3, None)
    assert (found.tokens, found.total, found.ended) == ([1] * 6, -2.0, False)
