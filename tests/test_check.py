"""`wordclock check` and `wordclock format`, through the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from transcripts import PROSE, segment, transcript, written

from wordclock.cli import main
from wordclock.formats import FORMATS
from wordclock.formats.timestamps import srt_stamp

WINDOWS = [
    {"start": 0, "end": 30, "overlap": 0, "valid_start": 0, "valid_end": 28},
    {"start": 26, "end": 56, "overlap": 4, "valid_start": 28, "valid_end": 56},
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path / "cache"))


def save(result, name="talk.json", **options):
    Path(name).write_text(written(name.rpartition(".")[2], result, **options), "utf-8")
    return name


def save_cues(*cues):
    blocks = (
        f"{at}\n{srt_stamp(start)} --> {srt_stamp(end)}\n{text}\n"
        for at, (start, end, text) in enumerate(cues, 1)
    )
    Path("talk.srt").write_text("\n".join(blocks), "utf-8")
    return "talk.srt"


@pytest.fixture
def check(capsys):
    def findings(*arguments):
        status = main(["check", "--json", *arguments])
        report = json.loads(capsys.readouterr().out)
        assert status == (report["errors"] > 0)
        return {
            (finding["severity"], finding["kind"])
            for finding in report["findings"]
            if finding["kind"] != "speed"
        }

    return findings


@pytest.mark.parametrize("format", ["srt", "vtt", "ass", "json"])
@pytest.mark.parametrize("style", ["default", "netflix", "bbc", "vertical"])
@pytest.mark.parametrize(("fps", "highlight"), [(None, False), (None, True), ("23.976", False)])
def test_our_own_output_passes(check, format, style, fps, highlight):
    result = transcript(segment(PROSE, 0.123, 0.3217, pauses={16: 0.7, 54: 1.2}))
    name = save(result, f"talk.{format}", style=style, fps=fps, highlight_words=highlight)
    assert check(name, "--style", style, "--fps", str(fps)) == set()


@pytest.mark.parametrize(
    ("cues", "flags", "expected"),
    [
        ([(0, 2000, "One"), (1500, 3000, "Two")], "", {("error", "overlap")}),
        ([(0, 2000, "One"), (1500, 3000, "{\\an8}A sign")], "", set()),
        ([(5000, 6000, "One"), (1000, 2000, "Two"), (2000, 3000, "Three")], "", {("error", "order")}),
        ([(2000, 1000, "One")], "", {("error", "order")}),
        ([(0, 120, "Hi")], "", {("error", "short")}),
        ([(0, 600, "Hi")], "", {("warning", "short")}),
        ([(0, 600, "Hi")], "--style netflix", {("error", "short")}),
        ([(0, 7100, "Hi")], "--style netflix", {("error", "long")}),
        ([(0, 1000, "One"), (31_000, 32_000, "Two")], "", {("warning", "long_gap")}),
        ([(0, 5000, "x" * 43)], "--style netflix", {("error", "line_width")}),
        ([(0, 5000, f"<i>{'x' * 42}</i>")], "--style netflix", set()),
        ([(0, 5000, "x" * 21)], "--max-line-width 20", {("error", "line_width")}),
        ([(0, 5000, "あ" * 14)], "--style netflix", {("error", "line_width")}),
        ([(0, 5000, "字" * 14)], "--style netflix", set()),
        ([(0, 5000, "字" * 14)], "--style netflix --language ja", {("error", "line_width")}),
        ([(0, 5000, "字" * 14)], "--style netflix --language Japanese", {("error", "line_width")}),
        ([(0, 5000, "a\nb\nc")], "--style bbc", {("error", "line_count")}),
        ([(0, 1000, "One"), (1040, 2000, "Two")], "--style netflix", {("error", "gap")}),
        ([(0, 1000, "One"), (1300, 2300, "Two")], "--style netflix", {("warning", "flicker")}),
        ([(10, 1000, "One")], "--fps 25", {("warning", "frame")}),
        (
            [(0, 2000, "We went to the shop."), (2000, 4000, "To the shop and back")],
            "",
            {("warning", "repeat")},
        ),
    ],
)
def test_each_fault_in_subtitles_is_found(check, cues, flags, expected):
    assert check(save_cues(*cues), *flags.split()) == expected


def test_a_repeat_at_a_seam_is_an_error_only_over_the_same_time(check):
    def repeated(first, second):
        segments = segment("and so we went home", first), segment("went home for dinner", second)
        return check(save(transcript(*segments, windows=WINDOWS))) - {("warning", "long_gap")}

    assert ("error", "repeat") in repeated(27, 28)
    assert repeated(27, 28.7) == {("warning", "repeat")}
    assert repeated(7, 8.7) == set()


def test_a_transcripts_holes_and_word_times_are_checked(check):
    hole = {"kind": "hole", "start": 2, "end": 5, "message": "speech that could not be transcribed"}
    assert check(save(transcript(segment("Hello to you"), warnings=[hole]))) == {("error", "hole")}
    assert check(save(transcript(segment("Hello to you"), duration=60))) == {("warning", "long_gap")}
    assert check(save(transcript(segment("Hello to you"), segment("and you", 0.8)))) == {("error", "overlap")}
    both = segment("Hello to you", speaker="A"), segment("and you", 0.8, speaker="B")
    assert check(save(transcript(*both))) == set()


def test_a_segment_that_openai_whisper_emptied_is_no_fault(check):
    emptied = {"start": 1, "end": 1, "text": "", "words": []}
    assert check(save(transcript(segment("Hello to you"), emptied))) == set()


def test_a_given_language_sets_the_limits_of_every_segment(capsys):
    name = save(transcript({**segment("Eighteen of them", 0, 0.125), "language": "en"}, duration=0.86))
    for flags, findings in (([], 0), (["--language", "de"], 1), (["--language", "eng"], 0)):
        main(["check", "--json", name, *flags])
        assert json.loads(capsys.readouterr().out)["warnings"] == findings


def test_the_table_gives_times_and_shows_text_as_text(capsys):
    assert main(["check", save_cues((61_000, 61_100, "[bold]Hi\x1b[2J")), "gone.srt", "notes.doc"]) == 1
    shown = capsys.readouterr()
    assert "01:01.000" in shown.out and "[bold]Hi" in shown.out and "\x1b" not in shown.out
    assert "characters a second" in shown.out and "talk.srt: 1 error, 1 warning" in shown.out
    assert len(shown.err.splitlines()) == 2


def test_format_writes_every_format_and_spares_its_input():
    before = Path(save(transcript(segment(PROSE)))).read_text()
    Path("talk.mp4").touch()
    flags = [f"-f{format}" for format in FORMATS if format != "rttm"]  # which needs speakers
    assert main(["format", "talk.json", *flags, "--style", "vertical"]) == 0
    assert Path("talk.json").read_text() == before == Path("talk.new.json").read_text()
    assert Path("talk.srt").read_text() == written("srt", transcript(segment(PROSE)), style="vertical")
    assert 'src="talk.mp4"' in Path("talk.html").read_text()
    assert Path("talk.ctm").read_text().startswith("talk 1 0.000 0.320 The 0.900\n")


def test_format_gives_each_input_an_output_of_its_own():
    names = save(transcript(segment("One"))), save(transcript(segment("Two")), "talk.new.json")
    assert main(["format", *names, "-f", "json"]) == 0
    texts = [json.loads(path.read_text())["text"] for path in Path().glob("*.json")]
    assert sorted(texts) == [" One", " One", " Two", " Two"]


def test_format_keeps_an_edited_file_and_goes_on_past_a_bad_input(capsys):
    Path("talk.srt").write_text("my edits")
    Path("bad.json").write_text("{")
    assert main(["format", "bad.json", save(transcript(segment(PROSE))), "-f", "srt"]) == 1
    assert Path("talk.srt.1.bak").read_text() == "my edits" and "harbour" in Path("talk.srt").read_text()
    assert "bad.json: not JSON" in capsys.readouterr().err


@pytest.mark.parametrize("flags", ["", "-f pdf", "-f srt --fps fast", "-f srt other/talk.json"])
def test_wrong_usage_of_format_writes_nothing(flags):
    assert main(["format", save(transcript(segment(PROSE))), *flags.split()]) == 2
    assert [path.name for path in Path().iterdir()] == ["talk.json"]


def test_format_loads_nothing_heavy():
    save(transcript(segment(PROSE)))
    script = "import sys, wordclock.cli as c; c.main('format talk.json -f all'.split()); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "wordclock.formats.srt" in loaded
    assert not {"numpy", "numba", "av", "openvino", "torch", "rich", "pysubs2", "regex"} & set(loaded.split())
