"""Draws the README's chart from the tables in the manual."""

from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
OURS, OTHERS = "#0b6e4f", "#b8bec4"


def table(page: str, *first_columns: str) -> list[list[str]]:
    lines = (DOCS / page).read_text(encoding="utf-8").splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith(f"| {' | '.join(first_columns)} |"))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in takewhile(bool, lines[start + 2 :])]


def number(cell: str) -> float:
    return float(cell.split("/")[0].replace(",", ""))


def draw(axes: plt.Axes, title: str, bars: dict[str, float], unit: str) -> None:
    colours = [OURS if name == "wordclock" else OTHERS for name in bars]
    drawn = axes.barh(list(bars), list(bars.values()), color=colours)
    axes.bar_label(drawn, [f"{value:.0f} {unit}" for value in bars.values()], padding=3)
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set_xlim(0, 1.25 * max(bars.values()))
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def main() -> None:
    speeds: dict[str, dict[str, float]] = {}
    for model, system, seconds, *_ in table("benchmarks.md", "Model", "System"):
        times = speeds.setdefault(model, {}) if model else speeds[list(speeds)[-1]]
        times[system] = number(seconds)
    ours = next(row for row in table("timing.md", "Recording", "Model") if row[1] == "base")
    errors = {"wordclock": number(ours[3])} | {
        row[0].split()[0]: number(row[1]) for row in table("timing.md", "Program")
    }

    figure, panels = plt.subplot_mosaic(
        [[model, "errors"] for model in speeds], figsize=(10, 3.8), layout="constrained"
    )
    for model, times in speeds.items():
        draw(panels[model], f"{model}: 505 s of speech on two CPU cores", times, "s")
    draw(panels["errors"], "base: mean error of word edges on TIMIT", errors, "ms")
    figure.savefig(DOCS / "chart.png", dpi=110)


if __name__ == "__main__":
    main()
