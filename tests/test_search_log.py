from math import inf

import numpy as np
import pytest

from wordclock.asr.whisper.search_log import best_texts, empty_log, traced


@pytest.mark.parametrize("seed", range(5))
def test_a_text_is_traced_through_the_beams_that_it_came_from(seed):
    rng, log, texts = np.random.default_rng(seed), empty_log(1, 4, 12), [[[]] * 4]
    for step in range(10):
        parents, tokens = rng.integers(4, size=4), rng.integers(1000, size=4)
        log.parents[0, :, step], log.tokens[0, :, step], log.logprobs[0, :, step] = parents, tokens, -tokens
        texts.append([[*texts[-1][parent], token] for parent, token in zip(parents, tokens, strict=True)])
    lengths, rows = np.divmod(np.arange(44), 4)
    for length, row, tokens, logprobs in zip(
        lengths, rows, *traced(log.of([0] * 44), rows, lengths), strict=True
    ):
        assert tokens[:length] == [-each for each in logprobs[:length]] == texts[length][row]


@pytest.mark.parametrize(
    ("wanted", "alpha", "tokens"), [(1, None, [0]), (2, None, [2] * 4), (4, None, [1] * 8), (4, 0.0, [0])]
)
def test_the_best_text_is_among_the_first_to_end_or_else_is_cut_short(wanted, alpha, tokens):
    log = empty_log(2, 3, 10)
    log.tokens[:] = np.arange(3)[:, None]
    log.endings[0, [0, 1, 2, 1], [1, 4, 4, 8]] = -1, -8, -2, -3
    ended, cut = best_texts(log, np.array([[-inf] * 3, [-5, -2, -inf]]), 9, wanted, alpha)
    assert ended.ended and ended.tokens == tokens
    assert (cut.tokens, cut.total, cut.ended) == ([1] * 9, -2.0, False)


def test_a_text_may_end_before_its_first_token():
    (log := empty_log(1, 1, 4)).endings[0, 0, 0] = -0.5
    (found,) = best_texts(log, np.array([[-inf]]), 1, 1, None)
    assert (found.tokens, found.total, found.ended) == ([], -0.5, True)
