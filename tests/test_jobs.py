"""Names, outputs and journals: the parts of a many-file job that need no model."""

import os
import pickle
import time
import zlib
from base64 import b64encode
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wordclock.batch.naming import find_recordings, plan_outputs
from wordclock.batch.resume import Journal, is_finished, mark_finished, prune_journals
from wordclock.errors import OutputError
from wordclock.outputs import output_path, tidying, write_output, writing_output


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def touch(names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def stems_of(names):
    stems, failures = find_recordings([Path(name) for name in names.split()])
    assert not failures
    return " ".join(map(str, stems.values()))


@pytest.mark.parametrize(
    ("given_names", "stems"),
    [
        ("x/a.wav y/a.wav a.mp3 ep.1.wav", "x/a y/a a ep.1"),
        ("x/a.wav x/deep/b.MP4", "a b"),
        ("x", "a deep/b"),
        ("x y", "x/a x/deep/b y/a"),
        ("x x/a.wav y/../x/a.wav", "a deep/b"),
        ("a.mp3 a.wav", "a.mp3 a.wav"),
        ("a.mp3 a.wav a.wav.flac", "a.mp3 a.wav a.wav.2"),
        ("a.mp3 A.flac", "a.mp3 A.flac"),
        ("x/notes.txt -", "notes stdin"),
    ],
)
def test_every_recording_has_its_own_stem(given_names, stems):
    touch(["x/a.wav", "x/deep/b.MP4", "x/notes.txt", "x/._a.wav", "x/.git/c.wav", "y/a.wav"])
    touch(["a.mp3", "a.wav", "a.wav.flac", "A.flac", "ep.1.wav"])
    assert stems_of(given_names) == stems


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    st.sets(
        st.from_regex(r"([xX]/|x/y/)?(a|A|\.\.)(\.new|\.wav|\.2)?\.(wav|WAV|srt)", fullmatch=True), min_size=1
    )
)
def test_no_output_is_another_output_or_an_input(names):
    touch(names)
    stems, _ = find_recordings([Path(name) for name in sorted(names)])
    outputs = [entry.outputs["srt"] for entry in plan_outputs(stems, Path(), lambda path: ["srt"])]
    assert len({str(path).lower() for path in outputs}) == len(names)
    assert not names & set(map(str, outputs))
    assert all(".." not in path.parts and not path.is_absolute() for path in outputs)


def test_linked_folders_are_followed_but_not_in_circles():
    touch(["x/a.wav", "y/b.wav"])
    os.symlink("../y", "x/linked")
    os.symlink("../x", "y/back")
    assert stems_of("x") == "a linked/b"


def test_missing_inputs_and_empty_folders_fail_alone():
    touch(["a.wav", "empty/notes.txt"])
    stems, failures = find_recordings([Path("nope.wav"), Path("empty"), Path("a.wav")])
    assert list(stems) == [Path("a.wav")]
    assert [str(failure) for failure in failures] == [
        "nope.wav: No such file or directory",
        "empty: there are no recordings in this folder",
    ]


def test_a_folder_that_cannot_be_made_is_said_in_the_plan():
    touch(["x/deep/a.wav", "out/deep"])
    with pytest.raises(OutputError, match="out/deep: it is a file"):
        plan_outputs(find_recordings([Path("x")])[0], Path("out"), lambda path: ["srt"])


def test_an_input_is_known_under_another_name():
    touch(["x/talk.srt"])
    os.symlink("x", "same")
    assert output_path(Path("same"), "talk", "srt", [Path("x/talk.srt")]) == Path("same/talk.new.srt")


def test_only_what_is_not_our_own_is_kept(caplog):
    path = Path("talk.srt")
    path.write_text("another tool's")
    write_output(path, "first")
    write_output(path, "second")
    path.write_text("second, edited")
    path.chmod(0o600)
    write_output(path, "ثالث\n")
    assert {each.name: each.read_bytes().decode() for each in Path().iterdir()} == {
        "talk.srt": "ثالث\n",
        "talk.srt.1.bak": "another tool's",
        "talk.srt.2.bak": "second, edited",
    }
    assert path.stat().st_mode & 0o777 == 0o600
    assert [record.getMessage().split()[-1] for record in caplog.records] == [
        "talk.srt.1.bak",
        "talk.srt.2.bak",
    ]


def test_without_a_cache_nothing_is_lost(monkeypatch):
    touch(["../blocked"])
    monkeypatch.setenv("WORDCLOCK_CACHE", "../blocked")
    write_output(Path("a.txt"), "one")
    write_output(Path("a.txt"), "two")
    Journal("key").put(0, {})
    mark_finished("key", [Path("a.txt")])
    assert Path("a.txt.1.bak").read_text() == "one"
    assert Journal("key").get(0) is None and not is_finished("key", [Path("a.txt")])


def test_a_failed_write_leaves_nothing():
    touch(["a.txt/inside", ".wordclock-0123.part"])
    os.utime(".wordclock-0123.part", (0, 0))
    with tidying([Path()]), pytest.raises(OutputError, match="cannot write a.txt"):
        write_output(Path("a.txt"), "text")
    assert os.listdir() == ["a.txt"]


def test_a_short_job_spares_the_file_that_a_long_one_is_writing():
    with writing_output(Path("film.mp4")) as scratch:
        scratch.write_bytes(b"half")
        with tidying([Path()]):
            write_output(Path("a.txt"), "text")
    assert Path("film.mp4").read_bytes() == b"half"


def test_media_is_kept_once_its_tags_are_edited_even_with_its_old_time():
    for is_edited in False, True, False:
        with writing_output(path := Path("a.mp3")) as scratch:
            scratch.write_bytes(b"title")
        if is_edited:
            status = path.stat()
            path.write_bytes(b"TITLE")
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [path.read_bytes() for path in Path().glob("*.bak")] == [b"TITLE"]


def test_a_journal_survives_a_kill_at_any_byte():
    records = [{"text": "é\n", "start": 0.1 + 0.2}, {"text": "two", "start": 1 / 3}]
    for index, record in enumerate(records):
        Journal("key").put(index, record)
    (path,) = Path("../cache/journals").iterdir()
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        Journal("key").put(2, {"later": True})
        journal = Journal("key")
        assert journal.get(0) == (records[0] if length >= whole.rindex(b"\n") else None)
        assert journal.get(1) == (records[1] if length == len(whole) else None)
        assert journal.get(2) == {"later": True}


def test_a_damaged_line_of_a_journal_is_left_out():
    for index, text in enumerate(["right", "kept"]):
        Journal("key").put(index, text)
    (path,) = Path("../cache/journals").iterdir()
    right, wrong = (b64encode(pickle.dumps((0, text))) for text in ("right", "wrong"))
    path.write_bytes(path.read_bytes().replace(right, wrong) + b"\n7\n\xff\n[]")
    assert Journal("key").records == {1: "kept"}


def test_a_journal_gives_only_plain_values():
    for index, record in enumerate([Path("an object"), "kept"]):
        Journal("key").put(index, record)
    (path,) = Path("../cache/journals").iterdir()
    with path.open("ab") as file:
        file.write(b"\n%08x {}" % zlib.crc32(b"{}"))
    assert Journal("key").records == {1: "kept"}


def test_old_journals_are_pruned():
    Journal("old").put(0, {})
    Journal("new").put(0, {})
    os.utime("../cache/journals/old", (0, time.time() - 40 * 86_400))
    prune_journals()
    assert os.listdir("../cache/journals") == ["new"]


def test_finished_means_these_files_unchanged_by_this_work():
    srt, txt = Path("a.srt"), Path("a.txt")
    write_output(srt, "cue")
    mark_finished("key", [srt])
    assert is_finished("key", [srt])
    assert not is_finished("other", [srt]) and not is_finished("key", [srt, txt])
    srt.write_text("edited")
    assert not is_finished("key", [srt])
