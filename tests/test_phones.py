"""Phones fill their word, whatever becomes of it, or else they are removed."""

import json
from itertools import pairwise

import numpy as np
import pytest
from praatio import textgrid
from recordings import SENTENCES, passage
from speech import RATE, say, silence, write_wav
from transcripts import segment, transcript, written

import wordclock
from wordclock.cli import main
from wordclock.errors import UsageError
from wordclock.formats.reading import read_transcript
from wordclock.transcript import spoken_words


def words_in(result):
    return list(spoken_words(result["segments"]))


def spelled(result):
    return {
        word["word"].strip(" .,"): " ".join(p["phone"] for p in word.get("phones", ()))
        for word in words_in(result)
    }


def assert_filled(words):
    assert words
    for word in words:
        phones = word["phones"]
        assert (phones[0]["start"], phones[-1]["end"]) == (word["start"], word["end"])
        assert all(phone["start"] < phone["end"] for phone in phones)
        assert all(one["end"] == other["start"] for one, other in pairwise(phones))


@pytest.fixture(scope="module")
def result(tiny):
    return tiny.transcribe(passage(), language="en", phones=True)


def test_a_language_has_its_own_signs(tiny):
    found = tiny.align(say("Ich bitte dich", "de"), "Ich bitte dich", language="de", phones=True)
    assert spelled(found) == {"Ich": "ɪ ç", "bitte": "b ɪ t ə", "dich": "d ɪ ç"}


def test_phones_are_in_ipa_and_change_no_word(tiny, result):
    assert_filled(words_in(result))
    assert (spelled(result)["week"], spelled(result)["Thank"]) == ("w i k", "θ æ ŋ k")
    plain = words_in(tiny.transcribe(passage(), language="en"))
    assert [{key: value for key, value in w.items() if key != "phones"} for w in words_in(result)] == plain


def test_a_hiss_lies_in_its_own_phone(result):
    def hiss(phone):
        sound = passage()[round(phone["start"] * RATE) : round(phone["end"] * RATE)]
        return np.mean(np.diff(np.sign(sound)) != 0)

    phones = [phone for word in words_in(result) for phone in word["phones"]]
    hissed, voiced = ([hiss(p) for p in phones if p["phone"] in kind] for kind in (["s"], ["ɔ", "oʊ", "m"]))
    assert min(hissed) > max(voiced)


def test_phones_survive_overlapping_windows(tiny, result):
    cut = tiny.transcribe(passage(), language="en", phones=True, chunk_length_s=7, stride_length_s=(2, 2))
    assert_filled(words_in(cut))
    whole, parts = (
        [p["start"] for w in words_in(r) if "week" in w["word"] for p in w["phones"]] for r in (result, cut)
    )
    assert parts == pytest.approx(whole, abs=0.02)


def test_a_script_gets_the_phones_of_its_own_words(tiny):
    script = "[music] " + " ".join(SENTENCES).replace("week", "weak beak").replace("coffee", "toffee")
    aligned = tiny.align(np.concatenate([silence(35), passage()]), script, language="en", phones=True)
    assert_filled(words_in(aligned))
    assert spelled(aligned)["toffee"].startswith("t ")
    assert "phones" not in aligned["segments"][0]["words"][0]


def test_what_is_read_out_is_spoken_noise(tiny):
    aligned = tiny.align(
        say("Please send it to the FBI today."), "Please send it to the FBI today.", phones=True
    )
    assert spelled(aligned)["FBI"] == "spn"


def test_a_corrected_word_loses_its_phones(result):
    corrected = spelled(wordclock.correct(result, replace={"week": "year"}))
    assert (corrected["year"], corrected["next"]) == ("", spelled(result)["next"])


def saved_with(tmp_path, **changes):
    """One word, "cat" from 1 to 1.3 s, as it is read from a file in which it was edited."""
    made = transcript(segment("cat", 1, 0.3))
    edges = pairwise([1, 1.1, 1.2, 1.3])
    phones = [{"phone": phone, "start": a, "end": b} for phone, (a, b) in zip("kæt", edges, strict=True)]
    made["segments"][0]["text"] = changes.pop("text", " cat")
    made["segments"][0]["words"][0] |= {"phones": phones, **changes}
    (tmp_path / "a.json").write_text(json.dumps(made))
    return words_in(read_transcript(tmp_path / "a.json"))


@pytest.mark.parametrize("changes", [{}, {"start": 1.05}, {"end": 1.35}, {"text": " Cat!"}])
def test_phones_follow_a_small_edit(tmp_path, changes):
    [word] = saved_with(tmp_path, **changes)
    assert_filled([word])
    assert (word["phones"][1]["start"], word["phones"][1]["end"]) == (1.1, 1.2)


@pytest.mark.parametrize(
    "changes",
    [
        {"start": 1.15},
        {"end": 1.9},
        {"text": " dog"},
        {"text": " a dog"},
        {"phones": "k æ t"},
        {"phones": [{}]},
    ],
)
def test_phones_that_no_longer_hold_are_removed(tmp_path, changes):
    assert not any("phones" in word for word in saved_with(tmp_path, **changes))


def test_the_textgrid_has_a_tier_of_phones(tmp_path):
    (tmp_path / "a.txt").write_text(f"ANN: {SENTENCES[0]}\nBOB: {SENTENCES[1]}")
    files = [str(write_wav(tmp_path / "a.wav", passage()[: 8 * RATE])), str(tmp_path / "a.txt")]
    assert main(["align", *files, "--phones", "--model", "tiny", "-f", "textgrid", "-o", str(tmp_path)]) == 0
    grid = textgrid.openTextgrid(str(tmp_path / "a.textgrid"), False, reportingMode="error")
    assert grid.tierNames == ("ANN - words", "ANN - phones", "BOB - words", "BOB - phones")
    for words, phones in (grid.tiers[:2], grid.tiers[2:]):
        edges = [{time for entry in tier.entries for time in entry[:2]} for tier in (words, phones)]
        assert edges[0] < edges[1]
    again = read_transcript(tmp_path / "a.textgrid")
    assert again["text"].split() == " ".join(SENTENCES[:2]).split()
    assert {each["speaker"] for each in again["segments"]} == {"ANN", "BOB"}


def test_tiers_without_speakers_are_called_words_and_phones(result):
    assert [line.strip() for line in written("textgrid", result).splitlines() if "name =" in line] == [
        'name = "words"',
        'name = "phones"',
    ]


@pytest.mark.parametrize("options", [{"aligner": "classic"}, {"word_timestamps": False}])
def test_phones_need_the_precise_aligner(tiny, options):
    with pytest.raises(UsageError, match="phones needs"):
        tiny.transcribe(silence(1), phones=True, **options)
