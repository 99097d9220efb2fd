"""Fillers and repeats: which words are marked, what is put back, and what stays as it was."""

import copy
import json
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from speech import RATE, say, silence, write_wav
from transcripts import seeded, segment, transcript, transcripts, words_of

import wordclock
from wordclock.cli import main
from wordclock.errors import UsageError
from wordclock.options import Options, WriterOptions
from wordclock.server.app import create_app
from wordclock.server.settings import ServerOptions
from wordclock.text.fillers import filler_flags
from wordclock.timing.forced.evidence import EVIDENCE
from wordclock.transcript import spoken_words
from wordclock.verbatim.merging import with_disfluencies, with_fillers
from wordclock.verbatim.proposals import Proposal, proposals_from
from wordclock.verbatim.support import supported

PARTS = [
    "We are going to the",
    "um",
    "station in the morning and",
    "uh",
    "please send me some more information.",
]
SCRIPT = " ".join(PARTS[::2])


@cache
def hesitant():
    """Returns the sound, and the start and end of its two fillers."""
    sounds = [say(part, speed=80 if len(part) == 2 else 140) for part in PARTS]
    sounds = [sound[: np.flatnonzero(np.abs(sound) > 0.01)[-1]] for sound in sounds]
    pieces = [piece for sound in sounds for piece in (silence(0.25), sound)]
    edges = np.cumsum(list(map(len, pieces))).reshape(-1, 2) / RATE
    return np.concatenate([*pieces, silence(0.5)]), edges[1::2].tolist()


def filler_times(result):
    return [[word["start"], word["end"]] for word in spoken_words(result["segments"]) if word.get("filler")]


def assert_sound(result):
    words = list(spoken_words(result["segments"]))
    assert all(0 <= word["start"] < word["end"] <= result["duration"] for word in words)
    assert all(one["end"] <= other["start"] for one, other in pairwise(words))
    assert all("".join(word["word"] for word in each["words"]) == each["text"] for each in result["segments"])
    assert "".join(each["text"] for each in result["segments"]) == result["text"]
    assert not any(
        u["start"] < w["end"] and w["start"] < u["end"] for u in result["untranscribed"] for w in words
    )


def unrestored(result):
    return [w["word"].strip() for each in result["segments"] for w in each["words"] if "restored" not in w]


@pytest.mark.parametrize(
    ("language", "text", "fillers"),
    [
        ("en", "Um, so uh... we er erm Uuuh hmm.", "Um, uh... er erm Uuuh hmm."),
        ("en", "To err in the ER is like, ah, oh, a 5 mm slip", ""),
        ("en", "Uh-huh. Mm-hmm. Uh oh. Uh-uh. Hmm? uh huh, mm hmm", ""),
        ("en", "WE UM LEFT", "UM"),
        ("de", "Er kommt äh um acht, ähm, eh", "äh ähm,"),
        ("pt", "É um, hum, carro em casa", "hum,"),
        ("nl", "Er is eh niets", "eh"),
        ("fr", "Euh, il a eu heu peur", "Euh, heu"),
        ("es", "Eh, vamos, ¿eh? este", "Eh,"),
        ("ru", "Э-э, это эм мы", "Э-э, эм"),
        ("ja", "えー、 あの 人は えーっと、 ええ", "えー、 えーっと、"),
        ("zh", "呃， 那个 人", "呃，"),
        ("sw", "uhm habari um", "uhm"),
    ],
)
def test_only_a_languages_own_fillers_are_marked(language, text, fillers):
    words = text.split()
    flags = filler_flags([f" {word}" for word in words], language)
    assert [word for word, flag in zip(words, flags, strict=True) if flag] == fillers.split()


@pytest.mark.parametrize(
    ("plain", "other", "proposed"),
    [
        ("so we had a problem", "so we, we had, we had a problem", ["we we had"]),
        ("so we had a problem", "Um, so we had, uh, a problem", ["um", "uh"]),
        ("so we had a problem", "so we really had a problem. Thank you.", []),
        ("so um we left", "so uh we left", []),
        ("is there more", "is there, um, is there more", ["um is there"]),
    ],
)
def test_a_second_text_proposes_only_fillers_and_repeats(plain, other, proposed):
    found = proposals_from(segment(plain)["words"], segment(other)["words"], "en")
    assert [sorted(word["word"] for word in each.words) for each in found] == [
        sorted(p.split()) for p in proposed
    ]


def test_fillers_are_timed_words_and_the_rest_is_unchanged(base):
    sound, true = hesitant()
    plain, result = (base.transcribe(sound, language="en", verbatim=flag) for flag in (False, True))
    assert np.array(filler_times(result)) == pytest.approx(np.array(true), abs=0.08)
    assert unrestored(result) == words_of(plain)
    assert not filler_times(plain)
    assert_sound(result)


def test_plain_speech_gains_nothing(base):
    sound = say("Please open the window and close the door. Thank you very much for a cup of coffee.")
    assert base.transcribe(sound, verbatim=True)["text"] == base.transcribe(sound)["text"]


def hummed(*beats):
    """Returns two sentences with a hum of these lengths between them, and the hum's start."""
    times = [np.arange(round(seconds * RATE)) / RATE for seconds in beats]
    notes = [
        sum(0.2 * k**-3 * np.sin(2 * np.pi * 140 * k * (t - 0.08 * t * t)) for k in range(1, 20))
        * np.sin(np.pi * t / t[-1]).clip(0) ** 0.5
        for t in times
    ]
    before = np.concatenate([say("Please open the window."), silence(0.6)])
    sound = np.concatenate([before, *notes, silence(0.6), say("Thank you very much.")], dtype=np.float32)
    return sound, len(before) / RATE


def test_a_hum_is_a_filler_unless_it_has_the_two_beats_of_a_reply(base):
    text, options = "Please open the window. Thank you very much.", {"verbatim": True, "phones": True}
    sound, start = hummed(0.5)
    result = base.align(sound, text, language="en", **options)
    assert filler_times(result) == [pytest.approx([start, start + 0.5], abs=0.06)]
    assert [p["phone"] for w in spoken_words(result["segments"]) if "filler" in w for p in w["phones"]] == [
        "m"
    ]
    assert_sound(result)
    assert not filler_times(base.align(hummed(0.25, 0.3)[0], text, language="en", **options))


@pytest.mark.parametrize(
    ("held_from", "score", "count", "is_kept"),
    [(0.5, 0.05, 3, True), (0.3, 0.05, 3, False), (0.5, 0.05, 2, False), (0.3, 0.3, 2, True)],
)
def test_the_drawn_out_end_of_a_word_is_no_filler(held_from, score, count, is_kept):
    words = [{"start": 0.1, "end": 0.5}, filler(0.5, 0.9, score=score), {"start": 0.9, "end": 1.0}][:count]
    timed = SimpleNamespace(words=words, evidence=np.zeros((count, len(EVIDENCE))))
    voice = SimpleNamespace(change=np.zeros(100), prominence=np.full(100, 30), pitch=lambda at: [at > 0])
    proposal = Proposal(1, [filler(held_from, 0.9)], is_written=False)
    assert bool(supported([proposal], timed, np.zeros((count, 3)), voice)) == is_kept


def test_a_held_vowel_over_a_band_is_no_filler(base):
    sound = hesitant()[0]
    times = np.arange(len(sound)) / RATE
    band = sum(np.sin(2 * np.pi * pitch * times) for pitch in (55, 82.4)) * 0.04
    unprompted = {"language": "sv", "verbatim": True}
    assert filler_times(base.align(sound, SCRIPT, **unprompted))
    assert not filler_times(base.align(sound + band.astype(np.float32), SCRIPT, **unprompted))


def test_a_script_that_lacks_its_fillers_leaves_their_time_to_no_word(base):
    sound, true = hesitant()
    words = list(spoken_words(base.align(sound, SCRIPT, language="en")["segments"]))
    assert (
        max(min(word["end"], end) - max(word["start"], start) for word in words for start, end in true) < 0.05
    )


def test_align_puts_fillers_into_a_script(base, tmp_path):
    sound, true = hesitant()
    (tmp_path / "talk.txt").write_text(f"ANNA: {SCRIPT}")
    files = [str(write_wav(tmp_path / "talk.wav", sound)), str(tmp_path / "talk.txt")]
    assert main(["align", *files, "--verbatim", "--model", "base", "-f", "json", "-o", str(tmp_path)]) == 0
    result = json.loads((tmp_path / "talk.json").read_text())
    assert np.array(filler_times(result)) == pytest.approx(np.array(true), abs=0.08)
    assert unrestored(result) == ["ANNA:", *SCRIPT.split()]
    assert {word["speaker"] for word in spoken_words(result["segments"])} == {"ANNA"}
    assert_sound(result)


def test_align_puts_back_a_repeat(base):
    parts = ["Please send me", "send me some more information."]
    sound = np.concatenate([piece for part in parts for piece in (silence(0.2), say(part))])
    result = base.align(sound, "Please send me some more information.", language="en", verbatim=True)
    assert words_of(result) == " ".join(parts).split()
    assert_sound(result)


def test_subtitles_keep_their_text(base, tmp_path):
    (tmp_path / "talk.srt").write_text(f"1\n00:00:00,200 --> 00:00:07,000\n{SCRIPT}\n")
    assert words_of(base.align(hesitant()[0], tmp_path / "talk.srt", verbatim=True)) == SCRIPT.split()


def test_fillers_are_added_to_a_corrected_transcript(base):
    sound, true = hesitant()
    saved = wordclock.correct(base.align(sound, SCRIPT, language="en"), replace={"station": "Stazione"})
    before = copy.deepcopy(saved)
    result = base.add_fillers(sound, saved)
    assert np.array(filler_times(result)) == pytest.approx(np.array(true), abs=0.08)
    assert unrestored(result) == words_of(saved)
    assert saved == before
    assert base.add_fillers(sound, result) == result
    assert_sound(result)


def filler(start, end, **fields):
    return {"word": " Um,", "start": start, "end": end, "probability": 0.9, "filler": True, **fields}


def merged(result, *words):
    return with_disfluencies(result, words, lambda text: [])


def test_a_filler_takes_its_time_from_a_neighbour_but_never_replaces_one():
    result = merged(transcript(segment("For number two", pace=0.8)), filler(0.0, 0.5), filler(1.6, 2.38))
    assert result["text"] == " Um... For number two"
    assert [(word["start"], word["end"]) for word in result["segments"][0]["words"][:2]] == [
        (0, 0.5),
        (0.5, 0.8),
    ]


def test_a_filler_joins_the_words_that_it_leads_to_unless_they_are_far():
    three = transcript(segment("One."), segment("Two,", 2), segment("three", 9))
    result = merged(three, filler(1.0, 1.4), filler(2.6, 3))
    assert [each["text"] for each in result["segments"]] == [" One.", " Um... Two, um,", " three"]


def test_each_channel_gets_its_own_fillers():
    saved = transcript(
        {**segment("We left", 1, speaker="Ann"), "channel": 1}, segment("Yes", 0, speaker="Channel 2")
    )
    found = transcript(
        segment("um", 0, speaker="Channel 1"), provenance={"options": {"split_channels": True}}
    )
    found["segments"][0]["words"][0]["filler"] = True
    result = with_fillers(saved, found, lambda text: [])
    assert {each["speaker"]: each["text"] for each in result["segments"]} == {
        "Ann": " Um... We left",
        "Channel 2": " Yes",
    }


@seeded
@given(transcripts(), st.lists(st.tuples(st.floats(0, 1), st.floats(0.1, 0.8)), max_size=12))
def test_merging_keeps_every_word_and_the_invariants(saved, steps):
    found, now = [], saved["segments"][0]["start"]
    for pause, length in steps:
        if (now := now + pause + length) < saved["duration"]:
            found.append(filler(max(now - length, found[-1]["end"] if found else 0), now))
    result = merged(saved, *found)
    assert unrestored(result) == words_of(saved)
    assert_sound(result)


def test_the_server_takes_both_fields(base, tmp_path):
    sound, true = hesitant()
    file = {"file": write_wav(tmp_path / "talk.wav", sound).read_bytes()}
    app = create_app(base.scheduler, ServerOptions(), Options(), WriterOptions())
    with TestClient(app, "http://127.0.0.1") as client:
        fields = {"verbatim": "true", "phones": "true"}
        words = client.post("/v1/audio/transcriptions", files=file, data=fields).json()["words"]
        assert client.post("/v1/audio/translations", files=file, data=fields).status_code == 400
    assert [word["start"] for word in words if word.get("filler")] == pytest.approx(
        [t[0] for t in true], abs=0.08
    )
    assert all((w["phones"][0]["start"], w["phones"][-1]["end"]) == (w["start"], w["end"]) for w in words)


def test_a_translation_is_not_verbatim():
    with pytest.raises(UsageError, match="never spoken"):
        Options(verbatim=True, task="translate")
