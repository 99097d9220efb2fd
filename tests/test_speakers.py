"""Labelling words from an RTTM file, and joining channels."""

import copy
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcripts import seeded

from wordclock.errors import InputError, OutputError
from wordclock.formats import render
from wordclock.options import WriterOptions
from wordclock.speakers.assignment import label_speakers
from wordclock.speakers.channels import join_channels
from wordclock.speakers.names import with_names
from wordclock.speakers.rttm import read_rttm, turns_of
from wordclock.transcript import spoken_words
from wordclock.turns import Turn


def encode(text):
    return list(text.encode())


def transcript(*sentences, timed=True):
    """Each sentence is a list of (text, start, end)."""
    segments = []
    for number, sentence in enumerate(sentences):
        words = [
            {"word": f" {text}", "start": start, "end": end, "probability": 1}
            for text, start, end in sentence
        ]
        text = "".join(word["word"] for word in words)
        segment = {"id": number, "start": words[0]["start"], "end": words[-1]["end"], "text": text}
        segments.append(segment | {"tokens": encode(text)} | ({"words": words} if timed else {}))
    whole = {"text": "".join(segment["text"] for segment in segments), "language": "en", "duration": 99}
    return whole | {"segments": segments, "windows": [], "warnings": [], "untranscribed": []}


@st.composite
def transcripts(draw):
    now, sentences = 0, []
    for steps in draw(
        st.lists(
            st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5)), min_size=1, max_size=5), max_size=4
        )
    ):
        sentences.append(
            [(f"w{now}", (now := now + gap) / 10, (now := now + size) / 10) for gap, size in steps]
        )
    return transcript(*sentences)


def said(result):
    return [(segment["speaker"], segment["text"]) for segment in result["segments"]]


def assert_whole(result):
    assert result["text"] == "".join(segment["text"] for segment in result["segments"])
    for number, segment in enumerate(result["segments"]):
        words = segment["words"]
        assert (segment["id"], segment["tokens"]) == (number, encode(segment["text"]))
        assert segment["text"] == "".join(word["word"] for word in words)
        assert (segment["start"], segment["end"]) == (words[0]["start"], words[-1]["end"])
        assert {word["speaker"] for word in words} == {segment["speaker"]}
    assert all(a["start"] <= b["start"] for a, b in pairwise(spoken_words(result["segments"])))


def test_a_segment_is_split_where_the_speaker_changes():
    source = transcript([("Ready?", 0, 1), ("Yes,", 1.9, 3), ("go", 3, 4), ("now.", 8, 9)])
    turns = [Turn(0.2, 2, "host"), Turn(2, 4, "guest"), Turn(2.9, 4, "host"), Turn(9.5, 12, "host")]
    assert said(label_speakers(source, turns, encode)) == [
        ("host", " Ready?"),
        ("guest", " Yes, go"),
        ("host", " now."),
    ]


def test_segments_without_words_get_speakers_too():
    source = transcript([("One.", 0, 2)], [("Two.", 5, 6)], timed=False)
    turns = [Turn(0, 0.5, "a"), Turn(0.5, 2, "b"), Turn(5, 6, "a")]
    assert said(label_speakers(source, turns, encode)) == [("b", " One."), ("a", " Two.")]
    joined = join_channels([source, transcript([("Hm.", 3, 4)], timed=False)], encode)
    assert said(joined) == [("Channel 1", " One."), ("Channel 2", " Hm."), ("Channel 1", " Two.")]


@seeded
@given(
    transcripts(),
    st.lists(st.tuples(st.integers(0, 150), st.integers(1, 60), st.sampled_from("abc")), min_size=1),
)
def test_each_word_gets_a_speaker_who_covers_the_most_of_it(source, spans):
    turns, before = (
        [Turn(start / 10, (start + size) / 10, who) for start, size, who in spans],
        copy.deepcopy(source),
    )
    result = label_speakers(source, turns, encode)
    assert_whole(result)
    assert source == before and result["text"] == source["text"]
    for word in spoken_words(result["segments"]):
        covered = dict.fromkeys("abc", 0)
        for turn in turns:
            covered[turn.speaker] += max(min(turn.end, word["end"]) - max(turn.start, word["start"]), 0)
        assert covered[word["speaker"]] == pytest.approx(max(covered.values()))


def test_an_interruption_splits_the_other_channel():
    left = transcript([("As", 0, 1), ("I", 1, 2), ("said.", 2, 3)])
    right = transcript([("Yes.", 1.5, 2.5)])
    left["warnings"] = right["warnings"] = [{"kind": "damage", "start": 5, "end": 6, "message": "damaged"}]
    joined = join_channels([left, right], encode)
    assert said(joined) == [("Channel 1", " As I"), ("Channel 2", " Yes."), ("Channel 1", " said.")]
    assert len(joined["warnings"]) == 1


@seeded
@given(st.lists(transcripts(), min_size=1, max_size=3))
def test_joining_keeps_every_word_of_every_channel(channels):
    joined = join_channels(channels, encode)
    assert_whole(joined)
    for number, channel in enumerate(channels, 1):
        own = [word for word in spoken_words(joined["segments"]) if word["speaker"] == f"Channel {number}"]
        assert own == [word | {"speaker": f"Channel {number}"} for word in spoken_words(channel["segments"])]


def test_rttm_as_people_save_it(tmp_path):
    path = tmp_path / "who.rttm"
    path.write_bytes(
        "\ufeffSPEAKER my_talk 1 0.5 2 <NA> <NA> Zoë <NA> <NA>\r\n\r\n;; note\r\n"
        "SPKR-INFO other 1 <NA> <NA> <NA> unknown b\r\nSPEAKER\tother 1 3 1 <NA> <NA> b <NA>\r\n".encode()
    )
    rttm = read_rttm(path)
    assert turns_of(rttm, "x/my talk.wav") == [Turn(0.5, 2.5, "Zoë")]
    assert turns_of({"waveform": rttm["other"]}, "third.wav") == [Turn(3, 4, "b")]
    with pytest.raises(InputError, match="no turns under the name third"):
        turns_of({"waveform": rttm["other"]}, "third.wav", alone=False)


@pytest.mark.parametrize(
    "text", ["", "1\nhello", "SPEAKER a 1 x 1 - - b", "SPEAKER a 1 nan 1 - - b", "SPEAKER a 1"]
)
def test_a_bad_rttm_is_refused(tmp_path, text):
    (tmp_path / "who.rttm").write_text(text)
    with pytest.raises(InputError, match="who.rttm: (line 1|not an RTTM)"):
        read_rttm(tmp_path / "who.rttm")


@pytest.mark.parametrize(
    ("line", "recording", "speaker"),
    [
        ("take 2 1 0.5 2 <NA> <NA> spk0 <NA> <NA>", "take 2", "spk0"),
        ("take_2 1 0.5 2 <NA> <NA> Speaker 1 <NA> <NA>", "take_2", "Speaker 1"),
        ("a 1 2 3 1 0.5 2 <NA> <NA> Speaker 2 <NA>", "a 1 2 3", "Speaker 2"),
        ("a 1 0.5 2 <NA> <NA> Speaker 2", "a", "Speaker 2"),
        ("a A 0.5 2 <NA> <NA> 7 0.93 <NA>", "a", "7"),
        ("a 1 0.5 2 <NA> <NA> Ann Lee 1 <NA> <NA>", "a", "Ann Lee 1"),
    ],
)
def test_names_in_an_rttm_keep_their_spaces(tmp_path, line, recording, speaker):
    (tmp_path / "who.rttm").write_text(f"SPEAKER {line}\n")
    assert read_rttm(tmp_path / "who.rttm") == {recording: [Turn(0.5, 2.5, speaker)]}


def two_at_once():
    left = transcript([("As", 0, 1), ("I", 1, 2), ("said.", 2, 3)], [("Well.", 5, 6)], [("Go.", 7, 8)])
    return join_channels(
        [left, transcript([("No", 0.5, 1.5), ("you", 1.5, 2.5), ("didn't.", 2.5, 4)])], encode
    )


def test_sentences_said_at_once_read_whole_and_a_turn_has_one_label():
    assert (
        render("txt", two_at_once(), WriterOptions())
        == "Channel 1: As I said.\nChannel 2: No you didn't.\nChannel 1: Well.\nGo.\n"
    )
    assert render("tsv", two_at_once(), WriterOptions()).split("\n")[:3] == [
        "start\tend\ttext",
        "0\t3000\tAs I said.",
        "500\t4000\tNo you didn't.",
    ]
    named = with_names(two_at_once(), ["Channel 2=Ann", "@Bob"])
    assert render("tsv", named, WriterOptions(speaker_labels=True)).split("\n")[:2] == [
        "start\tend\ttext\tspeaker",
        "0\t3000\tAs I said.\t'@Bob",
    ]


def test_a_label_in_srt_is_not_highlighted():
    options = WriterOptions(speaker_labels=True, highlight_words=True)
    assert "Channel 1: <u>As</u>" in render("srt", two_at_once(), options)


def test_named_channels_keep_their_numbers():
    named = with_names(join_channels([transcript(), transcript([("Hi.", 0, 1)])], encode), ["Ann", "Bob"])
    assert said(named) == [("Bob", " Hi.")] and render("ctm", named, WriterOptions()).split()[1] == "2"


def test_rttm_is_made_of_the_words_if_the_turns_are_missing_or_out_of_date():
    named = with_names(two_at_once(), ["Ann Lee", "Bob"])
    rows = [row.split() for row in render("rttm", named, WriterOptions()).splitlines()]
    assert [row[3:5] + row[7:8] for row in rows[:2]] == [
        ["0.000", "3.000", "Ann_Lee"],
        ["0.500", "3.500", "Bob"],
    ]
    stale = named | {"turns": [{"start": 0, "end": 9, "speaker": "SPEAKER_00"}]}
    assert render("rttm", stale, WriterOptions()) == render("rttm", named, WriterOptions())
    with pytest.raises(OutputError, match="rttm needs speakers"):
        render("rttm", transcript([("Hi.", 0, 1)]), WriterOptions())
