"""Sampling, retries and loops."""

import numpy as np
import pytest
from speech import say

from wordclock.asr.base import Request
from wordclock.asr.whisper.decoding import Decoded, decode, decode_once, settled
from wordclock.asr.whisper.logit_filters import FilterSettings, LogitFilters
from wordclock.asr.whisper.loops import loop_start
from wordclock.errors import UsageError
from wordclock.options import Options

TEXTS = ["Please open the window and close the door.", "Thank you very much for the coffee."]


@pytest.fixture(scope="module")
def batch(tiny):
    return tiny.whisper.encode([say(text, "en-gb", 150) for text in TEXTS])


def test_samples_depend_on_the_seed_and_not_on_the_batch(tiny, batch):
    def sample(slots, seed):
        options = Options(temperature=1.5, best_of=2, sample_len=12, seed=seed)
        return decode_once(tiny.whisper, batch, [Request(slot, "en", options, []) for slot in slots])[
            -1
        ].tokens

    assert sample([0, 1], 0) == sample([1], 0) != sample([1], 1)


def test_temperatures_that_are_tried_at_once_give_the_tries_of_one_after_another(tiny, batch, monkeypatch):
    options = Options(temperature=(0.0, 0.8, 1.2, 1.6), logprob_threshold=0.0, best_of=2, sample_len=10)
    requests = [Request(0, "en", options, []), Request(1, "en", Options(temperature=(1.5, 1.0), seed=3), [])]

    def tries():
        return [
            [(one.temperature, one.tokens) for one in own] for own in decode(tiny.whisper, batch, requests)
        ]

    in_turn = tries()
    monkeypatch.setattr(tiny.whisper.backend, "pass_size", 128)
    monkeypatch.setattr(tiny.whisper.engine, "batch_size", 128)
    assert tries() == in_turn and len(in_turn[0]) > 2


def test_windows_with_other_prompts_and_options_share_a_call(tiny, batch):
    prompt = tiny.whisper.tokenizer.encode(" Some words that came before.")
    requests = [
        Request(0, "en", Options(), prompt),
        Request(1, "en", Options(), []),
        Request(1, "en", Options(beam_size=2), prompt),
    ]
    alone = [decode(tiny.whisper, batch, [request])[0][0].text for request in requests]
    assert [one.text for one, *_ in decode(tiny.whisper, batch, requests)] == alone
    assert alone[0].strip() == TEXTS[0]


def test_a_full_prompt_gives_way_to_a_long_prefix(tiny, batch):
    whisper, options = tiny.whisper, Options(without_timestamps=True, sample_len=4)
    full = whisper.tokenizer.encode(" the cat" * 200)[: whisper.prompt_room]
    (found,) = decode_once(whisper, batch, [Request(0, "en", options, full, prefix=full)])
    assert len(found.tokens) == 4 or found.ended


def test_a_loop_is_stopped_early_and_leaves_its_neighbour_alone(tiny, batch):
    tokenizer = tiny.whisper.tokenizer
    (word,) = tokenizer.encode(" no")
    only_one_word = tuple(token for token in range(tokenizer.eot) if token != word)
    stuck = Options(without_timestamps=True, suppress_tokens=only_one_word)
    requests = [Request(0, "en", stuck, [], prefix=[word] * 60), Request(1, "en", Options(), [])]
    looping, other = decode_once(tiny.whisper, batch, requests)
    assert looping.looped and not looping.ended and looping.text == " no" * 4
    assert other.text.strip() == TEXTS[1]


@pytest.mark.parametrize(("due", "may_end"), [(0, True), (9.9, True), (10.1, False)])
def test_an_opened_segment_must_be_written_only_if_it_is_due(tiny, due, may_end):
    tokenizer = tiny.whisper.tokenizer
    history = np.array([[tokenizer.timestamp(0), 100, tokenizer.timestamp(10), tokenizer.timestamp(10), 0]])
    logits = np.zeros((1, tiny.dims.n_vocab), np.float32)
    filters = LogitFilters(tiny.whisper, FilterSettings((), True, True, None))
    filters.apply(logits, history, np.array([4]), np.array([[tokenizer.timestamp(due)]]))
    assert np.isfinite(logits[0, tokenizer.eot]) == may_end


def test_a_window_is_retried_only_while_it_fails(tiny, batch):
    strict, usual = Options(logprob_threshold=0.0, temperature=(0.0, 0.2, 0.4)), Options()
    results = decode(tiny.whisper, batch, [Request(0, "en", strict, []), Request(1, "en", usual, [])])
    assert [tries[0].text.strip() for tries in results] == TEXTS
    assert len(results[1]) == 1


@pytest.mark.parametrize(
    ("text", "start"),
    [([1, 2, 3] + [7, 8] * 30, 11), ([5] * 48, 4), (list(range(12)) * 5, None), (list(range(100)), None)],
)
def test_a_loop_is_cut_after_four_copies(text, start):
    assert loop_start(np.array(text)) == start


def attempt(text, logprob=-0.2, ratio=1.5, looped=False):
    return Decoded([], [], text, 0.0, logprob, ratio, not looped, looped)


def test_which_try_is_kept():
    request = Request(0, "en", Options(temperature=(0.0, 0.5, 1.0)), [])
    good, loop, unsure = attempt("a"), attempt("b", looped=True), attempt("c", logprob=-1.4)
    chorus = attempt("la la la", ratio=3)
    assert settled([good], request) is good
    assert settled([loop], request) is settled([unsure], request) is settled([chorus], request) is None
    assert settled([loop, good], request) is good
    assert settled([chorus, attempt("la la la", ratio=3)], request) is chorus
    assert settled([loop, unsure, attempt("d", logprob=-3)], request) is unsure


def test_temperatures():
    assert Options().temperatures == (0, 0.2, 0.4, 0.6, 0.8, 1)
    assert Options(temperature=0.5, temperature_increment_on_fallback=None).temperatures == (0.5,)
    assert Options(temperature=(0.1, 0.7)).temperatures == (0.1, 0.7)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": -1},
        {"patience": 2},
        {"medfilt_width": 4},
        {"clip_timestamps": "5,2"},
        {"clip_timestamps": "soon"},
        {"chunk_length_s": 31},
        {"chunk_length_s": 10, "stride_length_s": (6, 4)},
        {"alignment_heads": "3"},
        {"alignment_heads": "40:1"},
        {"suppress_tokens": "99999"},
        {"language": "klingon"},
    ],
    ids=str,
)
def test_bad_options_are_named(tiny, options):
    with pytest.raises(UsageError, match=list(options)[-1]):
        tiny.transcribe(say(TEXTS[0]), **options)
