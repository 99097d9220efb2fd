"""Subtitles for broadcast: start timecodes, frames in TTML, and shot changes."""

import subprocess
from fractions import Fraction
from itertools import pairwise
from xml.etree import ElementTree

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from speech import say, silence, write_wav
from transcripts import PROSE, seeded, segment, transcript, transcripts, written

from wordclock import UsageError
from wordclock.cli import main
from wordclock.formats.reading import read_timed
from wordclock.media import open_audio
from wordclock.options import WriterOptions
from wordclock.subtitles.video_options import shots_of

TTP = "{http://www.w3.org/ns/ttml#parameter}"
NETFLIX = {"style": "netflix", "fps": 24}
SHOTS = "testsrc2=d=2", "smptebars=d=0.4", "mandelbrot,trim=0:2", "testsrc=d=3"


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)


def frames(srt, rate=24):
    return [(round(cue.start * rate / 1000), round(cue.end * rate / 1000)) for cue in cues(srt)]


def cues(text):
    return pysubs2.SSAFile.from_string(text)


def spoken(first, last):
    return segment("We have to go now.", first / 24, (last - first) / 24 / 5)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """Cuts at 2, 2.4 and 4.4 s, a flash at 5.6 s and a fade at the end. Speech starts at 4.6 s."""
    folder = tmp_path_factory.mktemp("film")
    write_wav(folder / "sound.wav", [*silence(4.6), *say("Good morning, my friend."), *silence(1)])
    graph = "".join(f"{source},scale=160:90,setsar=1[{n}];" for n, source in enumerate(SHOTS))
    graph += "[0][1][2][3]concat=4,eq=brightness=0.6:enable='between(n,140,141)',fade=out:st=6.5:d=0.7"
    flags = "-pix_fmt", "yuv420p", "-r", "25", "-timecode", "10:00:00:00"
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        graph.replace("mandelbrot", "mandelbrot=s=160x90"),
        "-i",
        folder / "sound.wav",
        *flags,
        folder / "film.mov",
    )
    return folder / "film.mov"


@pytest.mark.parametrize("name", ["copy.mov", "copy.ts", "copy.mkv"])
def test_cuts_are_found_to_the_frame_but_no_flash_or_fade(film, tmp_path, name):
    ffmpeg("-i", film, "-c:v", "copy", "-c:a", "ac3", tmp_path / name)
    assert shots_of(open_audio(tmp_path / name)) == pytest.approx([2, 2.4, 4.4], abs=0.015)


@pytest.mark.parametrize(
    ("speech", "shown"),
    [
        ((108, 150), (100, 162)),  # speech soon after a cut is shown from the cut
        ((95, 150), (100, 162)),  # and so is speech just before it
        ((90, 150), (88, 162)),  # or else it comes half a second before
        ((40, 80), (40, 98)),  # an end near a cut is two frames before it
        ((40, 97), (40, 98)),  # a cue does not linger into the next shot
        ((40, 120), (40, 132)),  # unless its speech goes on there
        ((130, 170), (130, 182)),
    ],
)
def test_cue_edges_follow_netflix_rules(speech, shown):
    assert frames(written("srt", transcript(spoken(*speech)), shots=[100 / 24], **NETFLIX)) == [shown]


def test_two_cues_change_over_at_the_cut():
    result = transcript(segment(PROSE))
    (_, _), (border, _), *_ = frames(written("srt", result, **NETFLIX))
    (_, end), (start, _), *_ = frames(written("srt", result, shots=[(border - 5) / 24], **NETFLIX))
    assert (end, start) == (border - 7, border - 5)


@seeded
@given(transcripts(), st.lists(st.floats(0, 40), max_size=25))
def test_snapping_keeps_the_limits_and_stays_near_the_speech(result, shots):
    shots = [result["segments"][0]["start"] + time for time in shots]
    plain, moved = (frames(written("srt", result, shots=each, **NETFLIX)) for each in (False, shots))
    assert all(after[0] - before[1] >= 2 for before, after in pairwise(moved))
    for (start, end), (old_start, old_end) in zip(moved, plain, strict=True):
        assert abs(start - old_start) < 12
        assert min(21, old_end - old_start) <= end - start <= max(168, old_end - old_start)


@pytest.mark.parametrize("format", ["srt", "vtt", "ass"])
def test_times_count_from_a_given_timecode(format):
    result, options = transcript(segment(PROSE, 1)), {"fps": 25, "highlight_words": True}
    plain = cues(written(format, result, **options))
    moved = cues(written(format, result, start_timecode="09:59:58:05", **options))
    assert [(cue.start - 35_998_200, cue.end - 35_998_200, cue.text) for cue in moved] == [
        (cue.start, cue.end, cue.text) for cue in plain
    ]


def test_documents_show_timecode_and_json_keeps_the_media_clock():
    result = transcript(segment("Good evening.", 2002.5))
    options = {"start_timecode": "01:00:00:00", "fps": "23.976", "timestamps": True}
    assert "01:33:20" in written("md", result, **options)
    assert written("json", result, **options) == written("json", result)


@pytest.mark.parametrize(
    ("fps", "timecode", "rate", "begin"),
    [
        ("25", "10:00:00:00", ("25", "1 1"), "10:00:01:05"),
        ("23.976", None, ("24", "1000 1001"), "29f"),
        ("29.97", "01:00:00;00", ("30", "1000 1001"), "107928f"),
    ],
)
def test_ttml_states_its_frame_rate_and_counts_frames(tmp_path, fps, timecode, rate, begin):
    result, options = transcript(segment(PROSE, 1.2)), {"fps": fps, "start_timecode": timecode}
    (tmp_path / "a.ttml").write_text(written("ttml", result, **options))
    root = ElementTree.parse(tmp_path / "a.ttml").getroot()
    assert (root.get(f"{TTP}frameRate"), root.get(f"{TTP}frameRateMultiplier")) == rate
    assert root.find(".//{*}p").get("begin") == begin
    read = [cue.stamps[0].ms for cue in read_timed(tmp_path / "a.ttml", None).cues]
    assert read == [cue.start for cue in cues(written("srt", result, **options))]


@pytest.mark.parametrize(
    "options", [{"start_timecode": "10:00"}, {"start_timecode": "00:00:00:25", "fps": 25}]
)
def test_a_wrong_timecode_is_refused(options):
    with pytest.raises(UsageError, match="timecode"):
        WriterOptions(**options)


def test_the_commands_take_rate_timecode_and_shots_from_the_video(film, tmp_path):
    flags = ["--shots", "--start_timecode", "auto", "--style", "netflix", "-f", "srt"]
    assert main([str(film), "--model", "tiny", "-o", str(tmp_path), "-f", "json", *flags]) == 0
    (tmp_path / "late.srt").write_text("1\n00:00:04,600 --> 00:00:06,300\nGood morning, my friend.\n")
    for name in "film.json", "late.srt":
        assert (
            main(["format", str(tmp_path / name), "--media", str(film), "-o", str(tmp_path / "f"), *flags])
            == 0
        )
    align = ["align", str(film), str(tmp_path / "late.srt"), "--model", "tiny", "-o", str(tmp_path / "a")]
    assert main([*align, *flags]) == 0
    for name in "film.srt", "f/film.srt", "f/late.srt", "a/film.srt":
        assert frames((tmp_path / name).read_text(), Fraction(25))[0][0] == 900_110, name


def test_what_a_recording_cannot_tell_is_said(film, tmp_path, capsys):
    (tmp_path / "a.srt").write_text("1\n00:00:04,600 --> 00:00:06,300\nGood morning.\n")
    command = ["format", str(tmp_path / "a.srt"), "-f", "vtt", "-o", str(tmp_path), "--shots"]
    assert main(command) == 1
    assert "--media" in capsys.readouterr().err
    assert main([*command, "--start_timecode", "auto", "--media", str(film.with_name("sound.wav"))]) == 0
    said = capsys.readouterr().err
    assert "no shot changes" in said and "no timecode" in said
    assert cues((tmp_path / "a.vtt").read_text())[0].start == 4600
