"""What the editor does to a transcript and its file, without a browser."""

import json
import os
import random
from itertools import pairwise

import numpy as np
import pytest
from editing import Tab, save, saved_words
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from speech import RATE, say, silence, write_wav
from transcripts import HOSTILE, PROSE, WORDS, aligned, seeded, segment, transcript, transcripts, written

import wordclock
from wordclock.errors import InputError, OutputError
from wordclock.formats.given import given_text
from wordclock.formats.reading import read_transcript
from wordclock.web.editor.aligning import BackgroundRetimer
from wordclock.web.editor.sound import DecodedSound


def interview():
    return transcript(
        segment("Good morning, Mr Dugod. How are you?", 1, speaker="Ann"),
        segment("Very well. It was a long", 4, speaker="Bob"),
        segment("and cold", 5.92, speaker="Ann"),
        segment("winter.", 6.56, speaker="Bob"),
        turns=[
            {"start": start, "end": end, "speaker": speaker}
            for start, end, speaker in [
                (1, 3.3, "Ann"),
                (4, 5.92, "Bob"),
                (5.92, 6.56, "Ann"),
                (6.56, 7, "Bob"),
            ]
        ],
    )


@pytest.fixture
def opened(tmp_path):
    return lambda result=None: Tab(save(tmp_path / "talk.json", result or interview()))


def documents(path):
    return written("md", read_transcript(path)).strip().split("\n\n")


def test_a_correction_changes_one_word_and_keeps_the_original(opened, tmp_path):
    result = interview()
    phones = [{"phone": "d", "start": 1.96, "end": 2.28}]
    result["segments"][0]["words"][3] |= {"score": 0.1, "phones": phones, "filler": True}
    tab = opened({**result, "notes": "mine"})
    original, before = tab.path.read_bytes(), saved_words(tab.path)
    answer = tab.retype("Dugod", "Duguid")
    assert (answer["head"], answer["tail"], len(answer["articles"])) == (0, 2, 1)
    new = {"word": " Duguid.", "start": before[3]["start"], "end": before[3]["end"], "probability": 1.0}
    assert saved_words(tab.path) == [*before[:3], new, *before[4:]]
    assert "Duguid" in tab.result["text"] and tab.result["notes"] == "mine"
    tab.retype("Very", "Quite")
    assert sorted(os.listdir(tmp_path)) == ["talk.json", "talk.original.json"]
    assert (tmp_path / "talk.original.json").read_bytes() == original


def test_typing_that_goes_on_is_one_step_and_leaves_no_trace(opened):
    tab = opened()
    original = tab.path.read_bytes()
    tab.retype("Mr Dugod", "Mr D")
    tab.retype("Mr D", "Mr Du gu id", goes_on=True)
    answer = tab.retype("Du gu id", "Dugod", goes_on=True)
    assert tab.path.read_bytes() == original and not answer["can_undo"]


def test_split_and_joined_paragraphs_reach_the_documents_and_outlast_corrections(opened):
    tab = opened(transcript(segment("One two. Three four.", 1), segment("Five six.", 9), segment("End.", 19)))
    tab.retype("two. ", "two.\n")
    tab.write([("One two.", ""), ("Three four. Five six.", ""), ("End.", "")])
    assert documents(tab.path) == ["One two.", "Three four. Five six.", "End."]
    assert [text for text, _ in Tab(tab.path).rows] == documents(tab.path)
    fixed = wordclock.correct(tab.path, replace={"Three": "", "End": "The very end"})
    assert written("md", fixed) == "One two.\n\nFour. Five six.\n\nThe very end.\n"
    fixed = wordclock.correct(tab.path, text="Zero one two. 3 4. Five six. End.")
    assert written("md", fixed) == "Zero one two.\n\n3 4. Five six.\n\nEnd.\n"


def test_deleting_words_does_not_open_a_paragraph_at_the_pause(opened):
    tab = opened(transcript(segment(PROSE, 1)))
    tab.retype(PROSE[PROSE.index("She") : PROSE.index("Nobody")], "")
    assert len(tab.rows) == len(documents(tab.path)) == 1


def test_speakers_are_reassigned_renamed_and_merged(opened):
    tab = opened()
    assert tab.rows[1:] == [("Very well. It was a long winter.", "Bob"), ("and cold", "Ann")]
    tab.retype("morning, ", "morning,\n")
    tab.ask("assign", first=14, stop=16, speaker="Bob")
    assert tab.rows[2:] == [("Very well. It was a long and cold winter.", "Bob")]
    tab.ask("assign", first=4, stop=7, speaker="Cy")
    tab.ask("rename", old="Ann", new=" Ann  Lee")
    assert [speaker for _, speaker in tab.rows] == ["Ann Lee", "Ann Lee", "Cy", "Bob"]
    tab.ask("rename", old="Cy", new="Bob")
    assert documents(tab.path)[2:] == ["**Bob:** How are you?", "Very well. It was a long and cold winter."]
    assert {turn["speaker"] for turn in tab.result["turns"] if turn["end"] > 3.3} == {"Bob"}
    assert "name" in tab.ask("rename", old="Bob", new=" ")["refusal"]


def test_two_who_talk_at_once_cannot_become_one(opened):
    tab = opened(transcript(segment("I was saying this.", 1, speaker="A"), segment("No.", 1.4, speaker="B")))
    before = tab.path.read_bytes()
    assert "two things at once" in tab.ask("rename", old="B", new="A")["refusal"]
    assert "two things at once" in tab.write([("I was saying this. No.", "A")])["refusal"]
    assert tab.path.read_bytes() == before


def test_words_cannot_be_given_to_someone_who_speaks_later_in_their_segment(opened):
    replies = segment("Yes.", 1.1, speaker="B"), segment("Right.", 2.4, speaker="B")
    tab = opened(transcript(segment("I was saying all of this.", 1, speaker="A"), *replies))
    assert "two things at once" in tab.ask("assign", first=4, stop=6, speaker="B")["refusal"]


def test_an_edge_pushes_and_pulls_its_neighbour_within_limits(opened):
    result = transcript(segment("a b c", 1, 0.5), untranscribed=[{"start": 0.5, "end": 0.9}])
    result["segments"][0]["words"][1] |= {"score": 0.9, "phones": [{"phone": "b", "start": 1.5, "end": 2}]}
    tab = opened(result)

    def times_after(place, side, time, alone=False):
        tab.ask("edge", place=place, side=side, time=time, alone=alone)
        return [word[side] for word in saved_words(tab.path) for side in ("start", "end")]

    assert times_after(1, "end", 1.9) == [1, 1.5, 1.5, 1.9, 1.9, 2.5]
    assert not {"score", "phones"} & tab.word("b").keys()
    assert times_after(1, "start", 1.6, alone=True) == [1, 1.5, 1.6, 1.9, 1.9, 2.5]
    assert times_after(1, "start", -7) == [1, 1.02, 1.02, 1.9, 1.9, 2.5]
    assert times_after(1, "end", 0) == [1, 1.02, 1.02, 1.04, 1.04, 2.5]
    assert times_after(2, "end", 99)[-1] == 4.5 and times_after(0, "start", -1)[0] == 0
    assert tab.result["untranscribed"] == []
    assert [tab.result["segments"][0][side] for side in ("start", "end")] == [0, 4.5]


def test_words_are_struck_out_and_brought_back(opened):
    tab = opened()
    tab.ask("strike", first=5, stop=8)
    tab.retype("are", "were")
    assert [word["word"] for word in saved_words(tab.path) if word.get("struck")] == [
        " were",
        " you?",
        " Very",
    ]
    tab.ask("strike", first=5, stop=8)
    assert not any("struck" in word for word in saved_words(tab.path))


@pytest.mark.parametrize(
    ("language", "text", "old", "new"),
    [
        ("zh", "今天|天气|很好。|我们|走吧。", "天气", "天色"),
        ("ar", "ذهب الولد إلى المدرسة", "الولد", "الطالب"),
    ],
)
def test_other_scripts_are_retyped(opened, language, text, old, new):
    tab = opened(transcript(segment(text, 1), language=language))
    tab.retype(old, new)
    assert tab.rows == [(text.replace("|", "").replace(old, new), "")] and tab.word(new)["start"] == 1.32


def test_all_can_be_deleted_and_typed_anew(opened):
    tab = opened()
    tab.write([])
    assert tab.result["segments"] == []
    tab.write([("Something else.", ""), ("...", ""), ("And more.", "")])
    assert documents(tab.path) == ["Something else.", "...", "And more."]


def test_a_scripts_labels_stay_and_a_misspelled_word_gets_a_time(opened, tmp_path):
    (tmp_path / "script.txt").write_text("ANN: It was a long qqqqq for us.\n\nBOB: Yes it was.")
    said = transcript(segment("It was a long for us.", 1, pauses={4: 0.5}), segment("Yes it was.", 5))
    tab = opened(aligned(given_text(tmp_path / "script.txt"), said))
    assert tab.word("qqqqq")["spoken"] is False
    tab.retype("qqqqq", "day")
    assert (
        "spoken" not in tab.word("day") and 2.28 <= tab.word("day")["start"] < tab.word("day")["end"] < 2.79
    )
    assert documents(tab.path) == ["**ANN:** It was a long day for us.", "**BOB:** Yes it was."]


def test_new_words_are_timed_by_their_sound(opened, tmp_path):
    texts = ["We", "walked", "slowly", "across", "the", "frozen", "river."]
    parts = [part for text in texts for part in (silence(0.25), say(text))]
    edges = np.cumsum([len(part) for part in parts]).reshape(-1, 2) / RATE
    recording = write_wav(tmp_path / "talk.wav", np.concatenate([*parts, silence(2)]))
    words = [{"word": f" {text}", "start": a, "end": b} for text, (a, b) in zip(texts, edges, strict=True)]
    words[5:] = [{**words[5], "word": " frozenriver.", "end": words[6]["end"]}]
    words[1:3] = [{**words[1], "end": words[2]["end"]}]  # it has taken in "slowly"
    text = "".join(word["word"] for word in words)
    tab = opened(transcript({"start": edges[0, 0], "end": edges[-1, 1], "text": text, "words": words}))
    tab.session.retime = BackgroundRetimer(DecodedSound(recording, tab.session.revision.transcript))
    assert not tab.retype("frozenriver", "frozen river")["is_estimated"]
    tab.retype("walked", "walked slowly")
    found = np.array([(word["start"], word["end"]) for word in saved_words(tab.path)])
    assert abs(found - edges).max() < 0.1 and (found[[0, 3, 4]] == edges[[0, 3, 4]]).all()


def test_another_tabs_change_is_noticed_and_a_stale_edit_is_not_made(opened):
    one = opened()
    two = Tab(one.path, one.session, "two")
    one.retype("Good morning, ", "")
    answer = two.ask("strike", first=0, stop=1)
    assert (answer["author"], answer["tabs"], len(answer["articles"])) == ("tab", 2, 3)
    assert not any("struck" in word for word in saved_words(one.path))


def test_an_outside_change_is_shown_and_never_lost(opened, tmp_path):
    tab = opened()
    tab.retype("Dugod", "Duguid")
    tab.path.write_bytes(outside := tab.path.read_bytes().replace(b"Very", b"Most"))
    assert tab.ask()["author"] == "program" and tab.rows[1][0].startswith("Most")
    tab.ask("undo")
    assert tab.word("Very") and (tmp_path / "talk.json.1.bak").read_bytes() == outside
    tab.path.write_text('{"segments": [')
    assert "not JSON" in tab.ask()["fault"]
    assert not tab.retype("Good", "Fine")["fault"]
    assert tab.word("Fine") and (tmp_path / "talk.json.2.bak").read_text() == '{"segments": ['
    tab.path.unlink()
    tab.retype("Fine", "Nice")
    assert tab.word("Nice") and tab.word("Duguid.")


def test_a_second_run_keeps_the_first_original_and_makes_no_backup(opened, tmp_path):
    tab = opened()
    original = tab.path.read_bytes()
    tab.retype("Dugod", "Duguid")
    Tab(tab.path).retype("Very", "Quite")
    assert [path.read_bytes() for path in tmp_path.iterdir() if path != tab.path] == [original]


def test_a_save_that_fails_changes_nothing_and_can_be_made_again(opened, tmp_path, monkeypatch):
    tab = opened()
    tab.path.chmod(0o640)
    tab.retype("Dugod", "Duguid")
    before = tab.path.read_bytes()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="No space"):
        patch.setattr(os, "fsync", full)
        tab.retype("Very", "Quite")
    assert tab.path.read_bytes() == before and len(os.listdir(tmp_path)) == 2
    tab.retype("Very", "Quite", goes_on=True)
    assert tab.word("Quite") and tab.path.stat().st_mode & 0o777 == 0o640


def test_what_has_no_word_times_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "a.srt").write_text(written("srt", interview()))
    save(tmp_path / "b.json", {"segments": [{"start": 0, "end": 1, "text": " Hi."}]})
    for name in "a.srt", "b.json":
        with pytest.raises(InputError, match=f"{name}: .*wordclock align"):
            Tab(tmp_path / name)


def assert_invariants(result):
    segments, voices = result["segments"], {}
    assert result["text"] == "".join(each["text"] for each in segments)
    assert [each["id"] for each in segments] == list(range(len(segments)))
    assert all(a["start"] <= b["start"] for a, b in pairwise(segments))
    for each in segments:
        assert each["text"] == "".join(word["word"] for word in each["words"])
        assert (each["start"], each["end"]) == (each["words"][0]["start"], each["words"][-1]["end"])
        voices.setdefault(each.get("speaker"), []).extend(each["words"])
    for words in voices.values():
        assert all(0 <= word["start"] < word["end"] <= result["duration"] for word in words)
        assert all(a["end"] <= b["start"] for a, b in pairwise(words))


def random_edit(tab, dice):
    rows, count = tab.rows, len(tab.session.revision.words)
    first = dice.randrange(count + 1)
    some = {"first": first, "stop": min(first + dice.randint(1, 6), count)}
    kind = dice.choice(
        ["type"] * 5 + ["join", "strike", "accept", "assign", "rename", "edge", "edge", "undo", "redo"]
    )
    if kind == "type":
        place = dice.randrange(len(rows) or 1)
        text, speaker = rows[place] if rows else ("", "")
        start = dice.randint(0, len(text))
        typed = "".join(dice.choices([*WORDS, *HOSTILE, *" \n" * 30], k=dice.randint(0, 5)))
        lines = (text[:start] + typed + text[start + dice.choice([0, 1, 5, 40]) :]).split("\n")
        rows[place : place + 1] = [(line, speaker) for line in lines]
        if not tab.write(rows, dice.random() < 0.3).get("refusal"):
            assert sorted("".join(text for text, _ in tab.rows).replace(" ", "")) == sorted(
                "".join(text for text, _ in rows).replace(" ", "")
            )
    elif kind == "join" and rows[1:]:
        place = dice.randrange(len(rows) - 1)
        rows[place : place + 2] = [(f"{rows[place][0]} {rows[place + 1][0]}", rows[place][1])]
        tab.write(rows)
    elif kind == "edge" and first < count:
        side = dice.choice(["start", "end"])
        time = tab.session.revision.words[first][side] + dice.choice([-9, -0.3, -0.01, 0.0004, 0.05, 0.5, 9])
        tab.ask(kind, place=first, side=side, time=time, alone=dice.random() < 0.5)
    elif kind not in ("join", "edge"):
        names = {
            "assign": {**some, "speaker": dice.choice("ABC")},
            "rename": {"old": "A", "new": dice.choice("BD")},
        }
        tab.ask(kind, **names.get(kind, {} if kind in ("undo", "redo") else some))


class Noise:
    """Sound for the aligner that fits no text."""

    def samples(self, start, end):
        return np.random.default_rng(0).normal(0, 0.1, round((end - start) * RATE)).astype(np.float32)


@pytest.fixture(scope="module")
def retimer():
    return BackgroundRetimer(Noise())


@settings(seeded, phases=[Phase.generate])  # a run of edits takes minutes to shrink
@given(result=transcripts() | transcripts(speakers=("A", "B")), seed=st.integers(0, 10**6))
def test_any_edits_keep_the_invariants_and_undoing_all_gives_the_original(
    tmp_path_factory, retimer, result, seed
):
    path = tmp_path_factory.mktemp("edits") / "talk.json"
    path.write_text(written("json", result))
    original, tab, dice = path.read_bytes(), Tab(path), random.Random(seed)
    tab.session.retime = retimer if seed % 4 == 0 else None
    for _ in range(15):
        random_edit(tab, dice)
        assert_invariants(tab.result)
        assert Tab(path).rows == tab.rows
    last, steps = path.read_bytes(), 0
    while tab.ask()["can_undo"]:
        steps += bool(tab.ask("undo"))
    assert path.read_bytes() == original
    for _ in range(steps):
        tab.ask("redo")
    assert json.loads(path.read_bytes()) == json.loads(last)
