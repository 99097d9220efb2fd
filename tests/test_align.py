"""Timing a given text from end to end, with whisper-tiny."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from loaded import load_once
from speech import RATE, say, silence, write_wav

from wordclock.batch import runner
from wordclock.batch.resume import Journal
from wordclock.cli import main
from wordclock.errors import InputError, UsageError
from wordclock.formats import get_writer
from wordclock.pipeline import transcription
from wordclock.timing.script.realigning import Realigner
from wordclock.transcript import spoken_words

SENTENCES = [
    "Please open the window and close the door.",
    "We are going to the station in the morning.",
    "My brother paid forty three dollars for a new computer.",
    "Thank you very much for the coffee, Siobhan.",
    "The children are playing in the garden.",
    "I would like a glass of water.",
    "Nobody knows where the old road goes.",
    "She will call her mother on Sunday evening.",
]
PAUSES = [1.0, 0.6, 1.9, 0.8, 2.6, 0.7, 2.4, 1.7]
UNSPOKEN = "Parliament rejected the budget after a stormy debate. Several ministers resigned."


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "load_scheduler", load_once)


@cache
def talk(count=8):
    """Samples, and when each sentence is said. All eight fill more than one window."""
    samples, spans = silence(0), []
    for text, pause in zip(SENTENCES[:count], PAUSES, strict=False):
        samples = np.concatenate([samples, silence(pause), speech := say(text, "en-gb", 150)])
        spans.append(((len(samples) - len(speech)) / RATE, len(samples) / RATE))
    return np.concatenate([samples, silence(1)]), np.array(spans)


def run(line):
    return main(["align", "--model", "tiny", "--language", "en", *line.split()])


def spans_of(result):
    said = [segment for segment in result["segments"] if any(spoken_words([segment]))]
    return np.array([(segment["start"], segment["end"]) for segment in said])


def unspoken(result):
    words = (word for segment in result["segments"] for word in segment["words"])
    return "".join(word["word"] for word in words if word.get("spoken") is False).strip()


def assert_whole(result, script):
    assert result["text"] == "".join(segment["text"] for segment in result["segments"]) == script
    end = 0
    for segment in result["segments"]:
        assert segment["text"] == "".join(word["word"] for word in segment["words"])
        for word in segment["words"]:
            if word.get("spoken", True):
                assert (
                    end <= word["start"] < word["end"] <= result["duration"] and 0 < word["probability"] <= 1
                )
            else:
                assert end == word["start"] == word["end"]
            end = word["end"]


def test_a_script_is_kept_and_timed_with_no_more_encoding_than_transcribing(tiny, monkeypatch):
    samples, spans = talk()
    script = "“" + "\n".join(SENTENCES).replace("the door.", "the  DOOR.”\n") + "\n"
    encoded, encode = [], tiny.recognizer.encode
    monkeypatch.setattr(tiny.recognizer, "encode", lambda *given: encoded.extend(given[0]) or encode(*given))
    result = tiny.align(samples, script, language="en")
    assert_whole(result, script)
    assert result["warnings"] == [] and not unspoken(result)
    np.testing.assert_allclose(spans_of(result), spans, atol=0.2)
    aligned = len(encoded)
    tiny.transcribe(samples, language="en")
    assert len(result["windows"]) == 2 and aligned <= len(encoded) - aligned


def test_a_paragraph_added_and_one_removed_do_not_displace_the_rest(tiny):
    samples, spans = talk()
    script = "\n\n".join([SENTENCES[0], *SENTENCES[2:5], UNSPOKEN, *SENTENCES[5:]])
    result = tiny.align(samples, script, language="en")
    assert_whole(result, script)
    assert unspoken(result) == UNSPOKEN
    np.testing.assert_allclose(spans_of(result), np.delete(spans, 1, axis=0), atol=0.2)
    assert [notice["kind"] for notice in result["warnings"]] == ["unscripted", "unspoken"]
    assert any(abs(span["start"] - spans[1, 0]) < 0.2 for span in result["untranscribed"])


def test_an_added_word_is_unspoken_and_a_wrong_one_is_improbable(tiny):
    script = " ".join(SENTENCES[:2]).replace("window", "enormous window").replace("station", "airport")
    result = tiny.align(talk(2)[0], script, language="en")
    assert_whole(result, script)
    assert unspoken(result) == "enormous"
    doubtful = [word["word"] for word in spoken_words(result["segments"]) if word["probability"] < 0.02]
    assert doubtful == [" airport"]


def forget_lines(monkeypatch, lost):
    """Makes the first pass lose these lines of every window, for good."""

    def forgetful(*arguments):
        drafts = decode(*arguments)
        for draft in drafts:
            del draft.passage.lines[lost]
        return drafts

    decode = transcription.decode
    monkeypatch.setattr(transcription, "decode", forgetful)
    monkeypatch.setattr("wordclock.verify.missed_speech.gaps", lambda *_: [])


def test_gaps_share_a_batch_and_are_not_searched_again_after_a_stop(monkeypatch):
    forget_lines(monkeypatch, slice(-1, None))
    write_wav("talk.wav", np.tile(talk()[0], 2))
    Path("talk.txt").write_text(" ".join(SENTENCES * 2))
    searched, search = [], Realigner.run
    monkeypatch.setattr(Realigner, "run", lambda self: searched.append(len(self.tasks)) or search(self))
    with monkeypatch.context() as stopped:
        stopped.setattr(Journal, "remove", lambda self: None)
        assert run("talk.wav talk.txt -o first") == 0
    first_run = list(searched)
    assert run("talk.wav talk.txt -o second") == 0
    assert max(first_run) >= 2 and searched == first_run
    first, second = (json.loads(Path(folder, "talk.json").read_text()) for folder in ("first", "second"))
    assert first == second and not unspoken(first)


@pytest.mark.parametrize("lost", [slice(-1, None), slice(None)])
def test_speech_that_the_first_pass_lost_is_found_again(tiny, monkeypatch, lost):
    forget_lines(monkeypatch, lost)
    samples, spans = talk()
    result = tiny.align(samples, " ".join(SENTENCES), language="en")
    assert_whole(result, " ".join(SENTENCES))
    np.testing.assert_allclose(spans_of(result), spans, atol=0.25)


@pytest.mark.parametrize("samples", [silence(0), silence(3), talk(1)[0]], ids=["empty", "silent", "another"])
def test_a_script_that_nobody_says_gets_no_times(tiny, samples):
    result = tiny.align(samples, UNSPOKEN, language="en")
    assert_whole(result, UNSPOKEN)
    assert unspoken(result) == UNSPOKEN


def test_no_words_are_sought_in_a_long_stretch_without_a_voice(tiny, monkeypatch):
    speech, sought = talk(2)[0], []
    noise = np.random.default_rng(0).normal(0, 0.02, 50 * RATE).astype(np.float32)
    search = Realigner.run
    monkeypatch.setattr(Realigner, "run", lambda self: sought.extend(self.tasks) or search(self))
    text = f"{SENTENCES[0]} {SENTENCES[1]} Ooh ooh ooh."
    result = tiny.align(np.concatenate([speech, noise]), text, language="en")
    assert [task.excerpt.is_last for task in sought] == [True]
    assert len(list(spoken_words(result["segments"]))) == len(text.split()) - 3


def test_what_cannot_be_aligned_is_refused(tiny):
    with pytest.raises(InputError, match="no words"):
        tiny.align(silence(1), " ... \n", language="en")
    with pytest.raises(UsageError, match="translate"):
        tiny.align(silence(1), "Hello", task="translate")


def save_subtitles(name, texts, spans):
    """Six seconds late, and at the wrong frame rate."""
    subtitles = pysubs2.SSAFile()
    for text, (start, end) in zip(texts, np.round((spans * 25 / 23.976 + 6) * 1000).astype(int), strict=True):
        subtitles.append(pysubs2.SSAEvent(start, end, text))
    subtitles.save(name)
    return [cue.text for cue in pysubs2.load(name)]


def read_cues(name):
    cues = pysubs2.load(name)
    return [cue.text for cue in cues], np.array([(cue.start, cue.end) for cue in cues]) / 1000


@pytest.mark.parametrize("format, other", [("srt", "vtt"), ("vtt", "ass"), ("ass", "srt")])
def test_subtitles_keep_their_cues_and_styling(format, other):
    samples, spans = talk(6)
    texts = [
        rf"{{\i1}}{SENTENCES[0]}{{\i0}}",
        "ANNA: " + SENTENCES[1].replace(" in ", r"\Nin "),
        *SENTENCES[2:6],
    ]
    texts[2], texts[4] = "My brother paid $43 for a computer.", "Die Kinder spielen draußen."
    sound = spans[3, 1] + [0.5, 1.7]
    spans, texts = np.insert(spans, 4, sound, axis=0), [*texts[:4], "[door slams]", *texts[4:]]
    written = save_subtitles(f"talk.{format}", texts, spans)
    assert run(f"{write_wav('talk.wav', samples)} talk.{format} -f {format} -f {other}") == 0
    found, times = read_cues(f"talk.new.{format}")
    assert found == written
    np.testing.assert_allclose(times, spans, atol=0.25)
    np.testing.assert_allclose(read_cues(f"talk.{other}")[1][:, 0], times[:, 0], atol=0.02)


def test_cues_that_nobody_says_survive_the_python_writer_and_the_json_file(tiny):
    samples, spans = talk(3)
    texts = save_subtitles("late.srt", ["ANNA: " + SENTENCES[0], SENTENCES[1], "Er kaufte es."], spans)
    result = tiny.align(samples, Path("late.srt"), language="en")
    get_writer("all", ".")(result, "talk.wav")
    assert main(["format", "talk.json", "-f", "ass"]) == 0
    for name in ("talk.srt", "talk.ass"):
        found, times = read_cues(name)
        assert [text.replace("\\N", " ") for text in found] == texts
        np.testing.assert_allclose(times, spans, atol=0.25)
    assert all(text in Path("talk.tsv").read_text() for text in texts)


def test_translated_subtitles_are_fitted_to_the_pauses(capsys):
    samples, spans = talk()
    save_subtitles("de.srt", ["Hier wird etwas ganz anderes gesagt."] * len(spans), spans)
    assert run(f"{write_wav('talk.wav', samples)} de.srt -o out") == 0
    assert [path.name for path in Path("out").iterdir()] == ["talk.srt"]
    np.testing.assert_allclose(read_cues("out/talk.srt")[1], spans, atol=0.2)
    assert "to fit the pauses" in capsys.readouterr().err


def test_a_cue_from_before_the_recording_is_kept_with_a_warning(capsys):
    samples, spans = talk(2)
    written = save_subtitles("cut.srt", ["[music]", *SENTENCES[:2]], np.vstack([[-5, -3], spans]))
    assert run(f"{write_wav('talk.wav', samples)} cut.srt") == 0
    found, times = read_cues("talk.srt")
    assert found == written and 0 <= times[0, 0] < times[0, 1] <= times[1, 0]
    assert "no time for 1 of the cues" in capsys.readouterr().err


def test_a_folder_pairs_by_stem_and_survives_bad_texts(capsys):
    Path("in").mkdir()
    for name in ("marked", "cues", "alone", "latin", "blank"):
        write_wav(f"in/{name}.wav", talk(1)[0])
    Path("in/marked.TXT").write_bytes(f"\ufeff{SENTENCES[0]}\r\n\r\n".encode())
    save_subtitles("in/cues.vtt", SENTENCES[:1], talk(1)[1])
    Path("in/latin.txt").write_bytes(f"“{SENTENCES[0]}”".encode("cp1252"))
    Path("in/blank.txt").write_text("\n")
    assert run("in -o out") == 1
    assert {path.name for path in Path("out").iterdir()} == {"marked.json", "marked.srt", "cues.vtt"}
    assert json.loads(Path("out/marked.json").read_text())["text"] == f"{SENTENCES[0]}\n\n"
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error")]
    assert len(errors) == 3 and "alone.txt" in errors[0] and "no words" in errors[1] and "UTF-8" in errors[2]
    assert run("in/latin.wav in/latin.txt --encoding cp1252 -f txt") == 0
    assert Path("latin.txt").read_text(encoding="utf-8") == f"“{SENTENCES[0]}”\n"


def test_a_changed_script_is_aligned_afresh():
    write_wav("talk.wav", talk(1)[0])
    for script in (SENTENCES[0], SENTENCES[0].upper()):
        Path("script.txt").write_text(script)
        assert run("talk.wav script.txt") == 0
        assert json.loads(Path("talk.json").read_text())["text"] == script


@pytest.mark.parametrize("line", ["script.txt talk.wav", "a.wav b.wav script.txt", ". script.txt", "-"])
def test_inputs_in_the_wrong_order_are_wrong_usage(line):
    assert run(line) == 2


def test_subtitles_with_a_language_in_their_name_are_found_and_keep_it():
    samples, spans = talk(2)
    Path("in").mkdir()
    write_wav("in/Film.wav", samples)
    for name in ("Film.en.srt", "Film.en-GB.forced.vtt", "Film.new.srt", "Film.trailer.srt"):
        save_subtitles(f"in/{name}", SENTENCES[:2], spans)
    assert run("in -o out") == 0
    assert {path.name for path in Path("out").iterdir()} == {"Film.en.srt", "Film.en-GB.forced.vtt"}
    np.testing.assert_allclose(read_cues("out/Film.en.srt")[1], spans, atol=0.25)
    save_subtitles("download.fr.srt", SENTENCES[:2], spans)
    assert run("in/Film.wav download.fr.srt") == 0 and Path("Film.fr.srt").exists()


def test_a_labelled_script_with_kept_lines_is_printed_as_its_cues(capsys):
    lines = ["Please open the window", "and close the door.", SENTENCES[1]]
    Path("lines.txt").write_text("[00:01] ANNA: {}\n{} [laughs]\n\nBen: {}\n".format(*lines), "utf-16")
    assert run(f"{write_wav('talk.wav', talk(2)[0])} lines.txt --keep_lines -f vtt -o -") == 0
    cues = [" ".join(block.split("\n")[1:]) for block in capsys.readouterr().out.split("\n\n")[1:-1]]
    assert cues == [f"<v {name}>{line}" for name, line in zip(["ANNA", "ANNA", "Ben"], lines, strict=True)]
    assert not Path("-").exists()


@pytest.mark.parametrize(("numeral", "number"), [("I", "one"), ("XXVII", "twenty seven")])
def test_a_roman_numeral_lasts_as_long_as_its_number(tiny, numeral, number):
    parts = [silence(0.5), say("Chapter"), silence(0.05), say(number), silence(0.8), talk(1)[0]]
    edges = np.cumsum([len(part) for part in parts]) / RATE
    result = tiny.align(np.concatenate(parts), f"CHAPTER {numeral}.\n{SENTENCES[0]}", language="en")
    word = result["segments"][0]["words"][-1]
    assert (word["start"], word["end"]) == pytest.approx((edges[2], edges[3]), abs=0.12)
