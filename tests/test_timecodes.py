"""Timecodes and frame rates, as files state them and as subtitles count them."""

import subprocess
from fractions import Fraction

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcripts import seeded

from wordclock.media.picture import STANDARD_RATES, frame_rate
from wordclock.media.timecode import start_timecode
from wordclock.smpte import Timecode

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)


def made(path, *flags):
    sources = ["-f", "lavfi", "-i", "testsrc2=s=64x48:r=25:d=1", "-f", "lavfi", "-i", "sine=r=48000:d=1"]
    subprocess.run(["ffmpeg", "-v", "error", *sources, *flags, path], check=True)
    return path


@pytest.mark.parametrize(
    ("label", "rate", "frame"),
    [
        ("10:00:00:00", Fraction(25), 900_000),
        ("01:00:00:00", FILM, 86_400),
        ("01:00:00;00", NTSC, 107_892),
        ("00:01:00;02", NTSC, 1800),
        ("00:10:00;00", 2 * NTSC, 35_964),
    ],
)
def test_a_timecode_counts_frames(label, rate, frame):
    assert Timecode.parse(label).frame(rate) == frame


@seeded
@given(st.integers(0, 2_000_000), st.sampled_from(STANDARD_RATES), st.booleans())
def test_every_frame_has_a_label_of_its_own(frame, rate, is_drop_frame):
    assert Timecode.parse(str(Timecode.of_frame(frame, rate, is_drop_frame))).frame(rate) == frame


@pytest.mark.parametrize(("label", "rate"), [("00:00:00:25", 25), ("00:01:00;00", NTSC), ("01:00:00;00", 25)])
def test_a_label_that_no_frame_has_is_refused(label, rate):
    with pytest.raises(ValueError, match="there is no timecode"):
        Timecode.parse(label).frame(Fraction(rate))


@pytest.mark.parametrize(
    ("name", "flags", "rate", "label"),
    [
        ("a.mxf", "-timecode 10:00:00:00", 25, "10:00:00:00"),
        ("a.mov", "-r 30000/1001 -timecode 00:59:58;02", NTSC, "00:59:58;02"),
        ("a.mkv", "-r 24000/1001 -timecode 01:00:00:00", FILM, "01:00:00:00"),
        ("a.mp4", "-r 15", 15, "None"),
        ("a.wav", "-write_bext 1 -metadata time_reference=1728009600", None, "10:00:00:05"),
    ],
)
def test_a_files_rate_and_timecode_are_read(tmp_path, name, flags, rate, label):
    with av.open(made(tmp_path / name, *flags.split())) as container:
        assert frame_rate(container) == rate
        assert str(start_timecode(container, rate or Fraction(25))) == label
