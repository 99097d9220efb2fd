"""Every format, as independent readers see it."""

import copy
import csv
import io
import json
import re
import subprocess
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from transcripts import HOSTILE, PROSE, seeded, segment, transcript, transcripts, words_of, written

from wordclock.errors import OutputError, UsageError
from wordclock.formats import FORMATS, expand_formats, get_writer
from wordclock.formats.readers.prose import office_text

hostile = transcripts(vocabulary=HOSTILE)
TTML = "{http://www.w3.org/ns/ttml}"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path / "cache"))


def seen(text):
    """The words as a viewer reads them: control marks have no width, and full-width braces are braces."""
    return re.sub("[\u2060\u202b\u202c]", "", text).replace("｛", "{").replace("｝", "}").split()


def events(text, format):
    return pysubs2.SSAFile.from_string(text, format).events


@seeded
@given(hostile, st.sampled_from(["srt", "ass"]))
def test_any_text_stays_text_for_pysubs2(result, format):
    cues = events(written(format, result), format)
    assert seen(" ".join(cue.plaintext for cue in cues)) == words_of(result)
    assert all(cue.start < cue.end for cue in cues)
    assert all(before.end <= after.start for before, after in pairwise(cues))


def test_pysubs2_reads_the_same_cues_from_each_subtitle_format():
    result = transcript(segment(PROSE, 3590))
    read = {format: events(written(format, result), format) for format in ("srt", "vtt", "ttml", "ass")}
    for cues in read.values():
        assert [seen(cue.plaintext) for cue in cues] == [seen(cue.plaintext) for cue in read["srt"]]
        assert [cue.start for cue in cues] == pytest.approx([cue.start for cue in read["srt"]], abs=10)


@seeded
@given(hostile, st.sampled_from([None, "25"]))
def test_highlighting_gives_each_word_a_cue_of_its_own(result, fps):
    cues = events(written("srt", result, highlight_words=True, fps=fps), "srt")
    marked = [word for cue in cues for word in re.findall(r"\{\\u1\}(.*?)\{\\u0\}", cue.text)]
    assert seen(" ".join(marked)) == words_of(result)
    assert all(cue.start < cue.end for cue in cues)
    assert all(before.end <= after.start for before, after in pairwise(cues))


def test_a_pause_between_highlighted_words_shows_the_plain_text():
    text = written("vtt", transcript(segment("Good day", 1, 0.5, pauses={1: 0.25})), highlight_words=True)
    assert text == (
        "WEBVTT\n\n00:01.000 --> 00:01.500\n<u>Good</u> day\n\n00:01.500 --> 00:01.750\nGood day\n\n"
        "00:01.750 --> 00:02.250\nGood <u>day</u>\n\n00:02.250 --> 00:02.750\nGood day\n\n"
    )


@seeded
@given(hostile)
def test_karaoke_tags_add_up_to_each_words_own_time(result):
    spans, texts = [], []
    for cue in events(written("ass", result, highlight_words=True), "ass"):
        now = cue.start
        for length, text in re.findall(r"\{\\k(\d+)\}([^{]*)", cue.text):
            assert int(length) > 0
            if word := seen(text.replace("\\N", " ")):
                spans.append(now)
                texts += word
            now += 10 * int(length)
        assert now <= cue.end
    assert texts == words_of(result)
    starts = [1000 * word["start"] for each in result["segments"] for word in each["words"]]
    assert np.median(np.abs(np.subtract(spans, starts))) <= 6


@seeded
@given(hostile)
def test_inline_timestamps_rise_strictly_inside_their_cue(result):
    blocks = written("vtt", result, inline_timestamps=True).split("\n\n")[1:-1]
    stamp = r"(?:(\d\d):)?(\d\d):(\d\d\.\d{3})"
    tags = 0
    for block in blocks:
        found = re.findall(stamp + r"(?= -->|\n|>)", block.replace("&gt;", " ").replace("\n", "\n ", 1))
        start, end, *inner = (
            3600 * int(hours or 0) + 60 * int(minutes) + float(rest) for hours, minutes, rest in found
        )
        assert all(before < after for before, after in pairwise([start, *inner, end]))
        tags += len(inner)
    assert tags == len(words_of(result)) - len(blocks)


@seeded
@given(transcripts(vocabulary=[*HOSTILE, "a\x07b"], speakers=('<"A">', "B & C")))
def test_ttml_is_well_formed_and_keeps_any_text(result):
    root = ElementTree.fromstring(written("ttml", result, max_line_count=1).encode())
    assert root.get("{http://www.w3.org/XML/1998/namespace}lang") == "en"
    texts = " ".join(" ".join(paragraph.itertext()) for paragraph in root.iter(f"{TTML}p"))
    assert sorted(texts.split()) == sorted(" ".join(words_of(result)).replace("\x07", " ").split())


@seeded
@given(result=transcripts(vocabulary=HOSTILE, speakers=('Ann "A"', "Bo")))
def test_praatio_reads_a_tier_for_each_speaker(result, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "words.TextGrid"
    path.write_text(written("textgrid", result), "utf-8")
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True)
    for tier in grid.tiers:
        words = [
            word for each in result["segments"] if each["speaker"] == tier.name for word in each["words"]
        ]
        labelled = [entry for entry in tier.entries if entry.label]
        assert [entry.label for entry in labelled] == [word["word"].strip() for word in words]
        assert [entry.end for entry in labelled] == pytest.approx(
            [word["end"] for word in words], abs=0.00051
        )
        assert all(before.end == after.start for before, after in pairwise(tier.entries))
        assert (tier.entries[0].start, tier.entries[-1].end) == (0, grid.maxTimestamp)
    assert set(grid.tierNames) == {each["speaker"] for each in result["segments"]}


@seeded
@given(hostile)
def test_tsv_cells_are_never_formulas(result):
    header, *rows = csv.reader(io.StringIO(written("tsv", result)), delimiter="\t")
    assert header == ["start", "end", "text"]
    for (start, end, text), each in zip(rows, result["segments"], strict=True):
        assert (int(start), int(end)) == (round(1000 * each["start"]), round(1000 * each["end"]))
        assert text[0] not in "=+-@" and text in (each["text"].strip(), "'" + each["text"].strip())


@seeded
@given(hostile)
def test_ctm_and_lrc_keep_every_word(result):
    rows = [line.split(" ") for line in written("ctm", result).splitlines()]
    letters = [
        [re.sub(r"\W", "", word) for word in words] for words in (words_of(result), [row[4] for row in rows])
    ]
    assert list(filter(None, letters[0])) == list(filter(None, letters[1]))
    assert all(len(row) == 6 and float(row[3]) > 0 for row in rows)
    for inline in (False, True):
        lyrics = written("lrc", result, inline_timestamps=inline)
        assert seen(re.sub(r"[\[<](\d+:\d\d\.\d\d|\w+:[^\]]*)[\]>]", "", lyrics)) == words_of(result)


@seeded
@given(hostile)
def test_json_rounds_times_to_milliseconds_and_changes_nothing_else(result):
    saved = json.loads(written("json", result))
    assert saved["text"] == result["text"] and words_of(saved) == words_of(result)
    words = [word for each in saved["segments"] for word in each["words"]]
    assert all(word["start"] < word["end"] == round(word["end"], 3) for word in words)
    assert written("srt", saved) == written("srt", result)


def test_json_is_valid_with_numpy_numbers_and_infinities():
    result = transcript(segment("Hi"))
    result["segments"][0].update(avg_logprob=-np.inf, tokens=np.array([1, 2]), end=np.float32(0.32))
    (saved,) = json.loads(written("json", result))["segments"]
    assert (saved["avg_logprob"], saved["tokens"], saved["end"]) == (None, [1, 2], 0.32)


def test_a_time_just_under_the_minute_carries_over():
    result = transcript({"start": 59.9996, "end": 3599.9996, "text": " Hi"})
    assert "00:01:00,000 --> 01:00:00,000" in written("srt", result)
    assert "01:00.000 --> 01:00:00.000" in written("vtt", result)
    assert "0:01:00.00,1:00:00.00" in written("ass", result)


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "rttm"])
def test_unspoken_words_appear_only_in_json_and_documents(format):
    said = segment("Hello there friend")
    said["words"][1].update(spoken=False, end=said["words"][1]["start"])
    text = written(format, transcript(said))
    text = office_text(text) if format == "docx" else text
    assert "friend" in text and ("there" in text) == (format in ("json", "txt", "html", "md", "docx"))


@pytest.mark.parametrize("format", FORMATS)
def test_a_transcript_without_speech_gives_a_file_without_words(format):
    text = written(format, transcript())
    assert (text == "") == (format in ("txt", "srt", "lrc", "ctm", "rttm", "md"))


def test_speakers_are_named_where_the_format_has_a_place():
    result = transcript(
        segment("Good morning to you", speaker="Ann, <1>"), segment("And to you", 3, speaker="Bo")
    )
    assert "<v Ann, &lt;1&gt;>Good morning" in written("vtt", result)
    assert [cue.name for cue in events(written("ass", result), "ass")] == ["Ann; <1>", "Bo"]
    assert written("txt", result).splitlines()[1] == "Bo: And to you"
    assert [line.split()[1] for line in written("ctm", result).splitlines()] == list("1111111")


def test_ctm_refuses_to_invent_word_times():
    with pytest.raises(OutputError, match="needs word times"):
        written("ctm", transcript({"start": 0, "end": 1, "text": " Hi there"}))


def lit_pixels(path, seconds):
    command = [
        "ffmpeg",
        "-v",
        "warning",
        "-f",
        "lavfi",
        "-i",
        "color=black:640x360:r=10",
        "-ss",
        str(seconds),
    ]
    command += ["-vf", f"subtitles={path.name}", "-frames:v", "1", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    frame = subprocess.run(command, cwd=path.parent, capture_output=True, check=True).stdout
    return np.frombuffer(frame, np.uint8).reshape(360, 640, 3) > 128


@pytest.mark.parametrize("format", ["srt", "vtt", "ass"])
def test_libass_draws_text_that_looks_like_markup(format, tmp_path):
    texts = ["x x", "x {note} x", "x {\\an8} x", "x <font> x"]
    if format != "vtt":  # where a backslash is ordinary text, though ffmpeg passes it on as a code
        texts.append("x \\N\\N x")
    path = tmp_path / f"cues.{format}"
    path.write_text(
        written(format, transcript(*(segment(text, 4 * at) for at, text in enumerate(texts)))), "utf-8"
    )
    plain, *others = (lit_pixels(path, 4 * at + 0.3).any(axis=2) for at in range(len(texts)))
    for frame in others:
        assert frame.any(axis=0).sum() > 2 * plain.any(axis=0).sum()
        assert frame.any(axis=1).sum() < 30 and not frame[:180].any()  # one line, at the bottom


def test_right_to_left_karaoke_fills_from_the_right(tmp_path):
    path = tmp_path / "cues.ass"
    path.write_text(
        written("ass", transcript(segment("שלום לכל העולם", 0, 1), language="he"), highlight_words=True),
        "utf-8",
    )
    frame = lit_pixels(path, 0.5)
    sung, waiting = frame[..., 0] & ~frame[..., 2], frame.all(axis=2)
    assert np.nonzero(sung)[1].mean() > np.nonzero(waiting)[1].mean()


def test_a_right_to_left_line_of_srt_ends_on_the_left(tmp_path):
    path = tmp_path / "cues.srt"
    path.write_text(written("srt", transcript(segment("שלום לכל העולם......", 0, 1), language="he")), "utf-8")
    rows, columns = np.nonzero(lit_pixels(path, 0.5).any(axis=2))
    left, right = rows[columns < columns.min() + 15], rows[columns > columns.max() - 15]
    assert 2 * np.ptp(left) < np.ptp(right)  # dots are lower than letters
    assert "\nשלום לכל העולם\n" in written("srt", transcript(segment("שלום לכל העולם"), language="he"))


def test_all_is_the_five_basic_formats():
    assert expand_formats(["SRT", "all", "ass", "srt"]) == ["srt", "txt", "vtt", "tsv", "json", "ass"]
    with pytest.raises(UsageError, match="pdf"):
        expand_formats(["pdf"])


def test_get_writer_takes_openai_whispers_result_and_calls(tmp_path):
    result = {"text": " " + PROSE, "segments": [segment(PROSE, pace=0.25)], "language": "en", "mine": 1}
    before = copy.deepcopy(result)
    arguments = {"max_line_width": 20, "max_line_count": 1, "max_words_per_line": None, "model": "base"}
    get_writer("all", tmp_path / "out")(result, "media/ep.1.mp4", arguments)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"ep.1.{format}" for format in ("json", "srt", "tsv", "txt", "vtt")
    ]
    assert result == before == json.loads((tmp_path / "out/ep.1.json").read_text())
    file = io.StringIO()
    get_writer("srt", ".").write_result(result, file=file, max_line_width=20, max_line_count=1)
    assert file.getvalue() == (tmp_path / "out/ep.1.srt").read_text()
    assert max(len(cue.text) for cue in events(file.getvalue(), "srt")) <= 20
    with pytest.raises(UsageError, match="max_width"):
        get_writer("srt", ".").write_result(result, file, max_width=20)


def test_a_writer_takes_false_and_zero_where_they_mean_something():
    result = transcript(segment("Hello there.", speaker="Ann"))
    get_writer("md", ".").write_result(result, file := io.StringIO(), speaker_labels=False)
    assert file.getvalue() == "Hello there.\n"
    get_writer("ass", ".").write_result(result, file := io.StringIO(), {"max_line_width": 0}, margin=0)
    assert pysubs2.SSAFile.from_string(file.getvalue()).styles["Default"].marginv == 0


def test_a_language_with_a_region_breaks_its_lines_like_the_language():
    plain, regional = (transcript(segment(PROSE), language=tag) for tag in ("en", "en-US"))
    assert written("srt", regional, max_line_width=24) == written("srt", plain, max_line_width=24)
