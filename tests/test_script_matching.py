"""Comparing a script with what was recognized, on the texts alone."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import seeded

from wordclock.options import Options
from wordclock.text.words import split_text
from wordclock.timing.script.edits import Verdict, edits
from wordclock.timing.script.matching import Script
from wordclock.timing.script.wording import Wording


def compared(script, recognized, whole=True):
    script, recognized = (
        Script(split_text(script, "en", Options())),
        Wording(split_text(recognized, "en", Options())),
    )
    stretches = script.compare_whole(recognized) if whole else script.compare_window(recognized)
    return script, recognized, list(edits(script, recognized, stretches))


def differences(script, recognized, whole=True):
    script, recognized, found = compared(script, recognized, whole)
    return [
        (edit.verdict.value, text_of(script, edit.script), text_of(recognized, edit.recognized))
        for edit in found
        if edit.verdict is not Verdict.AGREED
    ]


def text_of(wording, places):
    return "".join(wording.words[index] for index in places).strip()


def prose(sentences, seed):
    """Made-up words, some far more common than others."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("abdefgiklmnoprstu", k=chance.randint(2, 8))) for _ in range(800)]
    chance, weights = random.Random(seed), [1 / rank for rank in range(1, 801)]
    return " ".join(" ".join(chance.choices(vocabulary, weights, k=12)) + "." for _ in range(sentences))


@pytest.mark.parametrize(
    "script, recognized, expected",
    [
        ("“DON’T GO,” said Zoë.", "Don't go, said Zoe", []),
        ("今日はカタカナで書きました。", "今日は かたかな で書きました", []),
        ("We met Siobhan at home.", "We met shove on at home.", [("misrecognized", "Siobhan", "shove on")]),
        ("It cost ten dollars in May.", "It cost $10 in May.", [("misrecognized", "ten dollars", "$10")]),
        (
            "It was 84 when we left.",
            "It was eighty four when we left.",
            [("misrecognized", "84", "eighty four")],
        ),
        ("他们在北京大学读书", "他们在北京大學读书", [("misrecognized", "大学读", "大學读")]),
        ("A well known man.", "A well-known man.", []),
        ("We sold the old red house today.", "We sold the old house today.", [("doubtful", "red", "")]),
        ("They sold the house today.", "They sold the, um, house today.", [("unscripted", "", "um,")]),
        (
            "I want water. Nobody knows the road.",
            "No body knows the road.",
            [("doubtful", "I want water.", ""), ("misrecognized", "Nobody", "No body")],
        ),
    ],
)
def test_what_becomes_of_a_difference(script, recognized, expected):
    assert differences(script, recognized) == expected


@pytest.mark.parametrize("size", [2, 40])
def test_a_paragraph_added_and_one_removed_leave_the_rest_matched(size):
    a, removed, b, added, c = (prose(size, seed) for seed in range(5))
    found = differences("\n\n".join([a, b, added, c]), " ".join([a, removed, b, c]))
    assert found == [("unscripted", "", removed), ("doubtful", added, "")]


def test_a_paragraph_in_place_of_another_is_not_taken_for_it():
    a, said, written, b = (prose(4, seed) for seed in range(4))
    assert differences("\n\n".join([a, written, b]), " ".join([a, said, b])) == [("doubtful", written, said)]


def test_a_sentence_that_everyone_says_stays_with_its_paragraph():
    turns = [f"{prose(2, 99)} {prose(3, seed)}" for seed in range(6)]
    assert differences("\n\n".join(turns[:2] + turns[3:]), " ".join(turns)) == [("unscripted", "", turns[2])]


def test_one_chapter_is_found_in_a_whole_book():
    before, chapter, after = prose(150, 1), prose(30, 2), prose(150, 3)
    found = differences(" ".join([before, chapter, after]), chapter)
    assert found == [("doubtful", before, ""), ("doubtful", after, "")]


def test_a_passage_said_over_and_over_is_matched_copy_by_copy():
    script = " ".join([prose(3, 0)] * 100)
    recognized = [word if index % 50 else "wrong" for index, word in enumerate(script.split(), 1)]
    assert {
        verdict for verdict, *_ in differences(script, " ".join(recognized[:-2] + script.split()[-2:]))
    } == {"misrecognized"}


def test_a_window_is_found_in_a_long_script_even_across_a_skip():
    parts = [prose(100, 1), prose(3, 2), prose(100, 3), prose(3, 4), prose(100, 5)]
    script, recognized, found = compared("\n".join(parts), f"{parts[1]} {parts[3]}", whole=False)
    agreed = [edit.script.start for edit in found if edit.verdict is Verdict.AGREED]
    assert agreed == [*range(1200, 1236), *range(2436, 2472)]


texts = st.lists(st.sampled_from([" a", " cat", " cats.", "\n\nThe", " 12", "今天", "好", " —"]), max_size=30)


@settings(seeded, max_examples=200)
@given(texts.map("".join), texts.map("".join))
def test_edits_cover_both_texts_in_order(script, recognized):
    script, recognized, found = compared(script, recognized)
    assert [index for edit in found for index in edit.script] == list(range(len(script.words)))
    assert [index for edit in found for index in edit.recognized] == list(range(len(recognized.words)))


def test_which_words_end_a_sentence_of_a_script():
    words = [" over.", " over.*", " vorbei!“", " etc.,", " Prof.", "\nDr.", ' "Mr.', " U.S.", " J."]
    assert [word for word in words if Script([word, " Then"]).breaks[1]] == words[:3]
