"""The scheduler, with a route that needs no model."""

import logging
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Event
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordclock.errors import CancelledError, ModelError
from wordclock.media.loader import Loader
from wordclock.pipeline.base import Job, Models, Route, Started
from wordclock.pipeline.batch_sizes import next_batch_size
from wordclock.pipeline.scheduler import Scheduler


class Device:
    """A task is a name and a number, and its result is twice that. The name "bad" fails its batch."""

    def __init__(self, batch_size, overlaps=True, fits=99, at_once=1, kind="cuda:0"):
        self.events, self.fits = [], fits
        self.route = Route(self.start, self.finish)
        backend = SimpleNamespace(
            working=nullcontext, free_memory=lambda: None, device=kind, concurrent_batches=at_once
        )
        recognizer = SimpleNamespace(name="toy", backend=backend, overlaps=overlaps, shrink=lambda size: None)
        recognizer.batch_size = 8
        self.scheduler = Scheduler(Models(recognizer, None, None), Loader("cpu"), batch_size)

    def start(self, models, tasks):
        self.events.append(("start", tasks))
        return Started(tasks, None)

    def finish(self, models, started):
        if len(started.inputs) > self.fits:
            raise MemoryError
        if any(name == "bad" for name, _ in started.inputs):
            raise RuntimeError("bad")
        self.events.append(("finish", started.inputs))
        return {task: 2 * task[1] for task in started.inputs}

    def batches(self):
        return [tasks for event, tasks in self.events if event == "finish"]


class Counting(Job):
    def __init__(self, device, name, count):
        super().__init__()
        self.route, self.count, self.results = device.route, count, []
        self.tasks = deque((name, number) for number in range(count))

    def next_task(self):
        if not self.count:
            self.close()
        return (self.route, self.tasks.popleft()) if self.tasks else None

    def accept(self, task, result):
        self.results.append(result)
        self.close() if len(self.results) == self.count else self.updated()

    def tasks_left(self):
        return self.count - len(self.results) or 1


def ended(device, jobs):
    return [job for job, is_last in device.scheduler.run(jobs) if is_last]


@pytest.mark.parametrize(
    ("count", "given", "fits", "sizes"),
    [(18, None, 99, [8, 10]), (21, None, 99, [8, 8, 5]), (18, 8, 99, [8, 8, 2]), (10, None, 8, [4, 4, 2])],
)
def test_on_a_cpu_the_last_few_tasks_join_a_batch_unless_its_size_is_limited(count, given, fits, sizes):
    device = Device(given, fits=fits, kind="cpu")
    ended(device, [Counting(device, "a", count)])
    assert list(map(len, device.batches())) == sizes


@settings(derandomize=True, max_examples=200)
@given(
    st.lists(st.integers(0, 20), max_size=8),
    st.integers(1, 9),
    st.booleans(),
    st.integers(1, 9),
    st.integers(0, 9),
    st.sampled_from([1, 3]),
)
def test_each_job_gets_its_results_in_order_whatever_fails_beside_it(
    counts, size, overlaps, fits, bad, at_once
):
    device = Device(size, overlaps, fits, at_once)
    jobs = [Counting(device, "bad" if place == bad else place, count) for place, count in enumerate(counts)]
    assert sorted(map(jobs.index, ended(device, jobs))) == list(range(len(jobs)))
    for place, job in enumerate(jobs):
        is_bad = place == bad and job.count > 0
        assert isinstance(job.error, RuntimeError) == is_bad
        assert job.results == ([] if is_bad else list(range(0, 2 * job.count, 2)))
    assert all(len(batch) <= min(size, fits) for batch in device.batches())


@pytest.mark.parametrize(("overlaps", "order"), [(True, "ssfsff"), (False, "sfsfsf")])
def test_the_next_batch_is_started_before_the_present_one_is_finished(overlaps, order):
    device = Device(2, overlaps)
    ended(device, [Counting(device, "a", 6)])
    assert "".join(event[0] for event, _ in device.events) == order


def test_a_slow_batch_is_passed_by_four_others_and_no_more():
    device, fifth_is_done, passing = Device(2, at_once=3), Event(), []

    def finish(models, started):
        if ("a", 0) in started.inputs:
            assert fifth_is_done.wait(60)
            passing.extend(device.batches())
        results = device.finish(models, started)
        if len(device.batches()) == 4:
            fifth_is_done.set()
        return results

    device.route = Route(device.start, finish)
    [job] = ended(device, [Counting(device, "a", 20)])
    assert len(passing) == 4 and job.results == list(range(0, 40, 2))


@pytest.mark.parametrize(("at_once", "sizes"), [(1, [16, 16, 16, 4]), (3, [4, 8, 16, 16, 8])])
def test_the_first_and_last_batches_are_small_where_several_run_at_once(at_once, sizes):
    device = Device(16, at_once=at_once)
    ended(device, [Counting(device, "a", 52)])
    assert list(map(len, sorted(device.batches()))) == sizes


def test_the_first_batches_take_from_few_jobs_and_later_ones_are_full_all_the_same():
    device = Device(16, at_once=3)
    ended(device, [Counting(device, number, 16) for number in range(20)])
    started = [tasks for event, tasks in device.events if event == "start"]
    assert {name for tasks in started[:2] for name, _ in tasks} == {0, 1, 2}
    assert set(map(len, started[2:-2])) == {16}


class Retrying(Counting):
    """Each of its tasks comes back once more."""

    def __init__(self, device, count):
        super().__init__(device, "a", count)
        self.count, self.left = 2 * count, count

    def accept(self, task, result):
        self.tasks += [("retry", task[1])] * (task[0] == "a")
        self.left -= task[0] == "retry"
        super().accept(task, result)

    def tasks_left(self):
        return self.left

    def retries_waiting(self):
        return sum(name == "retry" for name, _ in self.tasks)


@pytest.mark.parametrize(
    ("out", "retries", "size"), [(50, 31, 0), (50, 32, 128), (0, 31, 64), (0, 150, 75), (0, 900, 128)]
)
def test_a_few_last_retries_wait_for_more_and_many_are_split(out, retries, size):
    assert next_batch_size(128, out, 0, retries) == size


def test_every_retry_is_run_although_some_wait():
    device = Device(64, at_once=3)
    ended(device, [Retrying(device, 70)])
    started = [batch for event, batch in device.events if event == "start"]
    retries = [sum(name == "retry" for name, _ in batch) for batch in started]
    assert sum(retries) == 70 and min(filter(None, retries[:-1])) >= 16


def test_a_job_that_is_gathering_is_asked_for_nothing():
    device = Device(4)
    gathering, other = Counting(device, "a", 2), Counting(device, "b", 6)
    gathering.is_gathering = lambda: not other.done
    ended(device, [gathering, other])
    assert [name for batch in device.batches() for name, _ in batch] == ["b"] * 6 + ["a"] * 2


def test_an_urgent_job_passes_a_batch_that_is_already_started():
    device = Device(2)
    advancing = device.scheduler.run([Counting(device, "long", 6)])
    next(advancing)
    short = Counting(device, "short", 6)
    short.is_urgent = True
    device.scheduler.add(short)
    list(advancing)
    assert [{name for name, _ in batch} for batch in device.batches()[:3]] == [{"long"}, {"short"}, {"long"}]


def test_a_device_too_small_for_one_task_is_named(caplog):
    device = Device(4, fits=0)
    with caplog.at_level(logging.INFO, "wordclock"):
        [job] = ended(device, [Counting(device, "a", 4)])
    assert isinstance(job.error, ModelError) and "too little memory is free on cuda:0" in str(job.error)
    assert len(caplog.messages) == 2


def test_leaving_the_loop_cancels_the_work():
    device = Device(2)
    advancing = device.scheduler.run([job := Counting(device, "a", 100)])
    next(advancing)
    advancing.close()
    ended(device, [Counting(device, "b", 1)])
    assert isinstance(job.error, CancelledError) and device.batches() == [[("a", 0), ("a", 1)], [("b", 0)]]


@pytest.mark.parametrize("at_once", [1, 3])
def test_many_threads_each_get_their_own_results(at_once):
    device = Device(8, at_once=at_once)
    with ThreadPoolExecutor(8) as threads:
        jobs = threads.map(lambda n: ended(device, [Counting(device, n, n % 7)])[0], range(400), timeout=60)
        assert all(job.results == list(range(0, 2 * (n % 7), 2)) for n, job in enumerate(jobs))
