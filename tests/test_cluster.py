"""`--ray`: a real cluster on loopback, and its parts without Ray."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from recordings import passage
from speech import RATE, silence, write_wav

from wordclock.batch.cluster import coordinator, worker
from wordclock.batch.cluster import driver as cluster
from wordclock.batch.cluster.coordinator import Coordinator
from wordclock.batch.cluster.dispatch import Dispatch
from wordclock.batch.cluster.driver import Share, shares
from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.batch.report import Report
from wordclock.cli import main
from wordclock.errors import ModelError
from wordclock.options import ModelOptions, Options, WriterOptions

FLAGS = "--model tiny --device cpu --language en -f json -f srt --batch_size 1"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sentences = passage().reshape(-1, 4 * RATE)
    Path("in/deep").mkdir(parents=True)
    write_wav("in/long.wav", np.concatenate([part for one in sentences[:3] for part in (one, silence(31))]))
    for index, name in enumerate(["a", "b", "deep/a"], 3):
        write_wav(f"in/{name}.wav", sentences[index])
    Path("in/bad.wav").write_text("no sound")


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*")}


def dying_once(recipe):
    """Notes the processes that work, and kills the first that has done long.wav's last window."""

    class Dying(Recipe):
        def job(self, recognizer, entry, source, journal):
            put = journal.put

            def fatal(index, record):
                Path(f"done-{entry.path.stem}-{index}-by-{os.getpid()}").touch()
                if index == 2 and not Path("killed").exists():
                    Path("killed").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                put(index, record)

            journal.put = fatal
            return super().job(recognizer, entry, source, journal)

    return Dying(**vars(recipe))


def test_two_workers_give_the_same_files_though_one_is_killed(monkeypatch, capsys):
    assert main(f"in -o alone {FLAGS}".split()) == 1
    alone, run, seen = capsys.readouterr(), cluster.run_on_cluster, []

    def watched(recipe, entries, address):
        import ray
        from ray._private.worker import global_worker

        for report in run(dying_once(recipe), entries, address):
            seen.append((ray.nodes()[0]["NodeManagerAddress"], *global_worker.node.all_processes))
            yield report

    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')
    monkeypatch.setattr(cluster, "run_on_cluster", watched)
    assert main(f"in -o spread {FLAGS} --ray local --threads 1".split()) == 1
    spread = capsys.readouterr()

    assert files("spread") == files("alone") and len(files("alone")) == 8
    for message in "starting 2 CPU workers", "died", "long.wav: going on", "in/bad.wav: it is text":
        assert spread.err.count(message) == 1, spread.err
    assert [len(list(Path().glob(f"done-long-{index}-*"))) for index in (0, 2)] == [1, 2]
    printed = [sorted(line for line in each.out.splitlines() if "-->" in line) for each in (alone, spread)]
    assert printed[0] == printed[1]
    assert seen[-1][0] == "127.0.0.1" and "raylet" in seen[-1] and "dashboard" not in seen[-1]


def test_a_worker_needs_no_shared_folder(monkeypatch):
    """It sees no file, and is answered here as the cluster's driver would."""
    assert main(f"in/a.wav -o alone {FLAGS}".split()) == 0
    monkeypatch.setattr(worker, "signature", lambda path: None)
    monkeypatch.setattr(worker, "log", worker.logging.Logger("apart"))
    monkeypatch.setattr(coordinator, "PIECE_BYTES", 50_000)
    recipe = Recipe(ModelOptions("tiny", device="cpu"), Options(language="en"), WriterOptions())
    outputs = {kind: Path(f"spread/a.{kind}") for kind in ("json", "srt")}
    entry, missing = Entry(Path("in/a.wav"), outputs), Entry(Path("gone.wav"), outputs)
    offers, ends, methods = [entry, None, entry, missing, None], [], []
    one, keeper, answer = worker.Worker(recipe, ".", worker.__version__), Coordinator(None, 0), None
    while len(ends) < 3:
        calls, answer = one.exchange(answer), None
        for call in calls:
            methods.append(call.method)
            if call.method is Coordinator.report:
                ends += [(r.state, r.error) for r in call.arguments if r.state != "working"]
            elif call.method is Coordinator.next_entry:
                answer = worker.Answer(offers.pop(0) if offers else None)
            else:
                answer = cluster.answered(keeper, call) or answer
    assert ends == [("written", ""), ("skipped", ""), ("failed", "gone.wav: No such file or directory")]
    assert files("spread") == files("alone") and methods.count(Coordinator.read) == 9


def test_a_worker_of_another_version_says_so(monkeypatch):
    monkeypatch.setattr(worker, "log", worker.logging.Logger("apart"))
    recipe = Recipe(ModelOptions("tiny"), Options(), WriterOptions())
    (call,) = worker.Worker(recipe, ".", "0.0").exchange(None)
    assert call.method is Coordinator.fail and "this machine has 0.0" in str(call.arguments[0])


def test_files_are_shared_out_fairly_and_the_largest_first():
    sharing = Dispatch([Entry(path, {}) for path in sorted(Path("in").rglob("*.wav"))], 2)
    taken = [[entry.path.name for entry in iter(lambda n=n: sharing.next_entry(n), None)] for n in (0, 1)]
    assert taken == [["long.wav", "a.wav", "b.wav"], ["a.wav", "bad.wav"]]


def test_a_file_that_kills_every_worker_fails_alone():
    paths, ends = [Path(name) for name in "abcd"], {}
    sharing = Dispatch([Entry(path, {}) for path in paths], 1)
    for _ in range(10):
        held = [entry.path for entry in iter(lambda: sharing.next_entry(0), None)]
        if paths[1] in held:
            reports = sharing.died(0)
        else:
            reports = [sharing.reported(0, Report(path, "written")) for path in held]
        ends |= {report.path.name: report.state for report in reports}
    assert ends == {"a": "written", "b": "failed", "c": "written", "d": "written"} and not sharing.left


def test_a_worker_for_each_gpu_or_machine():
    machines = [{"CPU": 2.0}, {"CPU": 16.0, "GPU": 2.0}, {"memory": 1.0}]
    assert shares(machines, ModelOptions()) == [Share(8, 1)] * 2
    assert shares(machines, ModelOptions(device="cpu")) == [Share(16, 0), Share(2, 0)]
    assert shares(machines, ModelOptions(device="cpu", threads=6)) == [Share(6, 0), Share(6, 0), Share(2, 0)]
    with pytest.raises(ModelError, match="no GPU"):
        shares(machines[:1], ModelOptions(device="cuda"))


def test_mistakes_are_one_line(capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for flags, status, cause in [
            (f"--ray 127.0.0.1:{closed.getsockname()[1]}", 1, "cannot reach the Ray cluster"),
            ("--ray lokal", 2, "HOST:PORT"),
            ("--ray local --device cuda:1", 2, "CUDA_VISIBLE_DEVICES"),
        ]:
            assert main(f"in {flags}".split()) == status
            (line,) = capsys.readouterr().err.splitlines()
            assert cause in line
