"""`wordclock live`, and its sources."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library

import numpy as np
import pysubs2
import pytest
from recordings import SENTENCES, ffmpeg, passage
from speech import RATE, silence, write_wav
from waiting import until

import wordclock
from wordclock.cli import main
from wordclock.media.live_stream import ByteStream, decoded_blocks
from wordclock.media.pcm import PcmDecoder
from wordclock.media.recorder import Recorder
from wordclock.media.source import Source
from wordclock.text.words import word_key

LIVE = [sys.executable, "-m", "wordclock", "live", "--model", "base", "--device", "cpu", "--language", "en"]
SPEECH = passage()[: 8 * RATE]
SAID = word_key("".join(SENTENCES[:2]))


def pcm(samples):
    return (samples * 32767).round().astype("<i2").tobytes()


def delay(found, true=SPEECH):
    """Return by how many samples a sound is late."""
    size = 1 << 18
    late = int(np.fft.irfft(np.fft.rfft(found, size) * np.fft.rfft(true, size).conj()).argmax())
    return late - size * (late > size / 2)


@pytest.mark.parametrize(
    "encoding",
    [
        "-ar 44100 -ac 2 a.wav",
        "-ar 48000 a.flac",
        "-ar 44100 a.mp3",
        "-ar 48000 a.aac",
        "-page_duration 100000 a.opus",
        "-cluster_time_limit 100 a.webm",
        "-ar 48000 -ac 2 a.ts",
        "-movflags delay_moov -frag_duration 200000 a.mp4",
    ],
)
def test_a_pipe_is_decoded_as_it_comes_on_the_clock_of_its_file(tmp_path, encoding):
    write_wav(tmp_path / "clean.wav", SPEECH)
    path, blocks = ffmpeg(tmp_path, f"-i clean.wav {encoding}"), []
    content, warnings = path.read_bytes(), []
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(blocks.extend, decoded_blocks(ByteStream(tmp_path / "pipe", 0), None, warnings))
        with open(tmp_path / "pipe", "wb", buffering=0) as pipe:
            pipe.write(content[: len(content) * 3 // 4])
            until(lambda: sum(map(len, blocks)) > 2.5 * RATE or reading.done())
            pipe.write(content[len(content) * 3 // 4 :])
        reading.result()
    assert abs(delay(np.concatenate(blocks), wordclock.load_audio(path))) <= 1 and not warnings
    assert sum(map(len, blocks)) == pytest.approx(len(SPEECH), abs=0.1 * RATE)


def test_a_growing_file_is_followed_past_the_length_in_its_header(tmp_path):
    path, blocks = write_wav(tmp_path / "growing.wav", SPEECH[: 4 * RATE]), []
    reader = threading.Thread(target=blocks.extend, args=(decoded_blocks(ByteStream(path, 2), None, []),))
    reader.start()
    until(lambda: sum(map(len, blocks)) > 3 * RATE)
    with path.open("ab") as file:
        file.write(pcm(SPEECH[4 * RATE :]))
    reader.join()
    assert np.allclose(np.concatenate(blocks), SPEECH, atol=1e-4)


@pytest.mark.parametrize(
    "encoding, rate", [("s16le", 24_000), ("s16le", 44_100), ("mulaw", 8000), ("alaw", 8000)]
)
def test_pcm_in_any_pieces_keeps_its_length_and_times(tmp_path, encoding, rate):
    write_wav(tmp_path / "clean.wav", SPEECH)
    content = ffmpeg(tmp_path, f"-i clean.wav -ar {rate} -f {encoding} raw").read_bytes()
    decoder, cuts = PcmDecoder(rate, encoding), [0, 0, 1, 2, 5, *range(333, len(content), 333)]
    pieces = [content[first:stop] for first, stop in zip(cuts, [*cuts[1:], None], strict=True)]
    found = np.concatenate([*map(decoder.decode, pieces), decoder.finish()])
    assert len(found) == len(SPEECH) and np.corrcoef(found, SPEECH)[0, 1] > 0.97


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.opus"])
def test_a_recording_plays_while_it_is_made_and_keeps_the_clock(tmp_path, name):
    recorder = Recorder(tmp_path / name)
    for chunk in np.array_split(SPEECH, 77):
        recorder.write(chunk)
    assert len(wordclock.load_audio(tmp_path / name)) > 5.5 * RATE
    recorder.close()
    found = wordclock.load_audio(tmp_path / name)
    assert abs(delay(found)) <= 1 and len(found) == len(SPEECH)


def test_files_are_valid_on_the_way_and_complete_after_an_interrupt(tmp_path):
    flags = ["-", "--pcm", "16000", "--json", "-f", "srt", "-f", "json", "--record", "talk.wav"]
    spoken = np.trim_zeros(SPEECH, "b")  # so that the last word is still partial
    with subprocess.Popen(
        [*LIVE, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path
    ) as process:
        process.stdin.write(pcm(spoken))
        process.stdin.flush()
        until(lambda: (tmp_path / "talk.srt").exists() and pysubs2.load(tmp_path / "talk.srt", format_="srt"))
        until(lambda: (tmp_path / "talk.wav").stat().st_size > 2 * len(spoken))
        process.send_signal(signal.SIGINT)
        events = list(map(json.loads, process.stdout))
        assert process.wait() == 0
    result = json.loads((tmp_path / "talk.json").read_text())
    final = [word for event in events if event["type"] == "final" for word in event["words"]]
    assert final == [word for segment in result["segments"] for word in segment["words"]]
    assert (
        word_key(result["text"])
        == SAID
        == word_key("".join(c.plaintext for c in pysubs2.load(tmp_path / "talk.srt")))
    )
    assert np.allclose(wordclock.load_audio(tmp_path / "talk.wav"), spoken, atol=1e-4)
    assert result["duration"] == pytest.approx(len(spoken) / RATE, abs=1e-3)
    assert result["provenance"]["audio_sha256"] == Source(tmp_path / "talk.wav").sha256()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["talk.json", "talk.srt", "talk.wav"]


@pytest.mark.skipif(
    sys.platform != "linux" or not find_library("portaudio"), reason="needs PortAudio and ALSA"
)
def test_a_microphone_is_captioned_in_a_terminal(tmp_path):
    """ALSA's file plug-in makes a device of a file, which PortAudio then records from."""
    write_wav(tmp_path / "clean.wav", np.concatenate([SPEECH, silence(4)]))
    raw = ffmpeg(tmp_path, "-i clean.wav -ar 44100 -f f32le raw")
    (tmp_path / "alsa.conf").write_text(
        f'pcm.studio {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{raw}" }}\n'
        "pcm.default { type null }"
    )
    environment = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"), "TERM": "xterm"}
    listed = subprocess.run([*LIVE, "--list_microphones"], env=environment, capture_output=True, text=True)
    assert "studio" in listed.stdout and "default (default)" in listed.stdout, listed.stderr
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen([*LIVE, "--microphone", "stud"], stdout=terminal, env=environment) as process:
        os.close(terminal)
        try:
            while b"0:04  \x1b[0mWe are going to the station" not in shown:
                shown += os.read(screen, 4096)
        finally:
            process.kill()
    assert b"studio; Ctrl-C ends it" in shown and b"0:00  \x1b[0mPlease open the window" in shown


@pytest.mark.parametrize(
    "flags, status, message",
    [
        ("missing.wav", 1, "missing.wav: No such file"),
        ("notes.txt --idle_seconds 0", 1, "--pcm RATE"),
        ("notes.txt --pcm 5", 2, "sample rate"),
        ("notes.txt --record old.wav", 1, "never written over"),
        ("notes.txt --record new.avi", 2, ".flac"),
        ("notes.txt -f rttm", 2, "--diarize"),
        ("--pcm 16000", 2, "SOURCE"),
        ("--microphone nowhere", 1, "--list_microphones"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(tmp_path, monkeypatch, capsys, flags, status, message):
    monkeypatch.chdir(tmp_path)
    for name in "notes.txt", "old.wav":
        (tmp_path / name).write_text("some text")
    assert main(["live", "--model", "tiny", "-f", "srt", *flags.split()]) == status
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["some text"] * 2
