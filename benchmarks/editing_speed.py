"""The time and memory of `cut` and `burn`, beside the ffmpeg program with the same encoders and settings."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_recording
from systems import execute, fresh_start, stopwatch

import wordclock
from wordclock.media.edit_list import EditList, Stretch
from wordclock.media.ffmpeg_program import find_ffmpeg
from wordclock.media.source import Source

LOOP = 200  # seconds of speech that are encoded, and then repeated
STRUCK = 5  # one word in so many, which makes about 300 cuts in ten minutes
X264 = "-c:v libx264 -crf 18 -preset veryfast"
# What transcribing the recording would have left in the cache.
HASH = "import sys, wordclock.media as media; media.open_audio(sys.argv[1]).sha256()"
# The call alone, once the library has been imported.
CALL = """
import sys, time, wordclock
function, options = getattr(wordclock, sys.argv[1]), __import__("json").loads(sys.argv[4])
began = time.perf_counter()
function(sys.argv[2], sys.argv[3], **options)
print(time.perf_counter() - began)
"""


class Case(NamedTuple):
    seconds: int
    size: str | None
    sound: str  # its encoder's flags
    extension: str = "mp4"


CASES = {
    "5s-1080p": Case(5, "1920x1080", "-c:a aac -b:a 128k -ar 48000 -ac 2"),
    "1min-1080p": Case(60, "1920x1080", "-c:a aac -b:a 128k -ar 48000 -ac 2"),
    "10min-360p": Case(600, "640x360", "-c:a aac -b:a 128k -ar 48000 -ac 2"),
    "2h-36p": Case(7200, "64x36", "-c:a aac -b:a 64k -ar 16000 -ac 1"),
    "5s-mp3": Case(5, None, "-c:a libmp3lame -b:a 64k -ar 44100 -ac 1", "mp3"),
    "10min-mp3": Case(600, None, "-c:a libmp3lame -b:a 64k -ar 44100 -ac 1", "mp3"),
    "2h-mp3": Case(7200, None, "-c:a libmp3lame -b:a 64k -ar 44100 -ac 1", "mp3"),
}
JOBS = {"cut": {}, "burn": {"style": "social"}, "soft": {"soft": True}}


def ffmpeg(*arguments: str | Path) -> list[str | Path]:
    """Text is split into words, and paths are not."""
    words = (part for each in arguments for part in (each.split() if isinstance(each, str) else [each]))
    return [find_ffmpeg(), "-v", "error", "-nostdin", "-y", *words]


def build(name: str, speech: Recording, folder: Path) -> Path:
    """Write a case's recording and its transcript, unless they are there."""
    case = CASES[name]
    path, loop = folder / f"{name}.{case.extension}", folder / f"loop.{case.extension}"
    if path.with_suffix(".json").exists():
        return path
    picture = [f"-f lavfi -i testsrc2=s={case.size}:r=25", X264] if case.size else []
    execute(ffmpeg("-i", speech.path, *picture, case.sound, f"-t {min(case.seconds, LOOP)}", loop))
    execute(ffmpeg("-stream_loop -1 -i", loop, f"-c copy -t {case.seconds}", path))
    words = [
        {"word": f" {word['word'].strip()}", "start": word["start"] + at, "end": word["end"] + at}
        for at in range(0, case.seconds, LOOP)
        for word in speech.words
        if word["end"] < min(case.seconds, LOOP)
    ]
    for word in words[STRUCK // 2 :: STRUCK]:
        word["struck"] = True
    segments = [
        {
            "start": own[0]["start"],
            "end": own[-1]["end"],
            "text": "".join(w["word"] for w in own),
            "words": own,
        }
        for own in (words[first : first + 15] for first in range(0, len(words), 15))
    ]
    content = {"language": "en", "duration": case.seconds, "segments": segments}
    path.with_suffix(".json").write_text(
        json.dumps(content | {"provenance": {"audio_sha256": Source(path).sha256()}})
    )
    return path


def selection(stretches: list[Stretch]) -> str:
    """Return ffmpeg's quickest expression for the kept times: a binary search."""
    if len(stretches) == 1:
        return f"gte(t,{stretches[0].start:.4f})*lt(t,{stretches[0].end:.4f})"
    half = len(stretches) // 2
    return (
        f"if(lt(t,{stretches[half].start:.4f}),{selection(stretches[:half])},{selection(stretches[half:])})"
    )


def peer_command(job: str, case: Case, path: Path, out: Path) -> list[str | Path]:
    """ffmpeg is handed the cuts or the subtitles, and cuts sound only between packets, without a fade."""
    ending = ["-movflags +faststart"] * bool(case.size) + [out / f"peer.{case.extension}"]
    if job == "cut":
        cuts = [(cut["start"], cut["end"]) for cut in wordclock.cut(path, dry_run=True).cuts]
        kept = selection(EditList(cuts, case.seconds).stretches)
        (out / "video").write_text(f"select='{kept}',setpts=N/25/TB")
        (out / "audio").write_text(f"aselect='{kept}',asetpts=N/SR/TB")
        picture = ["-/vf", out / "video", X264, "-fps_mode passthrough"] if case.size else []
        return ffmpeg("-i", path, *picture, "-/af", out / "audio", case.sound, *ending)
    result = json.loads(path.with_suffix(".json").read_text())
    if job == "soft":
        wordclock.get_writer("srt", out)(result, path)
        return ffmpeg("-i", path, "-i", out / f"{path.stem}.srt", "-c copy -c:s mov_text", *ending)
    wordclock.get_writer("ass", out)(result, path, style="social")
    return ffmpeg("-i", path, f"-vf ass={out / path.stem}.ass:shaping=complex", X264, "-c:a copy", *ending)


def timings(job: str, case: Case, path: Path) -> Iterator[tuple[float, float]]:
    """Yield the seconds and peak MB of ffmpeg, of the command and of the Python call."""
    function = "cut" if job == "cut" else "burn"
    flags = [f"--{name}={value}" for name, value in JOBS[job].items()]
    with fresh_start() as (out, cache):
        execute([sys.executable, "-c", HASH, path], WORDCLOCK_CACHE=str(cache))
        ours = [sys.executable, "-m", "wordclock", function, path, "-o", out / "command", *flags]
        for command in peer_command(job, case, path, out), ours:
            cost, megabytes = stopwatch(command, WORDCLOCK_CACHE=str(cache))
            yield cost.wall, megabytes
        shutil.rmtree(out / "command")
        call = [sys.executable, "-c", CALL, function, path, out, json.dumps(JOBS[job])]
        yield float(execute(call, WORDCLOCK_CACHE=str(cache))), 0


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=list(JOBS))
    arguments = parse(parser)
    (folder := arguments.work / "editing").mkdir(parents=True, exist_ok=True)
    speech = load_recording(arguments.data / "ljspeech/LJ001.flac")
    print_header(
        "Job", "Recording", "ffmpeg, s", "Command, s", "Ratio", "Python, s", "Ratio", "MB: ffmpeg, ours"
    )
    for name in arguments.cases:
        path, case = build(name, speech, folder), CASES[name]
        for job in (job for job in arguments.jobs if case.size or job == "cut"):
            (peer, peer_mb), (command, mb), (call, _) = timings(job, case, path)
            figures = (f"{figure:.2f}" for figure in (peer, command, command / peer, call, call / peer))
            print_row(job, name, *figures, f"{peer_mb:.0f}, {mb:.0f}")


if __name__ == "__main__":
    main()
