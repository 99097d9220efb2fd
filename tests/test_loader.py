"""Reading ahead: on a thread, and in other processes as for a GPU."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from recordings import ffmpeg, overwrite, recording
from waiting import until

from wordclock.batch import runner
from wordclock.batch.naming import find_recordings, plan_outputs
from wordclock.batch.recipe import Recipe
from wordclock.errors import InputError, ModelError
from wordclock.media import loader, open_audio
from wordclock.media import reader_processes as readers
from wordclock.media.loader import Loader
from wordclock.media.source import KEPT_IN_MEMORY
from wordclock.options import ModelOptions, Options, WriterOptions
from wordclock.pipeline.scheduler import Scheduler
from wordclock.pipeline.transcribe_job import Input
from wordclock.windows.plan import plan

SHORT_WINDOWS = Options(chunk_length_s=1, stride_length_s=(0, 0))


@pytest.fixture
def folder(tmp_path):
    shutil.copy(recording("clean"), tmp_path)
    return tmp_path


def read_here(audio, options):
    return plan(readers.counted_blocks(audio), options)


class Pool(readers.ReaderProcesses):
    def read(self, audio, options):
        return super().read(audio, partial(plan, options=options), 1, read_here(audio, options))

    def blocks(self, audio, share=1):
        return super().read(audio, iter, share, audio.blocks())


@pytest.fixture
def pool(processes):
    with closing(Pool(1)) as pool:
        yield pool


@pytest.fixture
def eager(as_for_a_gpu):
    with closing(Loader("cuda")) as eager:
        yield eager


def test_a_source_with_no_end_is_read_only_so_far_ahead_and_may_stall():
    audio, made, stalled = open_audio(np.zeros(1, np.float32)), [], threading.Event()
    audio.blocks = lambda: (made.append(n) or (n == 6 and stalled.wait(60)) or np.full(1, n) for n in count())
    own = Loader("cpu")
    blocks = own.load(audio, iter, depth=3)
    until(lambda: not blocks.thread)
    assert made == [0, 1, 2, 3]
    assert [blocks.take()[0] for _ in range(6)] == [0, 1, 2, 3, 4, 5] and not blocks.ready
    blocks.close()
    assert blocks.take() is None
    stalled.set()


def outcome(read, path):
    audio = open_audio(path)
    clips = [(clip.window(), clip.samples, clip.loudness.pauses) for clip in read(audio, SHORT_WINDOWS)]
    return clips, audio.length, audio.warnings


def test_one_process_gives_each_recordings_windows_length_and_warnings(folder, pool, processes):
    for path in folder / "clean.wav", overwrite(ffmpeg(folder, "-i clean.wav damaged.aac")):
        found = outcome(pool.read, path)
        np.testing.assert_equal(found, outcome(read_here, path))
        assert found[1] >= 23 * 16_000
    assert [notice["kind"] for notice in found[2]] == ["damage"]
    assert len(processes) == 1


def test_a_stream_gives_the_same_samples_and_warnings(folder, pool, processes):
    content = overwrite(ffmpeg(folder, "-i clean.wav damaged.aac")).read_bytes()
    sent, here = open_audio(content), open_audio(content)
    np.testing.assert_equal(list(pool.blocks(sent)), list(here.blocks()))
    assert sent.warnings == here.warnings != [] and len(processes) == 1


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_an_idle_process_keeps_no_copy_of_a_stream(folder, pool, processes):
    def unnamed_files():
        links = (os.path.realpath(link) for link in Path(f"/proc/{processes[0].pid}/fd").iterdir())
        return {link for link in links if link.endswith("(deleted)")}

    content = ffmpeg(folder, "-stream_loop 9 -i clean.wav long.wav").read_bytes()
    assert len(content) > KEPT_IN_MEMORY
    next(blocks := pool.blocks(open_audio(content)))
    [copy] = unnamed_files() - {os.path.realpath("/proc/self/fd/2")}
    list(blocks)
    until(lambda: copy not in unnamed_files())
    assert processes[0].poll() is None


def test_work_is_done_in_a_process_or_else_here(folder, pool, processes, monkeypatch):
    assert pool.call(os.getpid) == processes[0].pid
    pool.close()
    monkeypatch.setattr(readers.sys, "executable", str(folder / "missing"))
    assert pool.call(os.getpid) == os.getpid()


def test_a_process_that_dies_while_idle_is_replaced(folder, pool, processes):
    outcome(pool.read, folder / "clean.wav")
    processes[0].kill()
    processes[0].wait()
    assert len(outcome(pool.read, folder / "clean.wav")[0]) == 24 and len(processes) == 2


def test_a_long_recording_that_stalls_keeps_no_other_waiting(folder, pool, processes):
    with closing(pool.read(open_audio(folder / "clean.wav"), SHORT_WINDOWS)) as stalled:
        next(stalled)
        assert len(outcome(pool.read, folder / "clean.wav")[0]) == 24
    assert [process.poll() is None for process in processes] == [False, True]


def test_short_recordings_take_turns(folder, pool, processes):
    with ThreadPoolExecutor(6) as threads:
        found = threads.map(lambda _: list(pool.read(open_audio(folder / "clean.wav"), Options())), range(6))
    assert list(map(len, found)) == [1] * 6
    assert len(processes) == 1


def test_many_stalled_recordings_start_only_a_few_processes(folder, pool, processes):
    with ExitStack() as stack:
        for _ in range(2 * readers.PROCESSES_A_TURN):
            next(stack.enter_context(closing(pool.read(open_audio(folder / "clean.wav"), SHORT_WINDOWS))))
        assert len(outcome(pool.read, folder / "clean.wav")[0]) == 24
        assert len(processes) == readers.PROCESSES_A_TURN
    outcome(pool.read, folder / "clean.wav")
    assert len(processes) == readers.PROCESSES_A_TURN + 1


def test_a_recording_is_read_although_no_process_can_start(folder, pool, monkeypatch):
    monkeypatch.setattr(readers.sys, "executable", str(folder / "missing"))
    assert len(outcome(pool.read, folder / "clean.wav")[0]) == 24


@pytest.mark.parametrize("deleted", [False, True])
def test_a_file_named_by_its_descriptor(folder, eager, processes, deleted):
    with open(folder / "clean.wav", "rb") as file:
        if deleted:
            os.unlink(file.name)
        audio = open_audio(Path(f"/dev/fd/{file.fileno()}"))
        assert sum(1 for _ in iter(Input(eager, audio, SHORT_WINDOWS).clips.take, None)) == 24
    assert len(processes) == (0 if deleted else 1)


def test_a_recording_that_is_closed_is_read_no_further(folder, eager, processes):
    clips = Input(
        eager, open_audio(ffmpeg(folder, "-stream_loop 9 -i clean.wav long.wav")), SHORT_WINDOWS
    ).clips
    clips.peek()
    clips.close()
    until(lambda: [process.poll() is None for process in processes] == [False])


def test_a_recording_that_is_decoded_in_order_holds_few_windows(folder):
    audio, taken = open_audio(ffmpeg(folder, "-stream_loop 9 -i clean.wav long.wav")), []
    blocks = audio.blocks
    audio.blocks = lambda: (taken.append(len(block)) or block for block in blocks())
    source = Input(Loader("cpu"), audio, Options(condition_on_previous_text=True))
    until(lambda: not source.clips.thread)
    assert 30 < sum(taken) / 16_000 < 70


def test_an_error_keeps_its_message(folder, pool):
    audio = open_audio(folder / "clean.wav")
    (folder / "clean.wav").unlink()
    with pytest.raises(InputError, match="clean.wav: No such file"):
        list(pool.read(audio, SHORT_WINDOWS))


def test_a_process_that_dies_fails_only_its_recording(folder, pool, processes):
    clips = pool.read(open_audio(ffmpeg(folder, "-stream_loop 9 -i clean.wav long.wav")), SHORT_WINDOWS)
    next(clips)
    processes[0].kill()
    with pytest.raises(InputError, match="long.wav: the process that was reading it has died"):
        list(clips)
    assert len(outcome(pool.read, folder / "clean.wav")[0]) == 24


def test_the_first_recording_is_read_while_the_model_loads(folder, monkeypatch, eager, processes):
    audio = open_audio(folder / "clean.wav")

    def load(options, loader):
        until(lambda: audio.length)
        raise ModelError("no such model")

    monkeypatch.setattr(runner, "open_audio", lambda source, track: audio)
    monkeypatch.setattr(runner, "load_scheduler", load)
    entries = plan_outputs(find_recordings([folder / "clean.wav"])[0], folder, lambda path: ["json"], [])
    with pytest.raises(ModelError):
        list(runner.run_files(Recipe(ModelOptions(), Options(), WriterOptions()), entries))
    assert audio.length == 24 * 16_000 and len(processes) == 1


def test_a_job_gives_the_same_words_with_readers(folder, tiny, monkeypatch, eager, processes):
    paths = [ffmpeg(folder, f"-i clean.wav -ss {4 * n} -t 8 {n}.mp3") for n in range(4)]

    def texts(at_once):
        monkeypatch.setattr(loader, "reader_count", lambda device: at_once)
        scheduler = Scheduler(tiny.scheduler.models, Loader("cuda"))
        out = folder / f"with-{at_once}"
        entries = plan_outputs(find_recordings(paths)[0], out, lambda path: ["json"], [])
        list(runner.run_files(Recipe(ModelOptions(), Options(), WriterOptions()), entries, scheduler))
        results = [json.loads((out / f"{n}.json").read_text()) for n in range(4)]
        return [(result["text"], result["duration"]) for result in results]

    alone = texts(1)
    assert all(text for text, _ in alone) and not processes
    monkeypatch.setattr(runner, "WORTH_A_PROCESS", 0)  # so that they write too
    assert texts(2) == alone
    assert processes


def test_a_reader_that_has_stopped_is_stocked_even_if_it_may_now_read_further():
    depth, has_room = [2], threading.Event()

    def items():
        has_room.wait()
        yield from count()

    prefetch = loader.Prefetch(items(), threading.Event(), lambda: depth[0], loader.Changes(), set())
    assert not prefetch.is_stocked
    has_room.set()
    until(lambda: not prefetch.thread)
    depth[0] = 100
    assert prefetch.is_stocked and [prefetch.take() for _ in range(200)] == list(range(200))
    prefetch.close()
