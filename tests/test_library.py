"""--beside and --skip_subtitled, on a folder of videos."""

import shutil
import subprocess
from pathlib import Path

import pytest
from speech import say, write_wav

from wordclock.cli import main

ENGLISH = "1\n00:00:00,100 --> 00:00:02,000\nThe weather is fine today, and we are going to the beach.\n"
FRENCH = "1\n00:00:00,100 --> 00:00:02,000\nIl fait très beau aujourd'hui, et nous allons à la plage.\n"


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)


def run(*flags):
    return main([".", "--model", "tiny", "--beside", "--verbose", "False", *flags])


def names():
    return sorted(str(path) for path in Path().rglob("*") if path.suffix not in (".mkv", ".mp4", ""))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    sound = write_wav(folder / "a.wav", say("The weather is fine today, and we are going to the beach."))
    ffmpeg("-f", "lavfi", "-i", "color=s=32x32:d=3", "-i", sound, "-c:a", "aac", folder / "a.mkv")
    return folder / "a.mkv"


@pytest.fixture
def film(video, tmp_path, monkeypatch):
    (tmp_path / "films").mkdir()
    monkeypatch.chdir(tmp_path / "films")
    return Path(shutil.copy(video, "Film.mkv"))


def test_subtitles_lie_beside_each_video_under_its_language(film, capsys):
    Path("Show/S1").mkdir(parents=True)
    for name in "Show/S1/Mr. Robot.S01E01.mkv", "Show/Film.mkv", "Show/Film.mp4":
        shutil.copy(film, name)
    assert run() == 0
    assert names() == [
        "Film.en.srt",
        "Show/Film.mkv.en.srt",
        "Show/Film.mp4.en.srt",
        "Show/S1/Mr. Robot.S01E01.en.srt",
    ]
    assert "beach" in Path("Film.en.srt").read_text()
    capsys.readouterr()
    assert run() == 0
    assert "already done in Film.en.srt" in capsys.readouterr().err


def test_only_our_own_unchanged_sidecars_are_replaced(film):
    assert run("-f", "srt", "-f", "json") == run("--max_words_per_line", "2") == 0
    assert names() == ["Film.en.srt", "Film.json"]
    assert Path("Film.en.srt").read_text().count("-->") > 3
    Path("Film.json").write_text("{}")
    Path("Film.en.srt").write_text(ENGLISH)
    assert run("-f", "srt", "-f", "json") == run("-f", "srt", "-f", "json") == 0
    assert names() == ["Film.en.srt", "Film.json", "Film.new.json", "Film.wordclock.en.srt"]
    assert (Path("Film.en.srt").read_text(), Path("Film.json").read_text()) == (ENGLISH, "{}")


def test_subtitles_that_format_converted_are_still_somebodys_own(film, tmp_path):
    (tmp_path / "Film.en.srt").write_text(ENGLISH)
    assert main(["format", str(tmp_path / "Film.en.srt"), "-f", "vtt"]) == run("-f", "vtt") == 0
    assert names() == ["Film.en.vtt", "Film.wordclock.en.vtt"]


@pytest.mark.parametrize(
    ("name", "text", "is_skipped"),
    [
        ("Film.en.srt", ENGLISH, True),
        ("Film.English.sdh.ass", ENGLISH, True),
        ("Film.eng.hi.sup", "pictures", True),
        ("Film.srt", ENGLISH, True),
        ("Film.srt", FRENCH, False),
        ("Film.fr.srt", FRENCH, False),
        ("Film.en.forced.srt", ENGLISH, False),
        ("Film.en.vtt", "", False),
        ("Film 2.en.srt", ENGLISH, False),
    ],
)
def test_a_sidecar_counts_if_it_is_whole_and_in_the_language(film, name, text, is_skipped):
    Path(name).write_bytes(text.encode("cp1252"))
    assert run("--skip_subtitled", "--language", "en") == 0
    assert names() == sorted([name, *["Film.en.srt"] * (not is_skipped)])


@pytest.mark.parametrize(
    ("name", "text", "flags", "is_skipped"),
    [
        ("B.mkv", ENGLISH, "-metadata:s:s language=eng", True),
        ("B.mp4", ENGLISH, "-c:s mov_text", True),
        ("B.mkv", FRENCH, "", False),
        ("B.mkv", FRENCH, "-metadata:s:s language=fre", False),
        ("B.mkv", FRENCH, "-metadata:s:s language=fre -metadata:s:a language=fra", True),
        ("B.mkv", ENGLISH, "-metadata:s:s language=eng -disposition:s forced", False),
    ],
)
def test_an_embedded_track_counts_likewise(film, tmp_path, name, text, flags, is_skipped):
    (tmp_path / "track.srt").write_text(text)
    ffmpeg("-i", film, "-i", tmp_path / "track.srt", "-c", "copy", *flags.split(), name)
    assert run("--skip_subtitled") == 0
    assert names() == ["B.en.srt"] * (not is_skipped) + ["Film.en.srt"]


def test_a_broken_video_fails_alone(film, capsys):
    Path("Bad.mkv").write_bytes(b"\1" * 100)
    assert run("--skip_subtitled") == 1
    assert names() == ["Film.en.srt"] and "Bad.mkv" in capsys.readouterr().err
    assert run("-o", "out") == 2
