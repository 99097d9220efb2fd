"""How fast the editor answers, in a real browser, on TIMIT repeated for hours."""

import json
import sys
import time
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory

import numpy as np
from cases import build_case, read_samples, write_wav
from console import new_parser, parse, print_header, print_row
from systems import Run, transcripts

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsers import BROWSERS, Page, launch

# From each key's press: until the next frame is drawn, and until its word is saved and has its new times.
STOPWATCH = """
window.drawn = []; window.retimed = [];
let pressed = 0;
addEventListener("keydown", ({ timeStamp }) => {
  pressed = timeStamp;
  requestAnimationFrame(() => setTimeout(() => drawn.push(performance.now() - timeStamp)));
}, true);
document.addEventListener("text", () => pressed && retimed.push(performance.now() - pressed));
"""
FRAME_GAPS = """
const done = arguments[0], times = [];
const frame = (time) => (times.push(time) < 180 ? requestAnimationFrame(frame) : done(times));
requestAnimationFrame(frame);
"""
CORRECTIONS = 12


def repeated(result: dict, copies: int, seconds: float) -> dict:
    def later(item: dict, shift: float) -> dict:
        words = {"words": [later(word, shift) for word in item["words"]]} if "words" in item else {}
        return item | {side: round(item[side] + shift, 3) for side in ("start", "end")} | words

    segments = [later(segment, copy * seconds) for copy in range(copies) for segment in result["segments"]]
    return {"segments": segments, "language": "en", "duration": copies * seconds, "format_version": 1}


def measure(page: Page, address: str) -> list[str]:
    began = time.perf_counter()
    page.open(address)
    page.until("saved.length")
    opening = time.perf_counter() - began
    page("fetch(`peaks/${Math.floor(recording.duration / 20)}`).then(() => null)")  # all is decoded
    page(f"(() => {{{STOPWATCH}}})()")
    for number in range(CORRECTIONS):
        page(f"goTo(words[Math.floor(words.length * {(number + 0.5) / CORRECTIONS})])")
        time.sleep(0.3)
        page.press("x")
        page.until(f"retimed.length > {number}")
    drawn, retimed = page("drawn"), page("retimed")
    page.press("Tab")
    gaps = np.diff(page.driver.execute_async_script(FRAME_GAPS))
    page.press("Tab")
    spread = [f"{median(times):.0f} ({max(times):.0f})" for times in (drawn, retimed, gaps.tolist())]
    return [f"{page('words.length'):,}", f"{opening:.1f} s", *spread]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--hours", nargs="+", type=float, default=[0.07, 3])
    parser.add_argument("--browsers", nargs="+", choices=BROWSERS, default=BROWSERS)
    arguments = parse(parser)
    recording = build_case("timit", arguments.data, arguments.work)
    [result] = transcripts(Run("wordclock", arguments.models[0], [recording]), arguments.work)
    print("Medians in ms, with the largest in brackets")
    print_header(
        "Browser", "Words", "Opens in", "Key to screen", "Key to new times, saved", "Frame while playing"
    )
    for hours in arguments.hours:
        copies = max(1, round(hours * 3600 / recording.duration))
        with TemporaryDirectory() as folder:
            path = Path(folder, "long.json")
            write_wav(path.with_suffix(".wav"), np.tile(read_samples(recording.path), copies))
            for name in arguments.browsers:
                path.write_text(json.dumps(repeated(result, copies, recording.duration)))
                command = [sys.executable, "-m", "wordclock", "edit", path, "--browser", "False"]
                with launch(name) as driver, Popen(command, stdout=PIPE, stderr=DEVNULL, text=True) as editor:
                    try:
                        print_row(name, *measure(Page(driver), editor.stdout.readline().strip()))
                    finally:
                        editor.terminate()


if __name__ == "__main__":
    main()
