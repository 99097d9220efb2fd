"""Markdown and Word documents, read back with markdown-it and python-docx."""

import io
import zipfile
from pathlib import Path

import docx
import pytest
from hypothesis import given
from markdown_it import MarkdownIt
from transcripts import HOSTILE, PROSE, aligned, seeded, segment, transcript, transcripts, written

from wordclock import UsageError, get_writer
from wordclock.cli import main
from wordclock.formats.given import given_text
from wordclock.formats.reading import read_content

MARKUP = r"""
# ## * ** *a* _a_ __ a_b `x` ``` ~~x~~ [a](b) ![a](b) [a]: <http://a.b> &#35; 1. 2) - + --- === | > $a$ \* \\
""".split()  # noqa: SIM905
both = pytest.mark.parametrize("format", ["md", "docx"])


def shown(format, result, **options):
    """The paragraphs as a reader sees them. In Markdown, only a label may be anything but text."""
    content = written(format, result, **options)
    if format == "docx":
        return [each.text for each in docx.Document(io.BytesIO(content)).paragraphs if each.text]
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(content)
    assert {token.tag for token in tokens} <= {"", "p", "h1"}
    lines = [token.children for token in tokens if token.type == "inline"]
    for line in lines:
        assert [each.type for each in line if each.type != "text"] in ([], ["strong_open", "strong_close"])
    return ["".join(each.content for each in line) for line in lines]


def interview():
    return transcript(
        segment("Good morning.", 1, speaker="Ann"),
        segment("How are you?", 2, speaker="Ann"),
        segment("Quite well.", 3, speaker="Bo"),
        segment("Now, to business.", 3725.9, speaker="Bo"),
    )


@both
def test_paragraphs_begin_at_turns_and_pauses_with_one_label_a_turn(format):
    assert shown(format, interview()) == [
        "Ann: Good morning. How are you?",
        "Bo: Quite well.",
        "Now, to business.",
    ]
    assert shown(format, interview(), timestamps=True)[1:] == [
        "[00:00:03] Bo: Quite well.",
        "[01:02:05] Now, to business.",
    ]
    assert shown(format, interview(), speaker_labels=False)[1] == "Quite well."


def test_a_hesitation_inside_a_sentence_is_no_paragraph():
    said = segment("I saw Dr. Lee and left. Then it rained", pauses={3: 3, 5: 3, 6: 2.5, 8: 6})
    assert shown("md", transcript(said)) == ["I saw Dr. Lee and left.", "Then it", "rained"]


def test_a_long_speech_is_cut_at_its_longest_pauses_between_sentences():
    count = len(PROSE.split())
    pauses = {20: 1.9, count: 0.4, 2 * count: 0.9, 3 * count: 0.8}
    said = transcript(segment(" ".join([PROSE] * 4), pauses=pauses))
    assert shown("md", said) == [f"{PROSE} {PROSE}"] * 2
    lengths = list(map(len, shown("md", transcript(segment(" ".join(["word"] * 2000))))))
    assert min(lengths) >= 149 and max(lengths) <= 800


def test_a_sentence_that_is_talked_into_reads_whole():
    scraps = [("We went down", 0, "Ann"), ("Yes.", 0.5, "Bo"), ("to the pier.", 1, "Ann")]
    said = transcript(*(segment(text, start, speaker=name) for text, start, name in scraps))
    assert shown("md", said) == ["Ann: We went down to the pier.", "Bo: Yes."]


@both
def test_a_script_keeps_its_headings_and_paragraphs(format):
    script = "# Chapter 1\n\nIt was dark. We left\nat once.\n\nDawn came late."
    said = segment("Chapter one. It was dark. We left at once. Dawn came late.", pauses={5: 4})
    result = aligned(given_text(script), transcript(said))
    assert shown(format, result) == ["Chapter 1", "It was dark. We left at once.", "Dawn came late."]
    assert written("md", result).startswith("# Chapter 1\n")
    assert docx.Document(io.BytesIO(written("docx", result))).paragraphs[0].style.name == "Heading 1"


@both
def test_a_document_that_is_aligned_again_gets_new_timestamps(format, tmp_path):
    get_writer(format, tmp_path)(interview(), "a.wav", timestamps=True)
    said = transcript(segment("Good morning. How are you? Quite well. Now, to business.", 60, 1))
    assert shown(format, aligned(given_text(tmp_path / f"a.{format}"), said), timestamps=True) == [
        "[00:01:00] Ann: Good morning. How are you?",
        "[00:01:05] Bo: Quite well.",
        "[00:01:07] Now, to business.",
    ]


def test_text_without_spaces_or_word_times_is_joined_as_it_is_written():
    parts = [{"start": at, "end": at + 1, "text": text} for at, text in enumerate(["今日は。", "晴れです。"])]
    assert shown("md", transcript(*parts, language="ja")) == ["今日は。晴れです。"]


@both
@seeded
@given(transcripts(HOSTILE + MARKUP))
def test_text_stays_text(format, result):
    assert " ".join(shown(format, result)).split() == result["text"].split()


@both
@pytest.mark.parametrize("name", ["*A* <b>", "[x](y)", "a\\", "1. & _", "SPEAKER_00"])
def test_a_name_stays_text(format, name):
    assert shown(format, transcript(segment("Hi\x00\x0b there", speaker=name))) == [f"{name}: Hi there"]


def test_escapes_are_not_part_of_a_script(tmp_path):
    said = transcript(segment(" ".join(MARKUP + HOSTILE)))
    (tmp_path / "a.md").write_text(written("md", said), "utf-8")
    assert read_content(tmp_path / "a.md").split() == said["text"].split()


def test_docx_has_styles_and_directions():
    said = transcript(segment("שלום לכל Open AI העולם.", speaker="Ann"), language="he")
    (paragraph,) = docx.Document(io.BytesIO(written("docx", said))).paragraphs
    assert paragraph.runs[0].style.font.bold and "<w:bidi/>" in paragraph._p.xml
    assert [run.text for run in paragraph.runs if not run.font.rtl] == ["Ann", "Open AI"]


def test_docx_is_written_by_the_command_and_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.json").write_text(written("json", interview()))
    assert main(["format", "a.json", "-f", "docx", "--timestamps"]) == 0
    writer, stream = get_writer("docx", "out"), io.BytesIO()
    writer(interview(), "a.wav", timestamps=True)
    writer.write_result(interview(), stream, timestamps=True)
    assert Path("a.docx").read_bytes() == Path("out/a.docx").read_bytes() == stream.getvalue()
    assert {part.date_time[0] for part in zipfile.ZipFile("a.docx").infolist()} == {1980}
    with pytest.raises(UsageError, match="wb"):
        writer.write_result(interview(), io.StringIO())
