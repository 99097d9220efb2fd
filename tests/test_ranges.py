"""Long recordings are decoded in ranges, here of eight seconds, and must come out as in one pass."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from recordings import ffmpeg, overwrite, recording
from waiting import until

from wordclock.media import open_audio, ranges
from wordclock.media import recording as recordings
from wordclock.media.reader_processes import ReaderProcesses

STEREO = "-i clean.wav -ar 44100 -ac 2"
PICTURE = "-f lavfi -i color=s=16x16:r=5:d=48"
# Each speaker has a channel, and is silent for longer than a range.
CALL = "-i clean.wav -af pan=stereo|c0=c0|c1=c0,aeval=val(0)*lt(t\\,10)|val(1)*gt(t\\,10) -ar 8000"
EXACT = [
    f"{STEREO} -write_id3v1 1 -metadata title=x tagged.mp3",
    "-i clean.wav -q:a 4 -write_xing 0 variable.mp3",
    "-i clean.wav -ar 48000 -ac 2 -q:a 2 gapless.mp3",
    "-i clean.wav -ar 11025 -b:a 16k narrow.mp3",
    "-i clean.wav -ar 32000 -ac 2 -b:a 320k wide.mp3",
    f"{STEREO} lossless.flac",
    f"{STEREO} -c:a pcm_s24le plain.wav",
    f"{STEREO} vorbis.ogg",
    f"{STEREO} -c:a libvorbis vorbis.webm",
    "-i clean.wav -b:a 12k speech.opus",
    f"{CALL} -c:a pcm_mulaw call.wav",
]
# These decoders fill some bands with random numbers.
NOISY = [
    f"{STEREO} -aac_coder fast aac.m4a",
    f"{PICTURE} -itsoffset 1.3 -i clean.wav -g 10 late.mp4",
    f"{PICTURE} -i clean.wav -g 10 -c:a aac -output_ts_offset 10 shifted.mkv",
    f"{PICTURE} -i clean.wav -g 10 -af pan=5.1|FC=c0|FL=0.3*c0 -ar 48000 -c:a ac3 film.mkv",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    shutil.copy(recording("clean"), folder / "once.wav")
    return ffmpeg(folder, "-stream_loop 1 -i once.wav clean.wav").parent


def samples_of(audio):
    return np.concatenate(list(audio.blocks()))


def in_ranges(path, monkeypatch):
    """Returns the samples, the warnings, and whether the one pass was needed."""
    monkeypatch.setattr(ranges, "RANGE_SECONDS", 8)
    monkeypatch.setattr(recordings, "RANGE_SECONDS", 8)
    audio, passes = open_audio(path), []
    frames = audio.frames
    audio.frames = lambda: passes.append(1) or frames()
    return samples_of(audio), audio.warnings, bool(passes)


@pytest.mark.parametrize("arguments", EXACT + NOISY, ids=lambda arguments: arguments.split()[-1])
def test_ranges_give_the_samples_of_one_pass(folder, monkeypatch, arguments):
    whole = samples_of(open_audio(path := ffmpeg(folder, arguments)))
    samples, warnings, needed_one_pass = in_ranges(path, monkeypatch)
    assert not needed_one_pass and not warnings and len(samples) == len(whole)
    if arguments in EXACT:
        np.testing.assert_allclose(samples, whole, rtol=0, atol=1e-6)
    else:  # a shift by one sample would leave ten times as much
        assert np.std(samples - whole) < 0.04 * np.std(whole)


def cut_short(path):
    os.truncate(path, path.stat().st_size * 4 // 5)
    return path


@pytest.mark.parametrize(
    ("arguments", "spoil", "kind"),
    [
        (f"{STEREO} damaged.mp3", overwrite, "damage"),
        (f"{STEREO} zeros.mp3", lambda path: overwrite(path, filler=b"\0", size=9000), "damage"),
        (f"{STEREO} holed.flac", overwrite, "gap"),
        (f"{STEREO} short.mp3", cut_short, "truncated"),
        (f"{STEREO} short.flac", cut_short, "truncated"),
        ("-i clean.wav -af asetpts=PTS+gt(T\\,27)*3/TB -c:a flac gap.mkv", Path, "gap"),
    ],
)
def test_one_pass_takes_over_where_the_sound_is_broken(folder, monkeypatch, arguments, spoil, kind):
    audio = open_audio(path := spoil(ffmpeg(folder, arguments)))
    whole = samples_of(audio)
    samples, warnings, _ = in_ranges(path, monkeypatch)
    np.testing.assert_array_equal(samples, whole)
    assert warnings == audio.warnings and [notice["kind"] for notice in warnings] == [kind]


@pytest.mark.parametrize("header", ["-write_xing 0", "-write_xing 1"])
@pytest.mark.parametrize("tags", ["-write_id3v1 1 -metadata title=x", "-id3v2_version 0"])
def test_an_mp3_that_was_joined_on_is_not_lost(folder, tmp_path, monkeypatch, header, tags):
    first = ffmpeg(folder, f"-y {STEREO} {header} {tags} first.mp3").read_bytes()
    second = ffmpeg(folder, f"-y -i once.wav -t 3 -ar 44100 -ac 2 {tags} second.mp3").read_bytes()
    (path := tmp_path / "joined.mp3").write_bytes(first + second)
    whole = samples_of(open_audio(path))
    assert len(whole) > 50.9 * 16_000
    np.testing.assert_allclose(in_ranges(path, monkeypatch)[0], whole, rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def long_file(folder):
    once = ffmpeg(folder, "-i once.wav -aac_coder fast -b:a 200k once.m4a")
    return ffmpeg(folder, f"-stream_loop 19 -i {once.name} -c copy long.m4a")


@pytest.mark.parametrize("opened", [Path, Path.read_bytes])
def test_several_processes_give_the_very_same_samples(long_file, processes, opened):
    with closing(ReaderProcesses(1)) as pool:
        blocks = list(pool.read(open_audio(opened(long_file)), iter, 3, iter(())))
    np.testing.assert_array_equal(np.concatenate(blocks), samples_of(open_audio(long_file)))


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
def test_the_decoding_processes_end_with_their_reader(folder, processes):
    def state(pid):
        path = Path(f"/proc/{pid}/stat")
        return path.read_text().split()[2] if path.exists() else "Z"

    path = ffmpeg(folder, "-stream_loop 29 -i once.wav long.wav")
    with closing(ReaderProcesses(1)) as pool, closing(pool.read(open_audio(path), iter, 3, iter(()))) as read:
        next(read)
        pid = processes[0].pid
        helpers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert len(helpers) == 3
    until(lambda: all(state(pid) == "Z" for pid in helpers))
