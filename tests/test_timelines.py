"""Timelines, read back by OpenTimelineIO, hold the frames of the cut video."""

from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from footage import frames_of, record

import wordclock

FORMATS = ["edl", "fcpxml", "xml", "otio"]
NAME = 'Ann\'s <b> & "é"'


def read_back(path, rate):
    """For each track, the source's frame at each frame of the timeline."""
    if path.suffix == ".fcpxml":  # OpenTimelineIO's reader rounds these fractions down, and 29.97 to 29
        frames = []
        for clip in ElementTree.parse(path).iter("asset-clip"):
            offset, start, length = (
                Fraction(clip.get(n)[:-1]) * rate for n in ("offset", "start", "duration")
            )
            assert offset == len(frames) and start.denominator == length.denominator == 1
            frames += range(int(start), int(start + length))
        return [frames]
    timeline = otio.adapters.read_from_file(
        str(path), **{"rate": float(rate)} if path.suffix == ".edl" else {}
    )
    spans = ([clip.source_range for clip in track] for track in timeline.tracks)
    return [
        [round(span.start_time.value) + step for span in track for step in range(round(span.duration.value))]
        for track in spans
    ]


@pytest.mark.parametrize(
    "rate, timecode, first",
    [
        ("25", "10:00:00:00", 900_000),
        ("30000/1001", "00:59:58;00", 107_832),
        ("24000/1001", "00:00:00:00", 0),
    ],
)
def test_every_timeline_has_the_frames_of_the_cut_video(tmp_path, rate, timecode, first):
    made = record(tmp_path, "talk.mov", f"-ac 2 -timecode {timecode}", rate=rate)
    source = made.rename(tmp_path / f"{NAME}.mov")
    result = wordclock.cut(
        source, tmp_path, formats=FORMATS, transcript=tmp_path / "talk.json", max_pause=0.1
    )
    shown = [first + number for number in frames_of(result.media)[1]]
    for format in FORMATS:
        tracks = read_back(tmp_path / f"{NAME}.cut.{format}", Fraction(rate))
        assert len(tracks) >= (format != "fcpxml") + 1 and all(track == shown for track in tracks), format
    clips = otio.adapters.read_from_file(str(tmp_path / f"{NAME}.cut.fcpxml"))[0].find_clips()
    assert {unquote(clip.media_reference.target_url) for clip in clips} == {f"file://{source}"}


def test_sound_alone_gets_a_timeline_of_sound_and_no_media_if_so_asked(tmp_path):
    source = record(tmp_path, "talk.wav", rate=None)
    result = wordclock.cut(source, tmp_path, formats=FORMATS, timeline_only=True, fps=25)
    assert result.media is None and not Path(tmp_path, "talk.cut.wav").exists()
    (frames,), *others = (read_back(tmp_path / f"talk.cut.{format}", 25) for format in FORMATS)
    assert others == [[frames]] * 3 and len(frames) == round(25 * result.transcript["duration"])
    for cut in result.cuts:
        assert round(12.5 * (cut["start"] + cut["end"])) not in frames
