"""Scripts as people save them: what is said, who says it, and what is only written. No model runs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import PROSE, aligned, seeded, segment, transcript, written

from wordclock.formats.given import GivenScript, given_text
from wordclock.options import Options, WriterOptions
from wordclock.subtitles.layout import lay_out
from wordclock.timing.script.plain_script import PlainScript
from wordclock.transcript import spoken_words

TURNS = ["Where have you been all day?", "Down at the harbour.", "Was it cold there?", "Yes, it was."]
# Each stands for one turn, with its speaker's name, its number and a time.
TURN_FORMS = {
    "colon": "{name}: {text}\n",
    "capitals": "{NAME}: {text}\n\n",
    "name on its own line": "{name}:\n{text}\n\n",
    "no-break spaces": "[00:0{n}]\xa0{name}\u202f:\xa0{text}\n",
    "no space": "{NAME}:{text}\r\n",
    "markdown": "**{name}:** {text}\n\n",
    "markdown with a time": "**{name}** [00:0{n}]: {text}\n\n",
    "captioner's marks": ">> {NAME}: {text}\n",
    "bracketed": "[{name}]: {text}\n",
    "bracketed without a colon": "[{name}] {text}\n",
    "voice tag": "<v {name}>{text}</v>\n",
    "time after the name": "{name} (00:0{n}):\n{text}\n\n",
    "time before the name": "[00:00:0{n}] {name}: {text}\n",
    "bare time before the name": "00:00:0{n} {name}: {text}\n",
    "name and time on a line": "{name}  0:0{n}\n{text}\n\n",
    "time and name on a line": "00:00:0{n} {name}\n{text}\n\n",
    "time range": "[00:0{n}.000 --> 00:0{n}.990]  {name}: {text}\n",
    "time after the text": "{name}: {text} #00:00:0{n}-4#\n",
    "direction": "{NAME} (softly): {text} (she looks up)\n",
    "sounds": "{name}: [laughs] {text} (coughs) *sighs*\n",
    "tab": "{name}\t{text}\n",
    "dash": "{name} - {text}\n",
    "play": "{NAME}.\n{text}\n\n[_Exit._]\n\n",
    "play on one line": "{NAME}. {text}\n\n",
    "name alone": "{name}\n{text}\n\n",
    "numbered lines": "{n}  {NAME}: {text}\n",
    "screenplay": "INT. KITCHEN - DAY\n\nA kettle boils over.\n\n    {NAME} (V.O.)\n  (tired)\n {text}\n\n",
}


def timed(script, said, keep_lines=False):
    result = aligned(given_text(script, keep_lines=keep_lines), transcript(segment(said, 1)))
    assert result["text"] == script
    return result


def said_by(result):
    return [(word.get("speaker"), word["word"].strip()) for word in spoken_words(result["segments"])]


def segment_texts(result):
    return [" ".join(each["text"].split()) for each in result["segments"]]


def cue_texts(result, **options):
    return [" ".join(cue.texts) for cue in lay_out(result, WriterOptions(**options))]


@pytest.mark.parametrize("form", TURN_FORMS)
@pytest.mark.parametrize("names", [("Anna", "Dr. Ben O'Hara"), ("Speaker 1", "Speaker 2")])
def test_labels_become_speakers_and_the_rest_is_unspoken(form, names):
    turns = list(zip(2 * names, TURNS, strict=True))
    script = "".join(
        TURN_FORMS[form].format(name=name, NAME=name.upper(), text=text, n=n)
        for n, (name, text) in enumerate(turns, 1)
    )
    result = timed(script, " ".join(TURNS))
    if "{NAME}" in TURN_FORMS[form]:
        turns = [(name.upper(), text) for name, text in turns]
    assert said_by(result) == [(name, word) for name, text in turns for word in text.split()]
    said = [each for each in result["segments"] if any(spoken_words([each]))]
    assert [each["speaker"] for each in said] == [name for name, _ in turns]
    assert " ".join(cue_texts(result)) == " ".join(TURNS) and result["warnings"] == []


@pytest.mark.parametrize(
    "names", [("Q", "A"), ("spk_0", "spk_1"), ("ann", "bo"), ("张三", "李四"), ("राम", "सीता")]
)
def test_names_need_no_capitals_and_a_turn_runs_on_over_lines(names):
    result = timed(f"{names[0]}: {TURNS[0]}\n{TURNS[1]}\n{names[1]}: {TURNS[2]}\n", " ".join(TURNS[:3]))
    assert [each["speaker"] for each in result["segments"]] == [names[0], names[0], names[1]]
    assert written("txt", result).count(f"{names[1]}:") == 1


def test_what_looks_like_a_label_or_a_note_is_spoken_if_it_is_said():
    text = "Warning: the floor is wet.\n[Mind the step] and go on.\n10:30 is the time.\n11:15 is too late."
    result = timed(text, text.replace("\n", " ").replace("[", "").replace("]", ""))
    assert said_by(result) == [(None, word) for word in text.split()] and result["warnings"] == []


def test_prose_keeps_its_colons_parentheses_and_editorial_brackets():
    text = "Title: Spring\n\nShe said one thing: go (and soon). [T]he rest was silence.[1] It was 3 < 4 > 2."
    script = PlainScript(GivenScript(text), Options()).script
    assert "".join(script.words) == text.replace("[1]", "")


def test_punctuation_after_a_note_stays_in_the_subtitles():
    result = timed("It was late [laughs]. We went home.", "It was late. We went home.")
    assert segment_texts(result) == ["It was late [laughs].", "We went home."]
    assert " ".join(cue_texts(result)) == "It was late. We went home."


def test_lyrics_lose_their_section_names_and_keep_their_lines():
    lines = ["down by the water", "we sang until the morning came again", "hold on", "the night is long"]
    script = "[Verse 1]\n{}\n{}\n\nChorus:\n{} (x2)\n{}\n".format(*lines)
    result = timed(script, " ".join(lines))
    assert said_by(result) == [(None, w) for w in " ".join(lines).split()]
    assert [row.split("\t")[2] for row in written("tsv", result).splitlines()[1:]] == lines


BOOK = """\
The Quiet Harbour
CHAPTER I.
It was a well-
known fact that the harbour was quiet when Doctor
Lindqvist arrived, and that there was no imme-
diate need for any of the boats to go out on the

12

water. She walked to the end of the pier alone.
"""


def test_a_book_has_whole_words_whole_sentences_and_headings_of_their_own():
    body = (
        "It was a well-known fact that the harbour was quiet when Doctor Lindqvist arrived, and that there "
        "was no immediate need for any of the boats to go out on the water. "
        "She walked to the end of the pier alone."
    )
    result = timed(BOOK, f"The quiet harbour chapter one {body}")
    words = [word for _, word in said_by(result)]
    assert "imme-\ndiate" in words and "12" not in words and len(words) == 5 + len(body.split())
    assert segment_texts(result)[:2] == ["The Quiet Harbour", "CHAPTER I."] and len(result["segments"]) == 4
    cues = cue_texts(result)
    assert cues[:2] == ["The Quiet Harbour", "CHAPTER I."] and " ".join(cues[2:]) == body


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("CHAPTER I. No one came.", "CHAPTER 1. No one came."),
        ("Book XIV\n\nIX.\n\nI. Me, I mean.", "Book 14\n\n9.\n\nI. Me, I mean."),
        ("The part I played in World War II was MILD.", "The part I played in World War 2 was MILD."),
        ("pre-\nand post-war co\xadop, mother-in-\nlaw", "pre-\nand post-war coop, mother-in-law"),
    ],
)
def test_words_are_looked_for_as_they_are_said(text, spoken):
    assert "".join(PlainScript(GivenScript(text), Options()).script.words) == spoken


@pytest.mark.parametrize("style", ["default", "netflix", "vertical"])
def test_kept_lines_are_one_cue_each_whatever_their_length(style):
    words = PROSE.split()
    lines = [" ".join(words[a:b]) for a, b in [(0, 3), (3, 4), (4, 34), (34, 41), (41, len(words))]]
    result = timed("ANNA: " + "\n".join(lines[:3]) + "\n\n" + "\n".join(lines[3:]), PROSE, keep_lines=True)
    assert len(result["segments"]) == len(lines) and cue_texts(result, style=style) == lines
    cues = lay_out(result, WriterOptions(style=style))
    assert all(len(text) <= cue.style.line_width for cue in cues for text in cue.texts)
    assert cues[2].end >= cues[2].pieces[-1].end - 100


def test_a_word_that_nobody_could_say_is_not_looked_for():
    text = f"Hello there {'abcdefghij' * 300} my friend."
    assert len(PlainScript(GivenScript(text), Options()).script.words) == 4
    assert cue_texts(timed(text, "Hello there my friend.")) == ["Hello there my friend."]


PARTS = [
    *"\n\n\n  \t\r:()[]<>*-#.。【】",
    "Ann",
    "BO",
    "cat",
    "00:12",
    "7",
    "IV",
    "Chapter ",
    "今天",
    "INT. ",
    "laughs",
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(PARTS), max_size=30).map("".join), st.booleans())
def test_any_script_is_kept_letter_for_letter(text, keep_lines):
    result = timed(f"{text} cat{text}", "Ann cat 7 BO cat", keep_lines)
    for each in result["segments"]:
        assert (
            each["text"] == "".join(word["word"] for word in each["words"]) and each["start"] <= each["end"]
        )
    assert all(word["word"].strip() for each in result["segments"] for word in each["words"])
    assert all(cue.start < cue.end for cue in lay_out(result, WriterOptions()))
