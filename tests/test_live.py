"""Live transcription in Python: the job, pass by pass, and `model.live`."""

import threading
from itertools import pairwise
from math import ceil, floor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import SENTENCES, passage
from speech import RATE, say, silence

import wordclock
from wordclock.backends.base import passes as passes_of
from wordclock.media import feed as feeds
from wordclock.media.feed import Feed
from wordclock.options import Options
from wordclock.pipeline.finality import candidates, final_count, new_words
from wordclock.pipeline.live_job import LiveJob
from wordclock.pipeline.live_results import LagReport
from wordclock.pipeline.transcription import TRANSCRIPTION
from wordclock.pipeline.window import WindowResult, empty_record
from wordclock.text.words import word_key
from wordclock.transcript import spoken_words
from wordclock.windows.merge import bare


def chunks(samples, seconds=0.25):
    return np.array_split(samples, range(round(seconds * RATE), len(samples), round(seconds * RATE)))


def passes(model, samples, stall=slice(0, 0)):
    """Return the updates of a machine that keeps up, but gets the chunks of `stall` all at once."""
    job, parts = LiveJob(model.scheduler, Feed(), Options()), chunks(samples)
    model.scheduler.add(job)
    parts[stall] = [np.concatenate(parts[stall])] if parts[stall] else []
    for chunk in [*parts, None]:
        job.feed.end() if chunk is None else job.feed.push(chunk)
        for _ in range(8):  # a pass and its retries
            model.scheduler.advance(seen=-1)
    assert job.done and not job.error
    return list(job.take_updates())


def final_words(events):
    return [word for event in events if event["type"] == "final" for word in event["words"]]


def text_of(words):
    return "".join(map(bare, words))


def word(text, start, end, probability=0.99):
    return {"word": text, "start": start, "end": end, "probability": probability}


def test_words_are_final_soon_and_have_the_times_that_a_file_gets(base):
    samples = passage()[: 12 * RATE]
    updates = passes(base, samples)
    words = [word for update in updates for word in update.final]
    expected = list(spoken_words(base.transcribe(samples)["segments"]))
    assert text_of(words) == text_of(expected) == word_key("".join(SENTENCES[:3]))
    errors = [
        abs(a[edge] - b[edge]) for a, b in zip(words, expected, strict=True) for edge in ("start", "end")
    ]
    assert np.mean(errors) < 0.015
    waits = [update.seconds - word["end"] for update in updates for word in update.final]
    assert np.median(waits) < 0.8 and max(waits) < 2
    assert next(update.seconds for update in updates if update.partial) < expected[2]["end"]


def test_a_change_of_language_is_followed(base):
    german = say("Guten Morgen, wir fahren heute mit dem Zug nach Berlin und bleiben dort eine Woche.", "de")
    updates = passes(base, np.concatenate([passage()[: 4 * RATE], silence(2), german, silence(1)]))
    languages = [update.origin["language"] for update in updates if update.final]
    assert (languages[0], languages[-1]) == ("en", "de")
    text = text_of(word for update in updates for word in update.final)
    assert text.startswith(word_key(SENTENCES[0])) and "nachberlinundbleiben" in text


def test_a_lone_word_is_kept_and_a_quiet_room_costs_no_encoding(tiny, monkeypatch):
    encoded, encode = [], tiny.recognizer.encode
    monkeypatch.setattr(tiny.recognizer, "encode", lambda *given: encoded.append(1) or encode(*given))
    room = np.random.default_rng(0).normal(0, 1e-3, 40 * RATE).astype(np.float32)
    assert not any(update.final or update.partial for update in passes(tiny, room))
    assert not encoded
    spoken = say("Hello.", "en-gb")
    room[20 * RATE :][: len(spoken)] += spoken
    [only] = [word for update in passes(tiny, room) for word in update.final]
    assert bare(only) == "hello" and only["start"] == pytest.approx(20, abs=0.1)


def test_a_source_that_is_far_ahead_waits_and_loses_nothing(base, monkeypatch):
    monkeypatch.setattr(feeds, "MOST_WAITING", 20 * RATE)
    samples = np.concatenate([passage(), silence(100), passage()])
    words = final_words(base.live(chunks(samples)))
    assert text_of(words) == 2 * word_key("".join(SENTENCES))
    assert all(a["start"] < a["end"] <= b["start"] for a, b in pairwise(words))
    half = len(words) // 2
    shifts = [b["start"] - a["start"] for a, b in zip(words[:half], words[half:], strict=True)]
    assert np.median(shifts) == pytest.approx(124, abs=0.005)


def test_a_stream_that_stalls_catches_up_in_one_batch_and_then_keeps_up(base, monkeypatch):
    sizes, encode = [], base.recognizer.encode
    monkeypatch.setattr(
        base.recognizer, "encode", lambda *given: sizes.append(len(given[0])) or encode(*given)
    )
    samples = np.tile(passage(), 4)
    updates = passes(base, samples, stall=slice(4 * 5, 4 * 93))
    assert text_of(word for update in updates for word in update.final) == 4 * word_key("".join(SENTENCES))
    assert max(sizes) >= 2 and sizes[-1] == 1
    assert updates[-1].seconds == len(samples) / RATE


def counted(clip):
    """Return a record with a numbered word in each half second of a window."""
    numbers = range(ceil(2 * clip.start - 0.2), floor(2 * clip.end - 0.4) + 1)
    words = [word(f" {number}x{number**3}", number / 2 + 0.1, number / 2 + 0.2) for number in numbers]
    segments = [
        {"start": own[0]["start"], "end": own[-1]["end"], "language": "en", "words": list(own)}
        for own in passes_of(words, 7)
    ]
    return WindowResult({**empty_record(), "segments": segments}, [])


@pytest.mark.parametrize("seed", range(8))
def test_every_word_is_final_once_however_the_sound_and_the_results_come(tiny, seed):
    rng, job = np.random.default_rng(seed), LiveJob(tiny.scheduler, Feed(), Options(language="en"))
    times = np.arange(300 * RATE + 77) / RATE
    # Odd seeds have no pause to cut at, so their windows overlap.
    level = np.where(times % 0.5 < 0.4, 1, 0.3) * np.where(times % 7 < 6.8, 1, seed % 2)
    tone = (0.2 * level * np.sin(2 * np.pi * 300 * times) * (1.1 + np.sin(2 * np.pi * 5 * times))).astype("f")
    cuts, out = np.cumsum(rng.choice([0.3, 2, 33, 70], 40) * RATE).astype(int), []
    for chunk in [*np.split(tone, cuts[cuts < len(tone)]), None]:
        job.feed.end() if chunk is None else job.feed.push(chunk)
        while (offer := job.next_task()) or (out and (chunk is None or rng.random() < 0.9)):
            if offer:
                out.append(offer[1])
            else:
                job.accept(task := out.pop(rng.integers(len(out))), counted(task.clip))
    updates = list(job.take_updates())
    assert [round(2 * word["start"]) for update in updates for word in update.final] == list(range(600))
    assert all(a.seconds <= b.seconds for a, b in pairwise(updates))
    assert job.done and updates[-1].seconds == len(tone) / RATE and not updates[-1].partial


def test_a_backlog_goes_window_by_window_beside_a_stream_that_keeps_up(tiny):
    behind, other = (LiveJob(tiny.scheduler, Feed(), Options()) for _ in range(2))
    behind.feed.push(np.tile(passage(), 6))
    tiny.scheduler.add(other)
    tiny.scheduler.advance(seen=-1)
    assert behind.next_task() and not behind.next_task()
    tiny.scheduler.cancel([other])
    assert behind.next_task() and behind.next_task()


def test_events_come_while_the_source_goes_on_and_its_error_comes_after_its_words(base):
    has_words = threading.Event()

    def source():
        buffer = np.zeros(RATE * 2, np.float32)  # as a recorder uses one again and again
        for chunk in chunks(np.repeat(passage()[: 8 * RATE], 2), 2):
            buffer[:] = chunk
            yield buffer
        assert has_words.wait(60)
        raise ConnectionError("the line is dead")

    events = []
    with pytest.raises(ConnectionError):
        for event in base.live(source(), sample_rate=2 * RATE, language="en"):
            events.append(event)
            if event["type"] == "final":
                has_words.set()
    assert text_of(final_words(events)) == word_key("".join(SENTENCES[:2]))
    assert events[-1]["type"] == "partial" and not events[-1]["words"]


def test_bad_input_is_named(tiny):
    assert not list(tiny.live([]))
    with pytest.raises(wordclock.InputError, match="int16"):
        list(tiny.live([np.zeros(100, np.int16)]))
    for chunks, keywords in ("talk.wav", {}), ([], {"sample_rate": 0}), ([], {"task": "translate"}):
        with pytest.raises(wordclock.UsageError):
            tiny.live(chunks, **keywords)


def test_a_voice_without_words_is_warned_of_once_and_the_window_stays_short(tiny):
    job, warnings = LiveJob(tiny.scheduler, Feed(), Options()), []
    for chunk in chunks(np.tile(say(SENTENCES[0]), 20)[: 50 * RATE], 1) + [None]:
        job.feed.end() if chunk is None else job.feed.push(chunk)
        route, task = job.next_task()
        assert route is TRANSCRIPTION and task.clip.seconds < 15
        hole = {"kind": "hole", "start": task.clip.valid_start, "end": task.clip.end, "message": ""}
        job.accept(task, WindowResult({**empty_record(), "warnings": [hole]}, []))
        warnings += [notice for update in job.take_updates() for notice in update.warnings]
    assert 2 < len(warnings) < 10 and (warnings[0]["start"], warnings[-1]["end"]) == (0, 50)
    assert all(a["end"] == pytest.approx(b["start"]) for a, b in pairwise(warnings))


@pytest.mark.parametrize(("letters", "is_given"), [(3, True), (30, False)])
def test_final_words_that_would_overfill_the_decoder_are_not_given_as_its_prefix(tiny, letters, is_given):
    job = LiveJob(tiny.scheduler, Feed(), Options())
    first, second, *_ = chunks(np.tile(say(SENTENCES[0]), 3), 4)
    job.feed.push(first)
    words = [
        {"word": " " + "ქ" * letters, "start": at / 3 + 0.4, "end": at / 3 + 0.7, "probability": 1}
        for at in range(6)
    ]
    record = {**empty_record(), "segments": [{"start": 0, "language": "ka", "words": words}]}
    job.accept(job.next_task()[1], WindowResult(record, []))
    job.feed.push(second)
    assert bool(job.next_task()[1].prefix) == is_given


def test_new_words_are_told_from_final_ones_by_their_text_or_else_their_times():
    known = [word(" No,", 0, 0.3), word(" no", 0.3, 0.6)]
    again = [word(" no", 0, 0.3), word(" no", 0.3, 0.65), word(", no.", 0.65, 0.9)]
    assert new_words(again, known, 0.6) == [word(" no.", 0.65, 0.9)]
    changed = [word(" Oh", 0, 0.3), word(" no", 0.3, 0.62), word(" no.", 0.62, 0.9)]
    assert new_words(changed, known, 0.6) == changed[2:]


def test_unsure_last_and_sudden_words_wait():
    def count(words, end, before):
        return final_count(candidates(words, candidates(before, [], 0), end - 0.25), end)

    sure, unsure, last = word(" a", 0, 1), word(" b", 1, 1.1, 0.5), word(" c", 1.1, 1.2)
    assert count([sure, unsure, last], 1.5, [sure, unsure, last]) == 1
    assert count([sure], 1.5, [sure]) == 0
    assert count([sure, unsure, last], 2.8, [sure, {**unsure, "word": " d"}, last]) == 3
    assert count([sure], 2.8, []) == 0


def test_lag_is_reported_when_it_grows(caplog):
    report = LagReport()
    for lag in 9, 4, 0.1, 0.1, 1, 2.5, 3, 4, 6:
        report.add(lag)
    assert [record.getMessage()[:5] for record in caplog.records] == ["2.5 s", "6.0 s"]


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50))))
def test_a_feed_gives_back_every_sample_in_order(steps):
    feed, taken = Feed(), []
    for pushed, wanted in steps:
        feed.push(np.arange(feed.length, feed.length + pushed, dtype=np.float32))
        taken += feed.take(wanted).tolist()
    assert taken + feed.take(feed.waiting).tolist() == list(range(sum(pushed for pushed, _ in steps)))
