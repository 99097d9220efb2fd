"""Timed text in rows, as a result like openai-whisper's: tsv, CTM and Praat's TextGrid."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from wordclock.errors import InputError
from wordclock.formats.subtitle_document import TIME, numbered_lines, parse_time
from wordclock.text.spacing import space_between
from wordclock.text.unicode_scripts import SENTENCE_MARKS

Row = dict[str, Any]

NUMBER = r"\d+(?:\.\d+)?"
CTM_ROW = re.compile(rf"\s*(\S+)\s+(\w)\s+({NUMBER})\s+(\d+\.\d+)\s+(\S+)(?:\s+({NUMBER}))?(?:\s.*)?")
# Praat itself reads only the quoted texts and the free-standing numbers, so the short form is the same.
TEXTGRID_VALUE = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)(-?\d+(?:\.\d*)?(?:e[+-]?\d+)?)(?!\S)')
TITLE_LINES = 10  # in which the header must come
SEGMENT_PAUSE = 1.0  # seconds between two words that part their segments
MOST_WORDS = 40  # in a segment of words without punctuation


def table_header(source: str) -> tuple[int, str] | None:
    """Return the place and the delimiter of an early line that names a start, an end and a text."""
    for place, line in enumerate(source.split("\n", TITLE_LINES)[:TITLE_LINES]):
        for delimiter in "\t,;":
            if {"start", "end", "text"} <= {name.strip(' "') for name in line.lower().split(delimiter)}:
                return place, delimiter
    return None


def table_segments(source: str) -> Iterator[Row]:
    """Yield the rows of a tsv file, also after a spreadsheet has saved it as csv."""
    skipped, delimiter = table_header(source) or (0, "\t")
    rows = csv.reader(io.StringIO(source.split("\n", skipped)[-1]), delimiter=delimiter)
    filled = (row for row in rows if any(map(str.isalnum, "".join(row))))
    try:
        names = [name.strip().lower() for name in next(filled)]
        for row in filled:
            cells = dict(zip(names, (cell.strip() for cell in row), strict=False))
            if len(row) > len(names) and names[-1] == "text":  # the delimiter was typed in the text
                cells["text"] = delimiter.join(row[len(names) - 1 :]).strip()
            start, end = (_cell_seconds(cells.get(name, "")) for name in ("start", "end"))
            text = re.sub(r"^'(?=[=+@-])", "", cells.get("text", ""))
            yield {"start": start, "end": end, "text": f" {text}", "speaker": cells.get("speaker") or None}
    except (ValueError, csv.Error) as error:
        raise InputError(f"line {skipped + rows.line_num}: {error}") from None


def _cell_seconds(cell: str) -> float:
    if re.fullmatch(TIME, cell):
        return parse_time(cell) / 1000
    if not re.fullmatch(r"-?\d{1,12}", cell):  # 1.500 may be seconds, or ms with a thousands separator
        raise ValueError(f"a time must be whole milliseconds or like 00:01.500, not {cell[:40]!r}")
    return int(cell) / 1000


def is_ctm(source: str) -> bool:
    return CTM_ROW.fullmatch(next((row for _, row in _ctm_rows(source)), "")) is not None


def _ctm_rows(source: str) -> Iterator[tuple[int, str]]:
    lines = numbered_lines(source)
    return (
        (line.number, line.text) for line in lines if line.text.strip() and not line.text.startswith(";;")
    )


def ctm_segments(source: str) -> Iterator[Row]:
    channels: dict[str, list[Row]] = {}
    recordings = set()
    for number, row in _ctm_rows(source):
        if not (match := CTM_ROW.fullmatch(row)):
            raise InputError(f"line {number}: not of the form file channel begin duration word")
        recordings.add(match[1])
        start, length, probability = float(match[3]), float(match[4]), float(match[6] or 1)
        word = {"word": match[5], "start": start, "end": start + length, "probability": probability}
        channels.setdefault(match[2], []).append(word)
    if len(recordings) > 1:
        raise InputError(f"it has the words of {len(recordings)} recordings; give those of one")
    for channel, words in channels.items():
        yield from segments_of(_spaced(words, f"Channel {channel}" if len(channels) > 1 else None))


def textgrid_segments(source: str) -> Iterator[Row]:
    """Yield the text of every interval tier but those of phones. A tier's name is its speaker."""
    try:
        tiers = dict(_interval_tiers(source))
    except (ValueError, IndexError):
        raise InputError("the TextGrid is damaged or cut short") from None
    tiers = {name: rows for name, rows in tiers.items() if not re.search(r"\bphone(me)?s?$", name, re.I)}
    worded = {name: rows for name, rows in tiers.items() if re.search(r"\bwords?$", name, re.I)}
    # Beside a tier of words, those of utterances or sentences hold the same text again.
    for name, rows in tiers.items():
        if worded and re.search(r"\b(utterance|sentence|segment|phrase|syllable)s?$", name, re.I):
            continue
        speaker = re.sub(r"(?i)(?:^|\W+)(?:words?|segments?)$", "", name) or None
        if 2 * sum(" " in row["word"] for row in rows) < len(rows):
            yield from segments_of(_spaced(rows, speaker))
        else:
            for row in rows:
                yield {
                    "start": row["start"],
                    "end": row["end"],
                    "text": f" {row['word']}",
                    "speaker": speaker,
                }


def _interval_tiers(source: str) -> Iterator[tuple[str, list[Row]]]:
    values = [text.replace('""', '"') or number for text, number in TEXTGRID_VALUE.findall(source)]
    place = 5  # after the file type, the class, the two times and the number of tiers
    for _ in range(int(values[4])):
        kind, name, _, _, count = values[place : place + 5]
        width = 3 if kind == "IntervalTier" else 2
        first, place = place + 5, place + 5 + width * int(count)
        if width == 3:
            intervals = (values[at : at + 3] for at in range(first, place, 3))
            rows = [{"word": text.strip(), "start": float(a), "end": float(b)} for a, b, text in intervals]
            yield name, [row for row in rows if row["word"]]


def _spaced(words: list[Row], speaker: str | None) -> list[Row]:
    words = sorted(words, key=lambda word: word["start"])
    texts = ["", *(word["word"] for word in words)]
    return [
        {**word, "word": space_between(before, word["word"]) + word["word"], "speaker": speaker}
        for before, word in zip(texts, words, strict=False)
    ]


def segments_of(words: list[Row]) -> Iterator[Row]:
    """Group one speaker's words into segments, which end with a sentence or at a pause."""
    groups: list[list[Row]] = []
    for word in words:
        before: Row = groups[-1][-1] if groups else {"word": ".", "end": 0}
        ends = before["word"][-1] in SENTENCE_MARKS or word["start"] - before["end"] > SEGMENT_PAUSE
        if ends or len(groups[-1]) == MOST_WORDS:
            groups.append([])
        groups[-1].append(word)
    for group in groups:
        text, times = (
            "".join(word["word"] for word in group),
            {"start": group[0]["start"], "end": group[-1]["end"]},
        )
        yield {**times, "text": text, "words": group, "speaker": group[0].get("speaker")}
