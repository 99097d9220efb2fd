"""`align` trusts a right script and rejects a wrong one by the sound, whatever whisper-tiny writes."""

import numpy as np
import pytest
from speech import RATE, say, silence

from wordclock.transcript import spoken_words

ESTONIAN = [
    "Hommikul läks vanaema turule kartuleid ostma.",
    "Lapsed mängivad suure maja taga aias.",
    "Rong väljub jaamast kell kaheksa õhtul.",
    "Minu vend elab väikeses linnas mere ääres.",
    "Talvel sajab siin väga palju lund.",
    "Õpetaja kirjutas tahvlile pika lause.",
    "Me sõidame homme sõpradega metsa seenele.",
    "Raamatukogu on pühapäeval kahjuks suletud.",
]
OTHER_ESTONIAN = "Valitsus arutas eile uut eelarvet. Mitu ministrit astus pärast vaidlust tagasi."
ENGLISH = ["Please open the window and close the door.", "We are going to the station in the morning."]
OTHER_ENGLISH = "All that he had said to the advantage of the family. She was heard in the end of it."


def joined(lines, voice="en-gb", pause=0.6):
    """Return samples, and when each line starts."""
    parts = [np.concatenate([silence(pause), say(line, voice, 150)]) for line in lines]
    starts = np.cumsum([0, *map(len, parts)])[:-1] / RATE + pause
    return np.concatenate([*parts, silence(pause)]), starts


def starts_of(result):
    return [segment["start"] for segment in result["segments"] if any(spoken_words([segment]))]


def spoken(result):
    return [word["word"].strip() for word in spoken_words(result["segments"])]


@pytest.mark.parametrize("lines, stop", [(ESTONIAN[:1], "."), (ESTONIAN, "."), (ESTONIAN, "")])
def test_a_script_that_the_model_cannot_read_is_timed_and_scored(tiny, lines, stop):
    samples, starts = joined(lines, "et")
    script = " ".join(lines).replace(".", stop)
    words = list(spoken_words(tiny.align(samples, script, language="en")["segments"]))
    assert [word["word"].strip() for word in words] == script.split()
    firsts = np.cumsum([0, *(len(line.split()) for line in lines[:-1])])
    np.testing.assert_allclose([words[first]["start"] for first in firsts], starts, atol=0.25)
    assert all(0 <= word["score"] <= 1 for word in words)


def test_what_such_a_script_adds_or_lacks_does_not_displace_the_rest(tiny):
    samples, starts = joined(ESTONIAN[:5], "et")
    lines = [ESTONIAN[0], *ESTONIAN[2:4], OTHER_ESTONIAN, ESTONIAN[4]]
    result = tiny.align(samples, "\n".join(lines), language="en")
    assert spoken(result) == " ".join(lines).replace(OTHER_ESTONIAN, "").split()
    np.testing.assert_allclose(starts_of(result), np.delete(starts, 1), atol=0.25)
    assert result["segments"][0]["end"] < starts[1]


@pytest.mark.parametrize(
    "lines, voice, script",
    [
        (ENGLISH, "en-gb", OTHER_ENGLISH),
        (ENGLISH, "en-gb", OTHER_ESTONIAN),
        (ESTONIAN[:2], "et", OTHER_ESTONIAN),
        (ESTONIAN[:2], "et", OTHER_ENGLISH),
    ],
)
def test_no_word_of_a_wrong_script_is_timed(tiny, lines, voice, script):
    assert spoken(tiny.align(joined(lines, voice)[0], script, language="en")) == []


@pytest.mark.parametrize("said, written", [(12, 12), (6, 9), (9, 6)])
def test_each_copy_of_a_line_has_a_repeat_of_its_own(tiny, said, written):
    samples, starts = joined(["Let him go!"] * said, pause=0.3)
    found = starts_of(tiny.align(samples, "Let him go!\n" * written, language="en"))
    distances = abs(np.subtract.outer(found, starts))
    assert len(set(distances.argmin(axis=1))) == len(found) == min(said, written)
    assert distances.min(axis=1).max() < 0.15


def test_a_title_written_twice_and_said_once_is_timed_once(tiny):
    samples, starts = joined(["The Secret Garden.", ENGLISH[0]])
    script = f"THE SECRET GARDEN\n\nby Frances Burnett\n\nPREFACE TO THE SECRET GARDEN\n\n{ENGLISH[0]}"
    result = tiny.align(samples, script, language="en")
    assert spoken(result) == ["THE", "SECRET", "GARDEN", *ENGLISH[0].split()]
    assert next(spoken_words(result["segments"]))["start"] == pytest.approx(starts[0], abs=0.15)


def test_the_score_tells_a_wrong_word_from_an_unlikely_right_one(tiny):
    samples, _ = joined(["My brother paid three dollars for a new computer.", ENGLISH[1]])
    script = "My brother paid 3 dollars for a new computer. " + ENGLISH[1].replace("station", "airport")
    words = list(spoken_words(tiny.align(samples, script, language="en")["segments"]))
    assert len(words) == len(script.split())
    assert [word["word"] for word in words if word["score"] < 0.5] == [" airport"]
