"""The kernels' threads, beside other threads and across a fork."""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wordclock
from wordclock.asr.sample import sample_speech
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.cpu.pool import workers

WEIGHT = np.random.default_rng(0).normal(size=(1024, 128)).astype(np.float32)
needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


def in_a_thread(work):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def test_callers_that_share_the_workers_get_the_results_of_one_thread():
    ops = CpuOps({"a.weight": WEIGHT})
    expected = in_a_thread(lambda: ops.linear(WEIGHT[:9], "a"))

    def agrees(threads):
        workers.set_limit(threads)
        for turn in range(100):
            time.sleep(0.002 * (turn % 10 == 0))  # the workers fall asleep
            if not (ops.linear(WEIGHT[:9], "a") == expected).all():
                return False
        return True

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(agrees, [2, 5, 3, 5]))


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs each thread's CPU time")
def test_workers_help_with_a_kernel_and_then_sleep():
    def helped():
        pool = (each for each in threading.enumerate() if each.name == "wordclock-kernels")
        return sum(time.clock_gettime(time.pthread_getcpuclockid(each.ident)) for each in pool)

    def work():
        workers.set_limit(2)
        ops, before, deadline = CpuOps({"a.weight": WEIGHT}), helped(), time.monotonic() + 60
        while helped() < before + 0.05 and time.monotonic() < deadline:
            ops.linear(WEIGHT, "a")
        return helped() - before

    assert in_a_thread(work) >= 0.05
    before = helped()
    time.sleep(0.3)
    assert helped() - before < 0.05


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_transcribes_with_its_parents_model_and_threads_of_its_own():
    model, context = wordclock.load_model("tiny", "cpu"), multiprocessing.get_context("fork")
    expected, (ours, theirs) = model.transcribe(sample_speech(), language="en")["text"], context.Pipe()

    def transcribe():
        text = model.transcribe(sample_speech(), language="en")["text"]
        theirs.send((text, {thread.name for thread in threading.enumerate()}))

    child = context.Process(target=transcribe, daemon=True)
    child.start()
    theirs.close()  # so that a child that dies is noticed at once
    assert ours.poll(300)
    text, names = ours.recv()
    child.join()
    assert (text, child.exitcode) == (expected, 0)
    assert (
        model.recognizer.backend.streams.threads == 1 or {"wordclock-kernels", "wordclock-stream_0"} <= names
    )
