"""No speech lost and none invented, with real models and default settings."""

import re
from itertools import pairwise

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from recordings import SENTENCES, passage
from speech import RATE, say, silence

import wordclock
from wordclock.asr.passage import Line
from wordclock.pipeline.window import empty_record, joined_records
from wordclock.transcript import spoken_words
from wordclock.verify.hallucinations import strays
from wordclock.verify.missed_speech import echoes
from wordclock.windows.plan import Clip

SPANISH = [
    "Buenos días, señoras y señores.",
    "Mañana vamos a la estación con toda la familia.",
    "Los niños están jugando en el jardín de la casa.",
    "No tengo tiempo para tomar un café esta tarde.",
]


def spoken(sentences, voice="en-gb", gap=0.5, speed=150):
    return np.concatenate([part for text in sentences for part in (say(text, voice, speed), silence(gap))])


def plain(text):
    return re.findall(r"\w+", text.lower())


def share_found(result, sentences):
    return Levenshtein.normalized_similarity(plain(result["text"]), plain(" ".join(sentences)))


def music(seconds):
    """Plucked chords over a drum."""
    random, time = np.random.default_rng(1), np.arange(RATE // 2) / RATE
    beats = []
    for _ in range(2 * seconds):
        notes = 110 * 2 ** (random.choice([0, 3, 5, 7, 10, 12, 15, 19], 3) / 12)
        chord = sum(np.sin(2 * np.pi * note * k * time) / k**2 for note in notes for k in range(1, 6))
        beats.append(0.1 * chord * np.exp(-5 * time) + random.normal(0, 0.1, len(time)) * np.exp(-40 * time))
    return np.concatenate(beats).astype(np.float32)


def surf(seconds):
    time = np.arange(seconds * RATE) / RATE
    return (np.random.default_rng(2).normal(0, 0.05, len(time)) * (1.02 + np.sin(2 * time))).astype(
        np.float32
    )


def assert_sound(result):
    words = list(spoken_words(result["segments"]))
    assert all(0 <= word["start"] < word["end"] <= result["duration"] for word in words)
    assert all(one["end"] <= other["start"] for one, other in pairwise(words))
    assert result["text"] == "".join(word["word"] for word in words)


@pytest.mark.parametrize("sound", [silence, music, surf])
def test_no_words_without_speech_even_with_a_prompt(tiny, sound):
    result = tiny.transcribe(sound(35), hotwords="Zorblax", initial_prompt="Thanks for watching.")
    assert (result["text"], result["warnings"]) == ("", [])


def test_a_sign_off_that_is_really_spoken_is_kept(tiny):
    result = tiny.transcribe(
        np.concatenate([music(10), silence(2), spoken(["Thanks for watching."]), silence(5)])
    )
    assert plain(result["text"]) == ["thanks", "for", "watching"]


def test_very_quiet_speech(tiny):
    assert share_found(tiny.transcribe(passage() * 10 ** (-45 / 20)), SENTENCES) > 0.9


def test_very_quiet_speech_beside_loud_speech(tiny):
    samples = np.concatenate([spoken(SENTENCES[:2]), spoken(SENTENCES[2:4]) / 300, spoken(SENTENCES[4:])])
    assert share_found(tiny.transcribe(samples), SENTENCES) > 0.9


def test_whispered_speech(base):
    assert (
        share_found(base.transcribe(spoken(SENTENCES[:4], "en-gb+whisper", speed=130)), SENTENCES[:4]) > 0.7
    )


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_repeats_across_a_seam_all_survive(base, shift):
    lead = SENTENCES + [
        "My brother is working in the garden today.",
        "The children are playing with the dog.",
    ]
    tail = ["This is the last thing that I have to say.", "We will meet again next year."]
    before = spoken(lead, gap=0)
    samples = np.concatenate(
        [silence(22 + shift - len(before) / RATE), before, spoken(["Open the door."] * 5 + tail, gap=0)]
    )
    result = base.transcribe(samples, language="en", chunk_length_s=30, stride_length_s=(4, 2))
    assert result["windows"][1]["overlap"] == 6
    assert " ".join(plain(result["text"])).count("open the door") == 5
    assert share_found(result, lead + ["Open the door."] * 5 + tail) > 0.9
    assert_sound(result)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_repeats_survive_where_there_is_no_pause_to_cut_at(base, shift):
    lead = ["There was a small house near the river, and nobody had lived in it for many years.", *SENTENCES]
    before, rest = (
        spoken(lead, gap=0),
        ["Open the door."] * 5 + ["This is the last thing that I have to say."],
    )
    samples = np.concatenate([silence(26 + shift - len(before) / RATE), before, spoken(rest, gap=0)])
    result = base.transcribe(samples + music(40)[: len(samples)] / 3)
    assert result["windows"][1]["overlap"] == 5
    assert " ".join(plain(result["text"])).count("open the door") == 5
    assert share_found(result, lead + rest) > 0.9
    assert_sound(result)


def test_speech_that_never_pauses_is_overlapped_and_kept_once(base):
    sentences = SENTENCES * 3
    samples = spoken(sentences, gap=0)
    result = base.transcribe(samples + music(60)[: len(samples)] / 3, language="en")
    assert len(result["windows"]) > 1
    assert share_found(result, sentences) > 0.9
    assert_sound(result)


@pytest.mark.parametrize("batch_size", [1, 8])
def test_no_numbered_sentence_is_skipped(batch_size):
    things = ["window", "station", "morning", "office", "question", "garden", "family", "picture"]
    sentences = [f"Number {n} is about the {things[min(n, 38) % 8]}." for n in range(1, 41)]
    result = wordclock.load_model("base", batch_size=batch_size).transcribe(spoken(sentences), language="en")
    assert plain(result["text"]).count("number") == 40
    assert_sound(result)


@pytest.mark.parametrize("options", [{}, {"without_timestamps": True}, {"word_timestamps": False}], ids=str)
def test_text_past_the_token_limit_is_decoded_too(tiny, options):
    assert share_found(tiny.transcribe(passage(), language="en", sample_len=24, **options), SENTENCES) > 0.9


def test_speech_that_cannot_be_transcribed_is_reported(tiny):
    no_words = tuple(range(tiny.whisper.tokenizer.eot))
    result = tiny.transcribe(
        np.concatenate([silence(3), spoken(SENTENCES[:1])]), suppress_tokens=no_words, temperature=(0,)
    )
    (warning,) = result["warnings"]
    assert result["text"] == ""
    assert warning["kind"] == "hole" and warning["start"] < 3.3 and warning["end"] > 5


@pytest.mark.parametrize(
    "options",
    [{"hotwords": "Kathryn"}, {"initial_prompt": "Kathryn is here.", "carry_initial_prompt": True}],
    ids=str,
)
def test_a_name_helps_in_every_window(base, options):
    sentence = spoken(["My friend Catherine is in the office."])
    samples = np.concatenate([silence(5), sentence, silence(87), sentence])
    assert "kathryn" not in plain(base.transcribe(sentence, language="en")["text"])
    assert plain(base.transcribe(samples, language="en", **options)["text"]).count("kathryn") == 2


def test_a_prompt_that_is_too_long_is_reported(tiny):
    prompt = " ".join(f"Item {number} was sold." for number in range(70))
    result = tiny.transcribe(spoken(SENTENCES[:1]), initial_prompt=prompt)
    assert [warning["kind"] for warning in result["warnings"]] == ["prompt"]
    assert share_found(result, SENTENCES[:1]) > 0.8


def test_a_part_past_the_end_is_reported(tiny):
    result = tiny.transcribe(spoken(SENTENCES[:1]), clip_timestamps="60,70")
    assert (result["text"], [warning["kind"] for warning in result["warnings"]]) == ("", ["clip"])


def test_conditioning_gives_each_window_the_text_before(tiny, monkeypatch):
    prompts, decode = [], tiny.recognizer.transcribe

    def watched(batch, requests):
        prompts.extend(tiny.whisper.tokenizer.decode(request.prompt) for request in requests)
        return decode(batch, requests)

    monkeypatch.setattr(tiny.recognizer, "transcribe", watched)
    samples = np.concatenate([spoken(SENTENCES[:1], gap=31), spoken(SENTENCES[1:2])])
    result = tiny.transcribe(samples, language="en", condition_on_previous_text=True, initial_prompt="Hello.")
    assert prompts == [" Hello.", " Hello." + result["segments"][0]["text"]]


def test_the_language_comes_from_speech_and_not_from_an_introduction(base):
    result = base.transcribe(np.concatenate([music(40), spoken(SPANISH[:2], "es")]))
    assert result["language"] == "es"
    assert result["segments"][0]["start"] > 39.5


@pytest.mark.parametrize("language", [None, "en,es"])
def test_each_segment_is_in_its_own_language(base, language):
    english, spanish = (
        np.append(part, silence(0.7)) for part in (spoken(SENTENCES, gap=0.3), spoken(SPANISH, "es", 0.3))
    )
    result = base.transcribe(np.concatenate([english, spanish, english]), language=language)
    change, back = len(english) / RATE, (len(english) + len(spanish)) / RATE
    for segment in result["segments"]:
        assert segment["language"] == (
            "es" if change < (segment["start"] + segment["end"]) / 2 < back else "en"
        )
    assert share_found(result, SENTENCES + SPANISH + SENTENCES) > 0.8
    assert result["language"] == "en"


@pytest.mark.parametrize("options", [{"language": "German"}, {"task": "translate"}], ids=str)
def test_an_english_model_refuses_other_languages_and_names_one_that_can(options):
    with pytest.raises(wordclock.UsageError, match="large-v3"):
        wordclock.load_model("tiny.en").transcribe(silence(1), **options)


def test_a_translation_says_that_its_times_are_approximate(base):
    result = base.transcribe(
        spoken(["Guten Morgen, meine Damen und Herren."], "de", speed=130), task="translate", language="de"
    )
    assert "morning" in plain(result["text"])
    assert [warning["kind"] for warning in result["warnings"]] == ["translation"]


def test_without_word_times_overlapping_windows_still_join(base):
    result = base.transcribe(passage(), word_timestamps=False, chunk_length_s=12, stride_length_s=(3, 2))
    assert share_found(result, SENTENCES) > 0.9
    assert all("words" not in segment and segment["start"] < segment["end"] for segment in result["segments"])


def test_unsure_lines_between_silences_are_dropped_on_request():
    def line(start, probability):
        return Line(
            [],
            start,
            start + 1,
            [{"word": " a", "start": start, "end": start + 1, "probability": probability}],
        )

    sure, attached, stray, alone = line(0, 0.9), line(1.2, 0.1), line(10, 0.1), line(20, 0.9)
    assert strays([sure, attached, stray, alone], 30, 2).tolist() == [False, False, True, False]


def test_a_hole_does_not_repeat_the_word_that_it_ends_in():
    def word(text, start, end):
        return {"word": text, "start": start, "end": end, "probability": 1.0}

    def repeated(last_end):
        words = [word(" in", 0.3, 0.6), word(" The", 0.6, last_end)]
        around = [{"words": [word(" the", 6.08, 6.2), word(" end", 6.2, 6.5)]}]
        return echoes(Clip(5, silence(1), None, 5, 6), words, around).tolist()

    assert repeated(last_end=0.99) == [False, True]
    assert repeated(last_end=0.75) == [False, False]


def test_a_windows_parts_are_put_in_order_before_they_prompt_the_next():
    records = [empty_record() | {"segments": [{"start": start, "words": []}]} for start in (0.1, 0.8, 0.4)]
    assert [segment["start"] for segment in joined_records(records)["segments"]] == [0.1, 0.4, 0.8]


@pytest.mark.parametrize("word", ["morning", "yes", "office"])
def test_a_lone_word_is_kept(base, word):
    samples = np.concatenate([silence(1), spoken([word], gap=1)])
    samples += np.random.default_rng(0).normal(0, 0.003, len(samples)).astype(np.float32)
    assert plain(base.transcribe(samples, language="en")["text"]) == [word]


def test_a_howl_is_not_a_word(base):
    time = np.arange(3 * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(330 + 150 * np.sin(np.pi * time / 3) + 6 * np.sin(30 * time)) / RATE
    howl = sum(np.sin(k * phase) / k**1.5 for k in range(1, 9)) * abs(np.sin(np.pi * time / 3)) ** 0.5 / 8
    assert base.transcribe(np.concatenate([silence(1), howl] * 4).astype(np.float32))["text"] == ""
