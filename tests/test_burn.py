"""`burn`: what the frames show, and what becomes of the rest of the video."""

import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pysubs2
import pytest
from footage import frames_of, lateness, record, save_transcript, sound_of
from recordings import ffmpeg

import wordclock
from wordclock.cli import main

GOLD = 255, 215, 0


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def video(text, size="640x360", name="talk.mp4", encoding="", **details):
    """Three dark seconds. Word n is spoken from 0.2 + 0.5 n for 0.3 s."""
    sources = f"-f lavfi -i color=0x202020:s={size}:r=10:d=3 -f lavfi -i sine=d=3"
    path = ffmpeg(".", f"{sources} -preset ultrafast {encoding} {name}")
    save_transcript(path, [(w, 0.2 + n / 2, 0.5 + n / 2) for n, w in enumerate(text.split())], 3, **details)
    return path


def frame_at(path, seconds, format="rgb24"):
    with av.open(f"file:{path}") as container:
        frames = container.decode(video=0)
        return next(frame for frame in frames if frame.time > seconds - 0.01).to_ndarray(format=format)


def where(frame, colour=(255, 255, 255)):
    """The rows and the columns of the pixels of a colour."""
    return np.nonzero((abs(frame.astype(int) - colour) < 40).all(axis=2))


@pytest.mark.parametrize("text, language, direction", [("one two", "en", 1), ("مرحبا بكم", "ar", -1)])
def test_only_the_spoken_word_is_coloured_and_it_moves_in_reading_order(text, language, direction):
    made = wordclock.burn(video(text, language=language), style="social")
    first, pause, second = (frame_at(made, time) for time in (0.3, 0.6, 0.8))
    assert direction * (where(second, GOLD)[1].mean() - where(first, GOLD)[1].mean()) > 30
    assert len(where(first)[0]) > 100 and len(where(pause)[0]) > 200 and not len(where(pause, GOLD)[0])
    assert not len(where(frame_at(made, 0.1))[0]) and not len(where(frame_at(made, 2.5))[0])


def test_a_turned_video_comes_out_upright_and_clear_of_the_buttons():
    flat = video(
        "WWWWWWW MMMMMMM Donaudampfschifffahrtsgesellschaft", encoding="-vf drawbox=w=20:c=red:t=fill"
    )
    with av.open(flat) as source, av.open("phone.mov", "w") as phone:
        streams = [phone.add_stream_from_template(stream, opaque=True) for stream in source.streams]
        streams[0].set_display_rotation(-90)
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = streams[packet.stream.index]
            phone.mux(packet)
    made = wordclock.burn("phone.mov", transcript="talk.json", style="social")
    for time in 0.3, 1.3:
        frame = frame_at(made, time)
        rows, columns = np.nonzero(frame[..., 1] > 150)
        assert frame.shape == (640, 360, 3) and where(frame, (255, 0, 0))[0].max() < 25
        assert 0.5 < rows.max() / 640 < 0.66 and 0.11 < columns.min() / 360 < columns.max() / 360 < 0.89


def test_the_ass_file_has_the_same_look():
    look = ["--style", "social", "--color", "cyan", "--highlight_color", "#ff00ff", "--position", "top"]
    video("one two three", size="360x640")
    assert main(["burn", "talk.mp4", *look]) == 0 and main(["format", "talk.json", "-f", "ass", *look]) == 0
    drawn = ffmpeg(".", "-i talk.mp4 -vf ass=talk.ass -crf 10 drawn.mp4")
    for colour in (0, 255, 255), (255, 0, 255):
        ours, theirs = (where(frame_at(path, 0.8), colour) for path in ("talk.captioned.mp4", drawn))
        np.testing.assert_allclose(np.mean(ours, axis=1), np.mean(theirs, axis=1), atol=3)
        assert ours[0].max() < 200
    assert [cue.plaintext for cue in pysubs2.load("talk.ass")] == ["one two three"]


def test_names_and_words_stay_text():
    def lit(text):
        source = video(text).rename(name := "-a'b: [c],{d}\\ %d.mp4")
        Path("talk.json").rename(source.with_suffix(".json"))
        return where(frame_at(wordclock.burn(name, "o'ut:"), 0.5))

    plain = lit("x x")
    for text in "x {\\an8} x", "x \\N\\N x", "x \\{a} x":
        rows, columns = lit(text)
        assert np.ptp(columns) > 2 * np.ptp(plain[1]) and np.ptp(rows) < 30 and rows.min() > 300


@pytest.mark.parametrize(
    "name, encoding, details",
    [
        ("late.mkv", "-c:a flac -output_ts_offset 10", {"rate": "24000/1001"}),
        ("air.ts", "-c:v libx264 -flags +ildct -c:a ac3 -ac 6 -ar 48000", {}),
        ("odd.mov", "-c:v png -vf format=rgb24,pad=65:33 -c:a pcm_s24le", {}),
    ],
)
@pytest.mark.parametrize("soft", [False, True])
def test_every_frame_and_sound_keeps_its_time(tmp_path, name, encoding, details, soft):
    source = record(tmp_path, name, encoding, seconds=3, **details)
    made, word = wordclock.burn(source, soft=soft, font_size=8), {"start": 1, "end": 2}
    np.testing.assert_allclose(frames_of(made), frames_of(source), atol=0.002)
    assert abs(lateness(sound_of(source), sound_of(made), word, word)) < 0.002


@pytest.mark.parametrize("kept", ["eq(n\\,0)", "lt(mod(n\\,25)\\,2)"])
def test_captions_come_and_go_while_the_picture_stands_still(kept):
    made = wordclock.burn(video("one", encoding=f"-vf select={kept} -fps_mode vfr"))
    assert [bool(len(where(frame_at(made, time))[0])) for time in (0.1, 0.3, 2.0)] == [False, True, False]


def test_captions_follow_a_clock_that_does_not_start_at_0():
    made = wordclock.burn(video("one", name="air.ts", encoding="-c:v libx264 -c:a aac -output_ts_offset 100"))
    assert [bool(len(where(frame_at(made, time))[0])) for time in (0.1, 0.3, 2.0)] == [False, True, False]


def test_hdr_stays_hdr_and_its_captions_do_not_dazzle():
    hdr = "-c:v libx265 -x265-params log-level=0 -pix_fmt yuv420p10le -color_trc smpte2084 -colorspace 9"
    made = wordclock.burn(video("one", "320x180", encoding=hdr), font_size=400)
    with av.open(made) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.color_trc) == ("hevc", "yuv420p10le", 16)
    assert np.median((luma := frame_at(made, 0.3, "gray"))[luma > 100]) == pytest.approx(0.58 * 255, abs=8)


def test_soft_copies_the_streams_and_keeps_other_subtitles():
    def packets(path):
        with av.open(path) as container:
            return [bytes(packet) for packet in container.demux(video=0)]

    Path("own.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nMine\n")
    source = video("Grüß Gott", encoding="", language="de")
    ffmpeg(".", "-i talk.mp4 -i own.srt -c copy -c:s mov_text both.mp4")
    made = wordclock.burn("both.mp4", soft=True, transcript="talk.json")
    with av.open(made) as container:
        assert [stream.language for stream in container.streams.subtitles] == ["deu", "und"]
    texts = [ffmpeg(".", f"-i {made} -map 0:s:{n} back.srt").read_text("utf-8") for n in (0, 1)]
    assert "00:00:00,200 -->" in texts[0] and "Grüß Gott" in texts[0] and "Mine" in texts[1]
    assert packets(made) == packets(source)


def test_a_font_is_a_name_or_a_file(caplog):
    listed = subprocess.run(["fc-match", "-f", "%{file}", "DejaVu Sans Mono"], capture_output=True, text=True)
    Path("my, font's.ttf").write_bytes(Path(listed.stdout).read_bytes())
    source = video("iiiiii")
    widths = [
        np.ptp(where(frame_at(wordclock.burn(source, font=font, font_size=150), 0.3))[1])
        for font in ("my, font's.ttf", "DejaVu Sans Mono", "No Such Face")
    ]
    assert widths[0] == pytest.approx(widths[1], abs=2) and widths[0] > 1.5 * widths[2]
    assert [record.getMessage()[:23] for record in caplog.records if "font" in record.msg] == [
        "the font 'No Such Face'"
    ]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("talk.mp4", 1, "no installed font has the letter"),
        ("talk.mp4 --font talk.ttf", 1, "talk.ttf: No such file"),
        ("talk.mp4 --color 12345", 2, "a colour must be"),
        ("sound.wav", 1, "no picture"),
    ],
)
def test_what_cannot_be_done_is_said_and_leaves_no_video(arguments, status, message, capsys):
    video("one two \U00030edd\U0002f9f0\U00018b00")
    ffmpeg(".", "-i talk.mp4 sound.wav")
    assert main(["burn", *arguments.split()]) == status and message in capsys.readouterr().err
    assert not [*Path().glob("*captioned*"), *Path().glob(".*")]


def test_without_the_extra_the_system_s_ffmpeg_is_used_or_the_extra_is_named(monkeypatch):
    source, steps = video("one"), []
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    made = wordclock.burn(source, progress=lambda *seconds: steps.append(seconds))
    assert len(where(frame_at(made, 0.3))[0]) and steps[-1] == pytest.approx((3, 3), abs=0.1)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(wordclock.UsageError, match=r"wordclock\[burn\]"):
        wordclock.burn(source)
