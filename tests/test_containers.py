"""Files whose headers are wrong, that were joined, or that were cut short."""

import struct
import subprocess
from functools import cache

import numpy as np
import pytest
from recordings import ffmpeg, recording
from speech import RATE

from wordclock.errors import InputError
from wordclock.media import open_audio, parts
from wordclock.media import recording as reader

# FFmpeg's options, then the bytes before the length of the samples, and that length's format.
PCM = {
    "wav": ("-f wav", b"data", "<I"),
    "24-bit wav": ("-ac 2 -c:a pcm_s24le -f wav", b"data", "<I"),
    "8-bit wav": ("-c:a pcm_u8 -f wav", b"data", "<I"),
    "rf64": ("-rf64 always -f wav", b"ds64", "<12xQ"),
    "w64": ("-f w64", b"data", "<12xQ"),
    "aiff": ("-f aiff", b"SSND", ">I"),
    "au": ("-f au", b".snd", ">4xI"),
    "caf": ("-f caf", b"data", ">Q"),
}
WITH_LENGTH = [options for options, _, _ in PCM.values()] + [
    "-c:a adpcm_ima_wav -f wav",
    "-movflags faststart -f ipod",
    *("-f matroska", "-f flac", "-f mp3", "-ar 22050 -f flv", "-f wv", "-f tta"),
]
WITHOUT_LENGTH = [
    *("-f ogg", "-f opus", "-c:a flac -f oga", "-live 1 -f webm", "-f avi", "-f asf", "-f voc", "-f adts"),
    *("-write_xing 0 -f mp3", "-f mp2", "-f ac3", "-f mpegts", "-f mpeg"),
    "-movflags empty_moov -frag_duration 1000000 -f mp4",
]
JOINABLE = [each for each in WITH_LENGTH + WITHOUT_LENGTH if "mpeg" not in each and "asf" not in each]
TAG = b"ID3\3\0\0\0\0\x08\0" + b"U" * 1024
LIST = b"LIST\x0e\0\0\0INFOINAM\2\0\0\0a\0"


@cache
def encoded(options):
    """The first six seconds of the clean recording."""
    return ffmpeg(recording("clean").parent, f"-t 6 -i clean.wav {options} encoded").read_bytes()


def piped(options):
    command = ["ffmpeg", "-v", "quiet", "-t", "6", "-i", recording("clean"), *options.split(), "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def read(content):
    audio = open_audio(content)
    return np.concatenate([[], *audio.blocks()]), audio.warnings


def with_length(name, length):
    options, before, layout = PCM[name]
    content, field = bytearray(encoded(options)), layout[0] + layout[-1]
    place = content.index(before) + len(before) + struct.calcsize(layout) - struct.calcsize(field)
    struct.pack_into(field, content, place, length % 256 ** struct.calcsize(field))
    return bytes(content)


def assert_reads_as(content, *wholes):
    samples, warnings = read(content)
    assert np.array_equal(samples, np.concatenate([read(whole)[0] for whole in wholes])) and not warnings


@pytest.mark.parametrize("name", PCM)
@pytest.mark.parametrize("length", [0, 30_000, 30_001, 0x7F000000, 0x7FFFF000, 2**31, -1])
def test_a_stale_length_or_a_placeholder_loses_nothing(name, length):
    assert_reads_as(with_length(name, length), encoded(PCM[name][0]))
    assert open_audio(with_length(name, length)).expected_duration == pytest.approx(6, abs=0.01)


@pytest.mark.parametrize("name", PCM)
def test_what_was_written_to_a_pipe_is_whole_also_when_joined(name):
    content, whole = piped(PCM[name][0]), encoded(PCM[name][0])
    assert_reads_as(content, whole)
    assert_reads_as(content + whole + content, whole, whole, whole)


@pytest.mark.parametrize("options", JOINABLE)
def test_joined_files_are_read_to_the_end(options):
    samples, warnings = read(encoded(options) * 3)
    assert len(samples) / RATE == pytest.approx(18, abs=0.4) and not warnings


def test_joined_files_may_differ_in_format_and_have_tags_between_them():
    wholes = [encoded(each) for each in (PCM["24-bit wav"][0], "-f aiff", "-f wav", "-f flac")]
    assert_reads_as(TAG + wholes[0] + LIST + wholes[1] + TAG + wholes[2] + wholes[3], *wholes)
    assert open_audio(b"".join(wholes)).expected_duration == pytest.approx(24)


@pytest.mark.parametrize(
    "trailer",
    [
        LIST,
        LIST[:-3],
        b"ownd\3\0\0\0abc\0" + LIST,
        TAG,
        b"TAG" + b"U" * 125,
        bytes(3000),
        LIST + bytes(99),
        b"\n",
    ],
    ids=range(8),
)
def test_what_follows_the_samples_is_not_played(trailer):
    assert_reads_as(encoded("-f wav") + trailer, encoded("-f wav"))


def test_samples_that_were_appended_after_the_tags_are_read():
    whole = encoded(PCM["24-bit wav"][0])
    assert_reads_as(whole + LIST + whole[whole.index(b"data") + 8 :], whole, whole)


def test_more_samples_than_a_header_can_count_are_read(monkeypatch):
    monkeypatch.setattr(parts, "LONGEST_RUN", 60_000)
    assert_reads_as(with_length("aiff", 0), encoded("-f aiff"))


@pytest.mark.parametrize("options", WITH_LENGTH + WITHOUT_LENGTH)
def test_a_file_cut_short_says_what_is_missing(options):
    content = encoded(options)
    samples, (warning,) = read(content[: len(content) * 3 // 4 - 77])
    assert warning["kind"] == "truncated" and 2 < len(samples) / RATE < 5.9
    assert warning["start"] == pytest.approx(len(samples) / RATE, abs=0.5)
    assert options in WITHOUT_LENGTH or warning["end"] == pytest.approx(6, abs=0.15)


@pytest.mark.parametrize("options", ["-f mpegts", "-f asf", "-f ogg", "-f wav", "-f avi", "-f matroska"])
def test_a_cut_is_noticed_wherever_it_falls(options):
    content = encoded(options)
    for share in np.random.default_rng(0).uniform(0.6, 0.95, 12):
        assert read(content[: int(share * len(content)) | 1])[1][-1]["kind"] == "truncated"


def test_an_ogg_file_cut_between_pages_is_truncated():
    content = encoded("-f opus")
    assert [warning["kind"] for warning in read(content[: content.rindex(b"OggS")])[1]] == ["truncated"]
    assert_reads_as(content + b"TAG" + bytes(125), content)


def test_a_cut_file_does_not_swallow_the_one_that_is_joined_to_it():
    whole = encoded("-f wav")
    samples, (warning,) = read(whole[: -4 * RATE] + whole)
    assert np.array_equal(samples[4 * RATE :], read(whole)[0])
    assert (warning["kind"], warning["start"], warning["end"]) == pytest.approx(("truncated", 4, 4))


def test_an_mp4_that_lost_its_index_says_that_it_is_cut():
    with pytest.raises(InputError, match="cut short"):
        read(encoded("-f ipod")[:9000])


def test_too_many_joined_files_are_refused(monkeypatch):
    monkeypatch.setattr(reader, "MOST_PARTS", 2)
    with pytest.raises(InputError, match="more than 2 files joined"):
        open_audio(encoded("-f wav") * 3)
