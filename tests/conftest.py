import os
import signal

import pytest
import speaker_model
from browsers import driver, loudspeaker, page  # noqa: F401
from hypothesis import HealthCheck, settings

import wordclock
from wordclock.media import loader
from wordclock.media import reader_processes as readers
from wordclock.storage import cache_folder

# A slow machine, or a kernel that is being compiled, is no fault.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")
# A shell makes its background jobs ignore interrupts, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["WORDCLOCK_SPEAKER_MODEL"] = str(speaker_model.FOLDER)  # so that no test downloads it


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Journals and receipts stay out of the user's cache. Prepared models are shared with it."""
    cache = tmp_path_factory.mktemp("cache")
    (cache / "models").symlink_to(cache_folder("models"))
    os.environ["WORDCLOCK_CACHE"] = str(cache)


@pytest.fixture
def processes(monkeypatch):
    """The reader processes that a test starts. All must have ended with it."""
    started, start = [], readers._start
    monkeypatch.setattr(readers, "_start", lambda: started.append(start()) or started[-1])
    yield started
    assert all(process.poll() is not None for process in started)


@pytest.fixture
def as_for_a_gpu(monkeypatch, processes):
    """Loaders that are made from now on read every file in one of two processes."""
    monkeypatch.setattr(loader, "WORTH_PROCESSES", 1)
    monkeypatch.setattr(loader, "reader_count", lambda device: 2)


@pytest.fixture(scope="session")
def speaker_folder():
    return speaker_model.unpack()


@pytest.fixture(scope="session")
def tiny():
    return wordclock.load_model("tiny", "cpu")


@pytest.fixture(scope="session")
def base():
    return wordclock.load_model("base", "cpu")
