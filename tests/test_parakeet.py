"""Parakeet on the CPU: a small checkpoint against transformers' results, and the published one on speech."""

import json

import numpy as np
import pytest
from small_parakeet import BANDS, CONFIG, RESULTS, sounds, write_checkpoint
from speech import RATE, say, silence

import wordclock
from wordclock.asr.parakeet.features import features
from wordclock.errors import ModelError, UsageError

SENTENCES = "The train was late again this morning.", "We walked across the bridge and bought some bread."
GERMAN = "Guten Morgen, ich möchte heute mit dem Zug nach Berlin fahren und meine Mutter besuchen."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="module")
def exact(folder):
    return wordclock.load_model(folder, "cpu", precision="full").recognizer


@pytest.fixture(scope="module")
def parakeet():
    return wordclock.load_model("parakeet", "cpu")


def spoken(*parts):
    return np.concatenate([piece for part in parts for piece in (silence(1), part)] + [silence(0.5)])


def words_of(result):
    return [word for segment in result["segments"] for word in segment["words"]]


def test_features_are_those_of_transformers(exact):
    samples, lengths = exact.backend.stacked(sounds(), 96_000), list(map(len, sounds()))
    for n, (mel, valid) in enumerate(zip(*features(exact.backend, samples, lengths, BANDS), strict=True)):
        expected = np.load(RESULTS)[f"features{n}"]
        np.testing.assert_allclose(mel[valid][:: 1 + lengths[n] // 5000], expected, atol=1e-3)


def test_frames_and_tokens_are_those_of_transformers(exact):
    batch, expected = exact.encode(sounds()), np.load(RESULTS)
    for n, (found, span) in enumerate(zip(batch.hypotheses, batch.spans, strict=True)):
        np.testing.assert_allclose(batch.frames[slice(*span)], expected[f"frames{n}"], atol=1e-3)
        np.testing.assert_array_equal([found.tokens, found.frames], expected[f"emitted{n}"])


def test_int8_stays_near_and_does_not_depend_on_the_batch(folder):
    recognizer = wordclock.load_model(folder, "cpu").recognizer
    together = recognizer.encode(sounds()).frames
    expected = np.concatenate([np.load(RESULTS)[f"frames{n}"] for n in range(3)])
    assert np.linalg.norm(together - expected) < 0.06 * np.linalg.norm(expected)
    alone = np.concatenate([recognizer.encode([sound]).frames for sound in sounds()])
    np.testing.assert_array_equal(together, alone)


def test_the_shortest_the_longest_and_a_silent_window_are_encoded(exact):
    batch = exact.encode([silence(0), silence(0.01), silence(30), np.resize(sounds()[0], 30 * RATE)])
    assert np.isfinite(batch.frames).all()
    assert np.diff(batch.spans).ravel().tolist() == [1, 1, 375, 375]


def test_a_checkpoint_tells_its_languages_or_is_refused_with_the_reason(exact, tmp_path):
    assert exact.languages == ["en"]
    tuned = write_checkpoint(tmp_path / "tuned", languages=["tr", "en"])
    assert wordclock.load_model(tuned, "cpu", precision="full").recognizer.languages == ["tr", "en"]
    for changes, reason in [
        ({"model_type": "parakeet_ctc"}, "but a parakeet_ctc one"),
        ({"encoder_config": CONFIG["encoder_config"] | {"hidden_act": "gelu"}}, "hidden_act is gelu"),
        ({"encoder_config": CONFIG["encoder_config"] | {"num_hidden_layers": 3}}, "lacks 'encoder.layers.2"),
        ({"languages": ["klingon"]}, "list of codes"),
    ]:
        with pytest.raises(ModelError, match=reason):
            wordclock.load_model(write_checkpoint(tmp_path / "odd", **changes), "cpu")


@pytest.mark.parametrize(
    "options",
    [
        {"task": "translate"},
        {"language": "ja"},
        {"initial_prompt": "Hello."},
        {"condition_on_previous_text": True},
        {"beam_size": 5},
        {"temperature": 0.4},
        {"aligner": "classic"},
        {"suppress_tokens": "11"},
    ],
)
def test_options_that_it_cannot_honour_are_refused_naming_a_model_that_can(parakeet, options):
    with pytest.raises(UsageError, match=r"use a model such as (turbo|large-v3)"):
        parakeet.transcribe(silence(1), **options)


def test_sentences_become_segments_whose_edges_are_those_of_the_speech(parakeet):
    first, second = map(say, SENTENCES)
    result = parakeet.transcribe(spoken(first, second), temperature=0, beam_size=1, suppress_tokens=[-1])
    assert [segment["text"].strip() for segment in result["segments"]] == list(SENTENCES)
    edges = [segment[edge] for segment in result["segments"] for edge in ("start", "end")]
    np.testing.assert_allclose(edges, np.cumsum([1, len(first) / RATE, 1, len(second) / RATE]), atol=0.08)
    assert (result["language"], result["warnings"]) == ("en", [])
    json.dumps(result)


def test_segments_name_their_language(parakeet):
    result = parakeet.transcribe(spoken(say(" ".join(SENTENCES)), say(GERMAN, "de")))
    assert [segment["language"] for segment in result["segments"]][::-1][:2] == ["de", "en"]


@pytest.mark.parametrize("language", [None, "en"])
def test_speech_in_an_unknown_language_is_warned_of(parakeet, language):
    turkish = say("Bugün hava çok güzel olduğu için çocuklarla birlikte parka gidip yürüyüş yapacağız.", "tr")
    result = parakeet.transcribe(spoken(turkish), language=language)
    [warning] = result["warnings"]
    assert "does not know" in warning["message"]
    assert all(
        warning["start"] < word["end"] and word["start"] < warning["end"] + 0.5 for word in words_of(result)
    )


def test_noise_and_tones_get_no_words(parakeet):
    assert parakeet.transcribe(np.tile(sounds()[0], 3))["text"] == ""


def test_hotwords_change_the_spelling_of_a_name_and_nothing_else(parakeet):
    sound = spoken(say("Yesterday I had lunch with Catherine in the garden."))
    plain, boosted = (
        parakeet.transcribe(sound, hotwords=each)["text"] for each in (None, "Kathryn, Gardner")
    )
    assert "Kathryn" in boosted
    assert boosted.replace("Kathryn", "Catherine") == plain


def test_align_times_the_words_that_are_said_and_no_others(parakeet):
    sound = spoken(*map(say, SENTENCES))
    unsaid = "Purple elephants never visit museums."
    script = f"{SENTENCES[0]} {unsaid} {SENTENCES[1].replace('bread', 'bredd')}"
    words = words_of(parakeet.align(sound, script))
    assert "".join(word["word"] for word in words if not word.get("spoken", True)).strip() == unsaid
    starts = [word["start"] for word in words if word.get("spoken", True)]
    np.testing.assert_allclose(
        starts, [word["start"] for word in words_of(parakeet.transcribe(sound))], atol=0.05
    )
