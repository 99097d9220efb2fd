"""The two streams that share a CPU's threads."""

import threading
import weakref

import numpy as np
import pytest
from recordings import passage

import wordclock
from wordclock.backends.cpu.backend import CpuBackend
from wordclock.backends.cpu.pool import workers
from wordclock.backends.cpu.streams import Work


@pytest.fixture
def streams():
    streams = CpuBackend(threads=2).streams
    if not streams.two:
        pytest.skip("needs two cores")
    return streams


def held_up(streams):
    """Keeps the helper busy until the event is set."""
    begun, release = threading.Event(), threading.Event()
    work = Work(streams, lambda _: (begun.set(), release.wait(30)), [0])
    assert begun.wait(30)
    return work, release


def test_the_caller_does_what_a_busy_helper_cannot_on_half_of_the_threads(streams):
    def work(item):
        streams.take_share()
        return item, workers.limit

    earlier, release = held_up(streams)
    assert Work(streams, work, range(3)).results() == [(0, 1), (1, 1), (2, 1)]
    release.set()
    earlier.results()
    assert work(3) == (3, 2)


def test_work_that_is_dropped_is_not_done(streams):
    done, (_earlier, release) = [], held_up(streams)
    Work(streams, done.append, range(3))
    release.set()
    streams.helper.shutdown()
    assert done == []


def test_a_busy_helper_keeps_nothing_of_work_that_is_done(streams):
    batch, (_earlier, release) = np.zeros(1), held_up(streams)
    seen = weakref.ref(batch)
    Work(streams, batch.__add__, range(3)).results()
    del batch
    assert seen() is None
    release.set()


def test_an_error_reaches_the_caller_from_either_stream(streams):
    for place in range(4):
        with pytest.raises(ZeroDivisionError):
            Work(streams, lambda item: 1 / item, [int(other != place) for other in range(4)]).results()


def test_batches_that_overlap_give_the_same_result_as_one_thread():
    samples = np.tile(passage(), 6)
    one, two = (wordclock.load_model("tiny", "cpu", threads=count, batch_size=2) for count in (1, 2))
    results = [model.transcribe(samples, language="en") for model in (one, two)]
    assert len(results[0]["windows"]) > 4
    assert results[0]["segments"] == results[1]["segments"]
