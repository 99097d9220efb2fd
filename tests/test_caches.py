"""Every cached file may be damaged, read-only or without room, and the result is the same."""

import errno
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from speech import say, write_wav

import wordclock
from wordclock import cpu_quota, storage
from wordclock.backends import tensor_files
from wordclock.backends.cpu import streams
from wordclock.cli import main
from wordclock.media import source
from wordclock.vad import weights as vad

SPEECH = "Please open the window and close the door."


def overwritten(content):
    middle = len(content) // 2
    return content[:middle] + bytes(byte ^ 1 for byte in content[middle : middle + 4]) + content[middle + 4 :]


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "overwritten": overwritten,
    "not text": lambda content: b"\xff\xfe" * 40,
    "other JSON": lambda content: b"[7]\n",
}


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_job_gives_the_same_result_whatever_is_damaged(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WORDCLOCK_CACHE", str(cache := tmp_path / "cache"))
    audio = write_wav(tmp_path / "a.wav", say(SPEECH, "en-gb", 150))

    def result():
        (tmp_path / "a.json").unlink(missing_ok=True)
        assert (
            main([str(audio), "--model", "tiny", "--device", "cpu", "-f", "json", "-o", str(tmp_path)]) == 0
        )
        return (tmp_path / "a.json").read_text()

    first = result()
    assert {path.name.split("-")[0] for path in files_in(cache)} > {"panels", "heads", "sinks", "vad"}
    for damage in DAMAGE.values():
        for path in files_in(cache):
            path.write_bytes(damage(path.read_bytes()))
        assert result() == first and "is damaged, so it is prepared again" in capsys.readouterr().err
    assert result() == first and "prepared" not in capsys.readouterr().err


def test_a_large_file_is_read_through_only_after_it_was_touched(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "ALWAYS_CHECKED", 10)
    storage.write_cached(path := tmp_path / "large", bytes(100))
    with monkeypatch.context() as patched:
        patched.setattr(storage, "_checksum", lambda *_: pytest.fail("it was read"))
        assert storage.is_intact(path)
    path.touch()
    assert storage.is_intact(path)
    path.write_bytes(overwritten(path.read_bytes()))
    assert not storage.is_intact(path)


@pytest.mark.parametrize(("code", "place"), [(errno.ENOSPC, "write_tensors"), (errno.EROFS, "replacing")])
def test_a_model_that_cannot_be_kept_still_runs(tiny, tmp_path, monkeypatch, caplog, code, place):
    def fail(*arguments):
        if place == "write_tensors":
            next(arguments[0])
            arguments[1].write_bytes(b"half")
        raise OSError(code, os.strerror(code))

    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path))
    monkeypatch.setattr(tensor_files, place, fail)
    samples = say(SPEECH, "en-gb", 150)
    assert wordclock.load_model("tiny", "cpu").transcribe(samples) == tiny.transcribe(samples)
    assert "prepared anew on every run" in caplog.text and not list(tmp_path.rglob("*.part"))


def test_older_formats_go_once_nothing_has_used_them_for_a_month(tmp_path):
    stale = ["panels-32-bytes-vnni.v2", "panels-16-avx2.v5", "panels-16-avx2.v5.used"]
    kept = ["panels-16-avx2.v6", "panels-32-vnni.v7", "gpu.v1", "panels.txt", "panels-32.v1.bak"]
    read_lately, marked = "panels-32-vnni.v3", "panels-32-vnni.v4"
    long_ago = time.time() - 31 * 86_400
    for name in *stale, *kept, read_lately, marked:
        (tmp_path / name).write_text("weights")
        os.utime(tmp_path / name, (time.time() if name == read_lately else long_ago, long_ago))
    (tmp_path / f"{marked}.used").touch()
    tensor_files.made_once(tmp_path / "panels-32-vnni.v6", lambda path: path.write_text("new"))
    kept += read_lately, marked, f"{marked}.used", "panels-32-vnni.v6", "panels-32-vnni.v6.used"
    assert {path.name for path in tmp_path.iterdir()} - {"lock"} == set(kept)


def test_a_large_recording_is_hashed_again_only_once_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(source, "SETTLED", 0.05)
    (path := tmp_path / "film").write_bytes(content := bytes(source.WORTH_REMEMBERING))
    before = path.stat()
    for expected in content, overwritten(content):
        path.write_bytes(expected)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as some tag editors do
        time.sleep(0.1)
        assert source.Source(path).sha256() == hashlib.sha256(expected).hexdigest()
    monkeypatch.setattr(source.Source, "_hashed", lambda _: pytest.fail("it was read"))
    assert source.Source(path).sha256() == hashlib.sha256(expected).hexdigest()


def test_heads_do_not_depend_on_what_ran_before(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path))
    for precision in "full", "fast", "fast":
        wordclock.load_model("tiny", "cpu", precision=precision).transcribe(say(SPEECH, "en-gb", 150))
    assert len(list(tmp_path.rglob("heads*"))) == 2
    assert storage.remembered(tmp_path, "heads", "cpu", lambda: 1) == 1
    assert storage.remembered(tmp_path, "heads", "cpu", lambda: 2) == 1
    monkeypatch.setattr(storage, "__version__", "99")
    assert storage.remembered(tmp_path, "heads", "cpu", lambda: 3) == 3


@pytest.mark.parametrize("change", ["reordered", "renamed", "cut"])
def test_the_vad_is_read_by_name_and_another_file_is_named(tmp_path, monkeypatch, change):
    import onnx

    right, model = vad.vad_weights(None), onnx.load(vad.fetch(vad.REPOSITORY, vad.onnx_file) / vad.FILE)
    model.graph.node.reverse()
    model.graph.initializer.reverse()
    if change == "renamed":
        model.graph.initializer[0].name = "other"
    (tmp_path / "onnx").mkdir()
    (tmp_path / vad.FILE).write_bytes(model.SerializeToString()[: 9999 if change == "cut" else None])
    monkeypatch.setattr(vad, "fetch", lambda *_: tmp_path)
    if change == "reordered":
        assert all(
            np.array_equal(right[name], values) for name, values in vad.vad_weights(str(tmp_path)).items()
        )
    else:
        with pytest.raises(wordclock.ModelError, match="model.onnx is not the file that was published"):
            vad.vad_weights(str(tmp_path))


KERNEL = """
import errno, os, sys
from wordclock.backends.numba_internals import cached

def read_only(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and sys.argv[1:]:
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(read_only)  # permissions would not stop root

@cached
def twice(x):
    return 2 * x

print(twice(21), "loaded" if twice.stats.cache_hits else "compiled")
"""


def test_a_new_kernel_can_call_one_from_the_cache(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    caller = "import kernel, numba; print(numba.njit(lambda x: kernel.twice(x) + 1)(21))"
    runs = [
        subprocess.check_output([sys.executable, "-c", caller], text=True, cwd=tmp_path) for _ in range(2)
    ]
    assert [run.split() for run in runs] == [["42", "compiled", "43"], ["42", "loaded", "43"]]


def test_loading_a_kernel_imports_nothing_that_compiling_needs(tmp_path):
    (script := tmp_path / "kernel.py").write_text("""
import sys, numpy as np
from wordclock.backends.numba_internals import cached

@cached
def spread(x):
    ordered = np.empty(5)
    ordered[:] = np.sort(x)
    return ordered[-1] - x.mean()

print(spread(np.arange(5.0)), "scipy.linalg" in sys.modules)
try:
    spread(np.arange(3.0))
except ValueError as error:
    print("raised" if "(3,)" in str(error) else error)
""")
    runs = [subprocess.check_output([sys.executable, script], text=True).split() for _ in range(2)]
    assert runs == [["2.0", "True", "raised"], ["2.0", "False", "raised"]]


def test_kernels_come_from_a_read_only_cache_and_are_compiled_again_if_damaged(tmp_path):
    (script := tmp_path / "kernel.py").write_text(KERNEL)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(*flags):
        return subprocess.check_output([sys.executable, script, *flags], text=True, env=environment).split()

    assert [run(), run("read-only")] == [["42", "compiled"], ["42", "loaded"]]
    for pattern, damage in ("*.nbi", "cut"), ("*.nbc", "overwritten"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
        assert run() == ["42", "compiled"]
    assert run() == ["42", "loaded"]


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("1:cpu,cpuacct:/docker/id", {"cpu,cpuacct/cpu.cfs_quota_us": "50000"}, 1),
        ("2:cpuset:/\n1:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, 64),
    ],
)
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, groups, files, cores):
    for name, content in {"own": groups, "cpu,cpuacct/cpu.cfs_period_us": "100000", **files}.items():
        Path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(tmp_path, name).write_text(content + "\n")
    monkeypatch.setattr(cpu_quota, "CGROUPS", tmp_path)
    monkeypatch.setattr(cpu_quota, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(streams.numba.config, "NUMBA_NUM_THREADS", 64)
    assert (streams.usable(0), streams.usable(8)) == (cores, 8)
