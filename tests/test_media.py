"""The reader, judged by the samples: whatever the file, the same sound at the same time."""

import hashlib
import io
import logging
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import CASES, PICTURE, ffmpeg, joined, overwrite, passage, recording
from speech import RATE, silence, write_wav

from wordclock.errors import InputError
from wordclock.media import open_audio
from wordclock.media.clock import Clock


def decoded(audio):
    blocks = list(audio.blocks())
    assert all(
        block.dtype == np.float32 and block.ndim == 1 and 0 < len(block) < 7 * RATE for block in blocks
    )
    return np.concatenate([silence(0), *blocks])


def match(samples, at, delay=0):
    """How late the clean recording's four seconds from `at` are found, and how alike they sound (0 to 1)."""
    wanted = passage()[at * RATE :][: 4 * RATE]
    around = np.pad(samples, (RATE, 6 * RATE))[round((at + delay) * RATE) :][: 6 * RATE]
    fit = np.fft.irfft(np.fft.rfft(around, 1 << 17) * np.fft.rfft(wanted, 1 << 17).conj())[: 2 * RATE]
    best = fit.argmax()
    return best / RATE - 1, fit[best] / np.linalg.norm(wanted) / np.linalg.norm(around[best:][: len(wanted)])


def kinds(audio):
    return [notice["kind"] for notice in audio.warnings]


@pytest.fixture
def folder(tmp_path):
    write_wav(tmp_path / "clean.wav", passage())
    return tmp_path


@pytest.mark.parametrize("case", CASES)
def test_the_same_sound_at_the_same_time(case):
    _, delay, warned = CASES[case]
    audio = open_audio(recording(case))
    samples = decoded(audio)
    for at in (0, 20):
        lateness, likeness = match(samples, at, delay)
        assert abs(lateness) < (0.025 if case in ("changing ts", "zeroed aac") else 0.002)
        assert likeness > 0.95
    assert len(samples) / RATE == pytest.approx(24 + delay, abs=0.1)
    assert kinds(audio) == warned


def test_a_warning_covers_what_is_missing():
    audio = open_audio(recording("missing packets"))
    samples = decoded(audio)
    assert (audio.warnings[0]["start"], audio.warnings[0]["end"]) == pytest.approx((10, 15), abs=0.15)
    assert not samples[round(10.2 * RATE) : 15 * RATE].any()
    assert np.array_equal(decoded(audio), samples) and len(audio.warnings) == 1


@pytest.mark.parametrize("name", ["joined.aac", "joined.mp3", "joined.ts", "joined.ogg", "joined.opus"])
def test_rate_and_channels_change_between_files_joined_end_to_end(folder, name):
    audio = open_audio(joined(folder, name, "-ar 24000 -ac 2", "-ar 16000 -ac 1", "-ar 48000 -ac 2"))
    samples = decoded(audio)
    for at in (0, 12, 20):
        lateness, likeness = match(samples, at)
        assert -0.002 < lateness < 0.2  # each part brings its own padding
        assert likeness > 0.95
    assert set(kinds(audio)) <= {"clock"}


@pytest.mark.parametrize(
    "encoding", ["-q:a 5", "-ar 44100 -abr 1 -b:a 64k", "-ar 48000 -q:a 2 -write_id3v1 1"]
)
def test_the_header_of_an_mp3_tells_how_much_damage_took(folder, encoding):
    path = ffmpeg(folder, f"-i clean.wav -metadata title=talk {encoding} varying.mp3")
    content = path.read_bytes()
    for places in (0.25,), (0.33,), (0.5,), (0.66,), (0.3, 0.4, 0.7):
        path.write_bytes(content)
        for at in places:
            overwrite(path, at)
        audio = open_audio(path)
        assert abs(match(decoded(audio), 20)[0]) < 0.002
        assert kinds(audio) == ["damage"] * len(places)


def test_the_header_of_an_mp3_that_was_also_cut_tells_nothing(folder):
    path = overwrite(ffmpeg(folder, "-i clean.wav -ar 44100 steady.mp3"), 0.25)
    path.write_bytes(path.read_bytes()[: int(0.8 * path.stat().st_size)])
    assert abs(match(decoded(open_audio(path)), 12)[0]) < 0.002


def test_damage_in_bare_aac_takes_no_more_than_its_own_bytes(folder):
    hiss = np.random.default_rng(0).normal(0, 0.01, 24 * RATE)  # as in a room; digital silence takes no bytes
    write_wav(folder / "room.wav", passage() + hiss)
    content = ffmpeg(folder, "-i room.wav -ar 24000 -b:a 32k room.aac").read_bytes()
    false_header, lateness = bytes.fromhex("fff15840fffffc"), []  # of a frame of 8 KB
    for seed in range(12):
        random = np.random.default_rng(seed)
        start = int(random.uniform(0.2, 0.7) * len(content))
        junk = random.bytes(1024) + false_header + random.bytes(1017)
        audio = open_audio(content[:start] + junk + content[start + len(junk) :])
        lateness.append(abs(match(decoded(audio), 20)[0]))
        (notice,) = audio.warnings
        assert notice["kind"] == "damage" and notice["end"] - notice["start"] < 0.7
    assert np.mean(lateness) < 0.02


def test_tags_between_the_segments_of_a_broadcast_take_no_time():
    with av.open(str(recording("bare aac"))) as container:
        frames = [bytes(packet) for packet in container.demux()]
    tag = b"ID3\x04\0\0\0\0\x08\0" + bytes(1024)
    audio = open_audio(b"".join(tag * (index % 50 == 0) + frame for index, frame in enumerate(frames)))
    assert np.array_equal(decoded(audio), decoded(open_audio(recording("bare aac"))))
    assert not audio.warnings


def restamped(folder, change):
    """PCM in NUT, which keeps any timestamp, in packets of 0.1 s at the times that `change` gives."""
    path = folder / "restamped.nut"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("pcm_f32le", rate=RATE, layout="mono")
        for index, piece in enumerate(passage().reshape(240, 1, -1)):
            frame = av.AudioFrame.from_ndarray(piece, "flt", "mono")
            frame.rate, frame.pts = RATE, round(change(index / 10) * RATE)
            container.mux(stream.encode(frame))
    return open_audio(path)


def test_a_wild_timestamp_makes_no_silence(folder):
    audio = restamped(folder, lambda time: time + 36_000 * (time >= 12))
    assert np.array_equal(decoded(audio), passage())
    assert kinds(audio) == ["clock"]


def test_many_long_jumps_make_a_bounded_silence(folder):
    audio = restamped(folder, lambda time: time + time // 2 * 3000)
    assert sum(len(block) for block in audio.blocks()) < 3700 * RATE


def test_jitter_moves_nothing(folder):
    audio = restamped(folder, lambda time: time + 0.04 * (round(time * 10) % 7 in (2, 3, 4)))
    assert np.array_equal(decoded(audio), passage())
    assert not audio.warnings


def test_a_clock_that_stalls_eats_no_speech(folder):
    audio = restamped(folder, lambda time: time / 100)
    assert len(decoded(audio)) > 23.7 * RATE
    assert kinds(audio) == ["clock"]


def test_stray_timestamps_move_nothing():
    frames = [av.AudioFrame("flt", "mono", RATE // 10) for _ in range(40)]
    for frame in frames:
        frame.rate = RATE
    times, warnings = [{0: 500, 7: 90, 20: -3, 39: 800}.get(index, index / 10) for index in range(40)], []
    stamped = zip(frames, times, [False] * 40, strict=True)
    assert list(Clock(warnings, 3600).placed(stamped)) == frames
    assert not warnings


@pytest.mark.parametrize("pace", [0.995, 1.005])
def test_a_drifting_clock_is_followed(folder, pace):
    samples = decoded(restamped(folder, lambda time: time * pace))
    assert len(samples) / RATE == pytest.approx(24 * pace, abs=0.02)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["m4a", "bare aac", "mp3", "webm", "ts with video", "late audio", "mu-law", "vorbis"]),
    st.lists(st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=64)), min_size=1, max_size=6),
)
def test_any_damage_gives_finite_samples_or_a_clear_error(case, edits):
    content = bytearray(recording(case).read_bytes())
    for place, junk in edits:
        start = int(place**3 * len(content))  # mostly in the header
        content[start : start + len(junk)] = junk
    try:
        assert all(np.isfinite(block).all() for block in open_audio(io.BytesIO(content)).blocks())
    except InputError as error:
        assert "\n" not in str(error)


def test_the_default_track_is_named(caplog):
    with caplog.at_level(logging.INFO, "wordclock"):
        open_audio(recording("two tracks"))
    assert "using audio track 2 (eng); --track can pick 1 (ger)" in caplog.text


@pytest.mark.parametrize("track", ["1", "2", "ger", "deu", "de", "en", "ENG", "en-GB"])
def test_tracks_by_number_and_language(track):
    samples = decoded(open_audio(recording("two tracks"), track))
    assert (match(samples, 0)[1] > 0.95) == (track in ("2", "en", "ENG", "en-GB"))


@pytest.mark.parametrize("track", ["0", "3", "fr"])
def test_a_missing_track_lists_the_others(track):
    with pytest.raises(InputError, match=rf"no audio track {track}, only 1 \(ger\), 2 \(eng\)"):
        open_audio(recording("two tracks"), track)


def test_channels_of_a_pipe_are_read_side_by_side(folder):
    left, right = passage(), passage()[::-1]
    content = write_wav(folder / "two.wav", np.stack([left, right], 1)).read_bytes()
    audio = open_audio(io.BytesIO(content))
    pairs = list(zip(audio.channel(0).blocks(), audio.channel(1).blocks(), strict=True))
    assert audio.channels == 2
    assert np.allclose(np.concatenate(pairs, axis=1), [left, right], atol=1e-4)
    with pytest.raises(InputError, match="no channel 3"):
        open_audio(folder / "two.wav").channel(2)


def test_speakers_on_two_sides_are_both_kept(folder):
    first = np.arange(24 * RATE) < 12 * RATE
    samples = decoded(
        open_audio(write_wav(folder / "two.wav", passage()[:, None] * np.stack([first, ~first], 1)))
    )
    assert match(samples, 0)[1] > 0.99 and match(samples, 20)[1] > 0.99


def test_a_named_pipe_with_the_index_at_its_end(folder):
    content = ffmpeg(folder, "-i clean.wav -ar 48000 whole.m4a").read_bytes()
    os.mkfifo(folder / "pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=(content,)).start()
    audio = open_audio(folder / "pipe")
    assert np.array_equal(decoded(audio), decoded(open_audio(folder / "whole.m4a")))
    assert audio.sha256() == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("seconds", [0, 0.001, 0.01, 30.01])
def test_any_length_keeps_its_length(tmp_path, seconds, rate):
    count = round(seconds * rate)
    audio = open_audio(write_wav(tmp_path / "short.wav", np.full((count, 2), 0.1), rate))
    assert len(decoded(audio)) == round(count * RATE / rate)
    assert not audio.warnings


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.wav", None, "No such file"),
        ("empty.wav", b"", "it is empty"),
        ("notes.txt", b"Some notes about the talk.\n" * 100, "it is text"),
        ("notes.mp3", b"Some notes about the talk.\n" * 100, "it is text"),
        ("junk.mp4", np.random.default_rng(0).bytes(50_000), "damaged, or not audio"),
        ("junk.mp3", np.random.default_rng(0).bytes(50_000), "damaged, or not audio|can be decoded"),
        ("list.txt", b"ffconcat version 1.0\nfile clean.wav\n", "playlist is never followed"),
        ("list.wav", b"ffconcat version 1.0\nfile clean.wav\n", "playlist is never followed"),
        (
            "list.m3u8",
            b"#EXTM3U\n#EXT-X-TARGETDURATION:24\n#EXTINF:24,\nclean.ts\n#EXT-X-ENDLIST\n",
            "playlist",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recording_is_refused_in_one_line(folder, name, content, cause):
    if content is not None:
        (folder / name).write_bytes(content)
    if name.startswith("list"):
        shutil.copy(recording("ts from 600 s"), folder / "clean.ts")
        with av.open(str(folder / name)) as unguarded:
            assert unguarded.streams.audio
    with pytest.raises(InputError, match=f"{name}: .*({cause})[^\n]*$"):
        decoded(open_audio(folder / name))


def test_a_silent_film_and_a_folder_are_refused(folder):
    with pytest.raises(InputError, match="film.mp4: it has no audio track"):
        open_audio(ffmpeg(folder, f"{PICTURE} -c:v mpeg4 film.mp4"))
    with pytest.raises(InputError, match="it is a folder"):
        open_audio(folder)


@pytest.mark.parametrize("name", ["concat:clean.wav", "it's «é» 100%d.wav", os.fsdecode(b"caf\xe9.wav")])
def test_a_name_is_only_a_name(folder, monkeypatch, name):
    monkeypatch.chdir(folder)
    write_wav(name, silence(1))
    assert len(decoded(open_audio(name))) == RATE


def test_an_opened_file_holds_no_descriptor(folder):
    before = len(os.listdir("/dev/fd"))
    opened = [open_audio(folder / "clean.wav") for _ in range(20)]
    decoded(opened[0])
    assert len(os.listdir("/dev/fd")) <= before


def test_memory_does_not_grow_with_length(folder, monkeypatch):
    def peak(copies):
        arguments = f"-stream_loop {copies - 1} -i clean.wav -ar 8000 -ac 2 -c:a pcm_u8 long.wav"
        audio = open_audio(ffmpeg(folder, arguments))
        tracemalloc.start()
        length = sum(len(block) for block in audio.blocks())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert length == 24 * copies * RATE
        return most

    assert peak(75) < 1.05 * peak(25) < 16e6  # in ranges of a minute, which take 4 MB each
    monkeypatch.setattr("wordclock.media.recording.suits_ranges", lambda container, track: False)
    assert peak(9) < 4e6  # in one pass


def test_samples_are_not_copied():
    samples = passage()
    audio = open_audio(samples)
    assert all(np.shares_memory(block, samples) for block in audio.blocks())
    assert audio.expected_duration == 24
    for alike in (samples.astype(np.float64), samples[None], samples[:, None], np.repeat(samples, 2)[::2]):
        assert np.array_equal(decoded(open_audio(alike)), samples)
        assert open_audio(alike).sha256() == audio.sha256()
    assert len(decoded(open_audio(silence(0)))) == 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros(9, np.int16), "not int16"),
        (np.zeros((2, 9)), r"shape \(2, 9\)"),
        (np.array([0, np.nan]), "NaN"),
        (None, "not NoneType"),
        (io.StringIO("text"), "mode 'rb'"),
    ],
)
def test_wrong_samples_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        open_audio(source)


def test_samples_need_no_pyav():
    code = "import sys; sys.modules['av'] = None; import wordclock.media as m; m.open_audio([0.0]).sha256()"
    subprocess.run([sys.executable, "-c", code], check=True)
