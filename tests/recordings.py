"""Awkward media files made from one clean recording, each of which must sound like it at the same times."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from speech import RATE, say, silence, write_wav

SENTENCES = [
    "Please open the window and close the door.",
    "We are going to the station in the morning.",
    "See you next week in the office.",
    "Thank you very much for the coffee.",
    "Please send me some more information.",
    "It is important to understand the question.",
]
PICTURE = "-f lavfi -i color=s=32x32:r=10:d=30"


def passage():
    """24 s, with a sentence starting half a second into every four."""
    samples = silence(4 * len(SENTENCES))
    for index, sentence in enumerate(SENTENCES):
        spoken = say(sentence, "en-gb", 150)
        samples[(8 * index + 1) * RATE // 2 :][: len(spoken)] = spoken
    return samples


def ffmpeg(folder, arguments):
    """Run in the folder. Returns the last argument's path."""
    words = arguments.split()
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words], cwd=folder, check=True)
    return Path(folder) / words[-1]


def overwrite(path, at=0.45, size=2048, filler=None):
    content = bytearray(path.read_bytes())
    start = int(len(content) * at)
    content[start : start + size] = filler * size if filler else np.random.default_rng(0).bytes(size)
    path.write_bytes(content)
    return path


def joined(folder, name, *encodings):
    """The clean recording in equal parts, each encoded in its own way, with their bytes end to end."""
    length = 24 // len(encodings)
    parts = [
        ffmpeg(folder, f"-ss {index * length} -t {length} -i clean.wav {encoding} part-{name}").read_bytes()
        for index, encoding in enumerate(encodings)
    ]
    (folder / name).write_bytes(b"".join(parts))
    return folder / name


def channels(folder, name, layout, gains, noise):
    """The clean recording and independent noise, each with a gain per channel."""
    hiss = np.random.default_rng(0).uniform(-1, 1, (24 * RATE, len(gains)))
    write_wav(folder / "plain.wav", passage()[:, None] * gains + hiss * noise)
    return ffmpeg(folder, f"-channel_layout {layout} -i plain.wav -ar 48000 {name}")


def two_tracks(folder):
    return ffmpeg(
        folder,
        "-f lavfi -i sine=d=24 -i clean.wav -map 0 -map 1 -c:a flac "
        "-disposition:a:0 0 -disposition:a:1 default "
        "-metadata:s:a:0 language=ger -metadata:s:a:1 language=eng tracks.mkv",
    )


def encoded(arguments):
    return lambda folder: ffmpeg(folder, arguments)


def damaged(arguments, **how):
    return lambda folder: overwrite(ffmpeg(folder, arguments), **how)


# name: (maker, seconds of delay, the kinds of warning)
CASES = {
    "late audio": (encoded(f"{PICTURE} -itsoffset 4.9 -i clean.wav -c:v mpeg4 late.mkv"), 4.9, []),
    "late aac": (encoded(f"{PICTURE} -itsoffset 4.9 -i clean.wav -c:v mpeg4 -c:a aac late-aac.mkv"), 4.9, []),
    "late in mp4": (encoded(f"{PICTURE} -itsoffset 4.9 -i clean.wav -c:v mpeg4 -ar 48000 late.mp4"), 4.9, []),
    "late in ts": (encoded(f"{PICTURE} -itsoffset 9 -i clean.wav -c:v mpeg2video late.ts"), 9, []),
    "missing packets": (encoded(r"-i clean.wav -af aselect=not(between(t\,10\,15)) gap.mkv"), 0, ["gap"]),
    "ts from 600 s": (encoded("-i clean.wav -output_ts_offset 600 from600.ts"), 0, []),
    "ts with video": (encoded(f"{PICTURE} -i clean.wav -c:a aac -output_ts_offset 600 video.ts"), 0, []),
    "ts that wraps": (encoded("-i clean.wav -c:a aac -output_ts_offset 95430 wraps.ts"), 0, []),
    "mp3": (encoded("-i clean.wav plain.mp3"), 0, []),
    "mp3 without header": (encoded("-i clean.wav -write_xing 0 headless.mp3"), 0, []),
    "m4a": (encoded("-i clean.wav plain.m4a"), 0, []),
    "bare aac": (encoded("-i clean.wav plain.aac"), 0, []),
    "aac in mkv": (encoded("-i clean.wav -c:a aac aac.mka"), 0, []),
    "opus": (encoded("-i clean.wav plain.opus"), 0, []),
    "webm": (encoded("-i clean.wav -c:a libopus plain.webm"), 0, []),
    "vorbis": (encoded("-i clean.wav -ar 44100 plain.ogg"), 0, []),
    "damaged m4a": (damaged("-i clean.wav damaged.m4a"), 0, ["damage"]),
    "damaged aac": (damaged("-i clean.wav damaged.aac"), 0, ["damage"]),
    "zeroed aac": (damaged("-i clean.wav -ar 44100 -ac 2 -b:a 128k zeroed.aac", filler=b"\0"), 0, ["damage"]),
    "damaged mp3": (damaged("-i clean.wav -ar 44100 damaged.mp3"), 0, ["damage"]),
    "zeroed mp3": (damaged("-i clean.wav -ar 44100 zeroed.mp3", filler=b"\0"), 0, ["damage"]),
    "damaged ts": (damaged("-i clean.wav -c:a aac damaged.ts"), 0, ["damage"]),
    "damaged flac": (damaged("-i clean.wav damaged.flac"), 0, ["gap"]),
    "changing ts": (
        lambda folder: joined(folder, "changing.ts", "-ar 48000 -ac 2", "-ar 32000 -output_ts_offset 12"),
        0,
        [],
    ),
    "inverted": (lambda folder: channels(folder, "inverted.wav", "stereo", [1, -1], 0), 0, []),
    "one side": (lambda folder: channels(folder, "side.wav", "stereo", [0, 1], 0), 0, []),
    "5.1 centre": (
        lambda folder: channels(
            folder, "centre.flac", "5.1", [0, 0, 1, 0, 0, 0], [0.9, 0.9, 0, 0.9, 0.9, 0.9]
        ),
        0,
        [],
    ),
    "5.1 left": (lambda folder: channels(folder, "left.flac", "5.1", [1, 0, 0, 0, 0, 0], 0.003), 0, []),
    "7.1": (lambda folder: channels(folder, "eight.m4a", "7.1", [0, 0, 1, 0, 0, 0, 0, 0], 0), 0, []),
    "two tracks": (two_tracks, 0, []),
    "mu-law": (encoded("-i clean.wav -ar 8000 -c:a pcm_mulaw mulaw.wav"), 0, []),
    "8-bit": (encoded("-i clean.wav -c:a pcm_u8 u8.wav"), 0, []),
    "24-bit": (encoded("-i clean.wav -ar 96000 -c:a pcm_s24le s24.wav"), 0, []),
    "float": (encoded("-i clean.wav -ar 44100 -ac 2 -c:a pcm_f32le float.wav"), 0, []),
}


@cache
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="wordclock-tests-"))
    atexit.register(shutil.rmtree, folder)
    write_wav(folder / "clean.wav", passage())
    return folder


@cache
def recording(case):
    """The file of a case, or of "clean", made once."""
    return _folder() / "clean.wav" if case == "clean" else CASES[case][0](_folder())
