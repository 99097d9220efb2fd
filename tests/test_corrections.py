"""Correcting a transcript with `format --replace`, `--text` and `--speaker_names`, and in Python."""

import copy
import json
from itertools import pairwise
from pathlib import Path

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import HOSTILE, PROSE, WORDS, aligned, seeded, segment, transcript, transcripts, written

from wordclock import InputError, UsageError, correct, get_writer
from wordclock.cli import main
from wordclock.formats.given import given_text
from wordclock.transcript import spoken_words


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def timed(result):
    return [(word["word"].strip(), word["start"], word["end"]) for word in spoken_words(result["segments"])]


def said(text, **details):
    """A word a second, from 1 s on."""
    return transcript(segment(text, 1, 1, **details))


def lines(result):
    return [(each.get("speaker"), each["text"].strip()) for each in result["segments"]]


def interview():
    turns = [
        {"start": 1, "end": 8, "speaker": "SPEAKER_00"},
        {"start": 9, "end": 14, "speaker": "SPEAKER_01"},
    ]
    return transcript(
        segment("Welcome, Mr Dugod. How are you? Fine.", 1, 1, "SPEAKER_00"),
        segment("Warning: it is a *lot*.", 9, 1, "SPEAKER_01"),
        turns=turns,
    )


def check_invariants(result):
    assert result["text"] == "".join(each["text"] for each in result["segments"])
    voices = {}
    for number, each in enumerate(result["segments"]):
        assert each["id"] == number and each["text"] == "".join(word["word"] for word in each["words"])
        assert (each["start"], each["end"]) == (each["words"][0]["start"], each["words"][-1]["end"])
        voices.setdefault(each.get("speaker"), []).extend(each["words"])
    for words in voices.values():
        assert all(0 <= word["start"] < word["end"] <= result["duration"] for word in words)
        assert all(before["end"] <= word["start"] for before, word in pairwise(words))


@pytest.mark.parametrize(
    ("text", "replace", "expected"),
    [
        ("Ask (Dugod), Dugod's son or Dugodson.", "Dugod=Duguid", "Ask (Duguid), Duguid's son or Dugodson."),
        ("Colour is colour, Mr Colour.", "colour=color", "Color is color, Mr Colour."),
        ("Iphone or iphone", "iphone=iPhone", "iPhone or iPhone"),
        ("don said don't", "don=Don", "Don said don't"),
        ("5 of 3.5 or 5,000", "5=five", "five of 3.5 or 5,000"),
        ("it’s a.b axb", ["it's=it is", r"a.b=\1=x"], r"it is \1=x axb"),
        ("left right left", {"left": "right", "right": "left"}, "right left right"),
        ("new york is new", {"new": "old", "new york": "NYC"}, "NYC is old"),
        ("Um, so we, um, um, left, um. Um. Then um we ate.", "um=", "So we, left. Then we ate."),
        ("un cafe\u0301 noir", "café=thé", "un thé noir"),
        ('He said "um, no" (um) twice', "um=", 'He said "no" twice'),
        ("कम कमी", "कम=और", "और कमी"),
    ],
)
def test_replace_takes_whole_words_and_keeps_their_punctuation(text, replace, expected):
    result = correct(said(text), replace=replace)
    assert result["text"] == f" {expected}"
    check_invariants(result)


def test_new_words_take_the_time_of_those_that_they_replace():
    result = correct(
        said("in New Yolk word clock alot ran"), replace=["New Yolk=New York", "word clock=wordclock"]
    )
    assert timed(result)[:4] == [("in", 1, 2), ("New", 2, 3), ("York", 3, 4), ("wordclock", 4, 6)]
    (_, start, middle), (_, also, end), last = timed(correct(result, replace="alot=a lot"))[4:]
    assert 6 == start < middle == also < end == 7 and last == ("ran", 7, 8)


def test_a_retyped_word_is_sure_and_loses_what_was_measured_on_the_old_one():
    result = said("hello Dugod")
    for word in result["segments"][0]["words"]:
        word["score"] = 0.2
    before = copy.deepcopy(result)
    hello, name = correct(result, text="Hello, Duguid")["segments"][0]["words"]
    assert hello == {"word": " Hello,", "start": 1, "end": 2, "probability": 0.9, "score": 0.2}
    assert name == {"word": " Duguid", "start": 2, "end": 3, "probability": 1} and result == before


def test_a_phrase_is_found_across_segments_and_under_another_speaker():
    scraps = [("We saw New", 0, "Ann"), ("Yes.", 0.7, "Bo"), ("Yolk today.", 1, "Ann")]
    result = transcript(*(segment(text, start, speaker=name) for text, start, name in scraps))
    assert lines(correct(result, replace="New Yolk=New York"))[1:] == [("Bo", "Yes."), ("Ann", "York today.")]
    assert correct(result, text=written("txt", result)) == correct(result, text=result["text"]) == result


@pytest.mark.parametrize("words", ["今日|は|東京|に|行き|ます。", "今|日|は|東|京|に|行|き|ま|す。"])
def test_text_without_spaces_keeps_its_own_words(words):
    before = transcript(segment(words, 1, 1), language="ja")
    for result in correct(before, replace="東京=大阪"), correct(before, text="今日は大阪に行きます。\n"):
        assert result["text"] == "今日は大阪に行きます。" and all(word[0] for word in timed(result))
        assert {word for word in timed(before) if word[0] not in "東京"} < set(timed(result))


def test_a_deleted_sentence_takes_its_own_words_with_it():
    before = said("We sat. The cat ran off. The dog ran off. The end.")
    assert (
        timed(correct(before, text="We sat. The dog ran off. The end."))
        == timed(before)[:2] + timed(before)[6:]
    )
    assert (
        timed(correct(before, text="We sat. The cat ran off. The end."))
        == timed(before)[:6] + timed(before)[10:]
    )


def test_an_added_word_goes_in_the_pause_and_on_a_sound_that_had_no_text(caplog):
    before = said("It was late.", pauses={2: 3})
    old, result = timed(before), timed(correct(before, text="Well, It was very late. Yes."))
    assert [result[1], result[2], result[4]] == old and result[3][1] == 3 and not caplog.text
    before["untranscribed"] = [{"start": 4.5, "end": 5}]
    result = correct(before, text="It was very late.")
    assert timed(result)[2] == ("very", 4.5, 5) and result["untranscribed"] == []


def test_an_added_word_with_no_pause_takes_the_least_from_one_neighbour_and_says_so(caplog):
    result = correct(said("It was late."), text="It was very late.")
    assert timed(result) == [("It", 1, 2), ("was", 2, 2.98), ("very", 2.98, 3), ("late.", 3, 4)]
    assert "'was' at 2.00 s was shortened" in caplog.text


def test_added_punctuation_is_no_word():
    assert timed(correct(said("Well no"), text="Well — no !")) == [("Well —", 1, 2), ("no !", 2, 3)]


def test_a_replacement_that_adds_a_word_leaves_the_words_around_it_alone():
    result = timed(correct(said("ask Duguid now"), replace="Duguid=Mr Duguid"))
    assert (result[0], result[-1]) == (("ask", 1, 2), ("now", 3, 4))


def test_words_added_between_segments_go_with_their_line():
    before = transcript(segment("Good day", 1, speaker="Ann"), segment("Hi there", 9, speaker="Bo"))
    result = correct(before, text="Ann: Good day all\nBo: Oh hey there")
    assert lines(result) == [("Ann", "Good day all"), ("Bo", "Oh hey there")]
    assert result["segments"][0]["end"] < 3 and result["segments"][1]["start"] > 8


@pytest.mark.parametrize("format", ["txt", "md", "docx", "json", "vtt", "srt", "tsv", "html"])
def test_a_file_that_was_not_edited_changes_nothing(format):
    get_writer(format, ".")(interview(), "a.wav", timestamps=True)
    assert correct(interview(), text=Path(f"a.{format}")) == interview()


def test_labels_rename_speakers_and_move_words_between_them():
    text = "Ann: Welcome, Mr Dugod. How are you?\r\n\r\nBo: Fine. Warning: it is\r\na *lot*."
    result = correct(interview(), text=text)
    assert lines(result) == [
        ("Ann", "Welcome, Mr Dugod. How are you?"),
        ("Bo", "Fine."),
        ("Bo", "Warning: it is a *lot*."),
    ]
    assert timed(result) == timed(interview())
    named = correct(correct(said("Hi there"), text="Ann: Hi there"), text="**the host:** Hi there")
    assert [word["speaker"] for word in spoken_words(named["segments"])] == ["the host"] * 2
    assert [tuple(turn.values()) for turn in result["turns"]] == [(1, 7, "Ann"), (7, 8, "Bo"), (9, 14, "Bo")]


def test_a_word_before_a_colon_is_no_label_if_it_was_said():
    assert lines(correct(said("warning it is hot"), text="Warning: it is hot")) == [
        (None, "Warning: it is hot")
    ]
    assert lines(correct(said("Ann is here"), text="Ann: Ann is here")) == [("Ann", "Ann is here")]


def test_an_aligned_script_keeps_its_lines_labels_and_notes():
    script = "ANN: Good [laughs] morning,\nDugod.\n\nBO: Hello there.\n"
    before = aligned(given_text(script), said("Good morning, Dugod. Hello there."))
    fixed = written("txt", before).replace("Dugod", "Duguid")
    for result in correct(before, replace="Dugod=Duguid"), correct(before, text=fixed):
        assert result["text"] == script.replace("Dugod", "Duguid")
        assert [word[1:] for word in timed(result)] == [word[1:] for word in timed(before)]


def test_subtitles_keep_their_cues_and_lines():
    srt = "1\n00:00:01,000 --> 00:00:04,000\nWelcome, Mr\nDugod.\n\n"
    srt += "2\n00:00:05,000 --> 00:00:07,000\nThanks.\n\n"
    Path("a.srt").write_text(srt)
    Path("fixed.txt").write_text("Welcome back, Mr Duguid.\nMany thanks.", "utf-16")
    assert main(["format", "a.srt", "--replace", "Dugod=Du Guid", "-f", "srt"]) == 0
    assert Path("a.new.srt").read_text() == srt.replace("Dugod", "Du Guid")
    assert written("srt", correct("a.srt", text=Path("fixed.txt"))) == (
        srt.replace("Dugod", "Duguid").replace("Welcome", "Welcome back").replace("Thanks", "Many thanks")
    )


def test_a_document_that_was_edited_in_a_word_processor_comes_back():
    Path("a.json").write_text(written("json", interview()))
    assert main(["format", "a.json", "-f", "docx", "--timestamps"]) == 0
    document = docx.Document("a.docx")
    run = document.paragraphs[0].runs[-1]
    run.text = run.text.replace("Fine", "Well")
    document.save("a.docx")
    inputs = {path: path.read_bytes() for path in Path().iterdir()}
    flags = ["--text", "a.docx", "--replace", "Dugod=Duguid", "--speaker-names", "Ann,Bo"]
    assert main(["format", "a.json", *flags, "-f", "json", "-f", "docx"]) == 0
    result = json.loads(Path("a.new.json").read_text())
    assert lines(result) == [
        ("Ann", "Welcome, Mr Duguid. How are you? Well."),
        ("Bo", "Warning: it is a *lot*."),
    ]
    assert inputs == {path: path.read_bytes() for path in inputs} and Path("a.new.docx").exists()


def test_what_looks_like_a_mistake_is_named(caplog):
    before = said(PROSE)
    assert correct(before, replace="Harbour=port") == before and "'Harbour' is not in" in caplog.text
    assert len(timed(correct(before, text=" ".join(WORDS[:10])))) == 10 and "lacks the" in caplog.text
    for text, message in (" \n", "no words"), ("lorem ipsum the dolor " * 20, "shares only"):
        with pytest.raises(InputError, match=message):
            correct(before, text=text)
    Path("fixed.txt").touch()
    for wrong in {"replace": "a"}, {"replace": "=b"}, {"replace": ["a=b", "a=c"]}, {"text": "fixed.txt"}:
        with pytest.raises(UsageError):
            correct(before, **wrong)
    assert main(["format", "a.json", "b.json", "--text", "fixed.txt", "-f", "srt"]) == 2


@seeded
@given(transcripts(WORDS + HOSTILE, ("Ann", "Bo")))
def test_any_transcripts_own_text_changes_nothing(before):
    assert correct(before, text=written("txt", before)) == before


@settings(seeded, max_examples=200)
@given(transcripts([f"w{n}" for n in range(3)], ("Ann", "Bo")), st.data())
def test_any_edits_keep_the_invariants_and_the_times_of_other_words(before, data):
    for number, word in enumerate(spoken_words(before["segments"])):
        word["word"] = f" w{number}."
    for each in before["segments"]:
        each["text"] = "".join(word["word"] for word in each["words"])
    before = transcript(*before["segments"])
    old = timed(before)
    words, shortened = [word[0] for word in old], set()
    for place in sorted(data.draw(st.sets(st.integers(0, len(old)), max_size=4)), reverse=True):
        gone, count = data.draw(st.integers(0, 2)), data.draw(st.integers(0, 3))
        words[place : place + gone] = [f"new{place}x{n}" for n in range(count)]
        if count > gone or place + gone > len(old):
            shortened.add(place)
    result = correct(before, text=" ".join(words or ["all"]))
    check_invariants(result)
    assert result["text"].split() == (words or ["all"])
    moved = {word for word in old if word[0] in words} - set(timed(result))
    assert shortened or not moved
    assert all(
        min(abs(word[1] - new[1]) for new in timed(result) if new[0] == word[0]) < 0.3 for word in moved
    )
