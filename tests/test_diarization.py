"""`diarize` through Python, the commands and the server, with tiny and the real speaker model."""

import base64
import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from dialogue import LINES, dialogue, sample_of, who_speaks
from fastapi.testclient import TestClient
from loaded import load_once
from openai.types.audio import TranscriptionDiarized
from speech import RATE, silence, write_wav

from wordclock.batch import runner
from wordclock.batch.resume import Journal
from wordclock.cli import main
from wordclock.errors import InputError, UsageError
from wordclock.options import Options, WriterOptions
from wordclock.server.app import create_app
from wordclock.server.settings import ServerOptions
from wordclock.speakers.embedding import SpeakerEncoder
from wordclock.speakers.rttm import read_rttm
from wordclock.transcript import spoken_words
from wordclock.vad.segmentation import Vad

NAMES = [name for name, _ in LINES]
NUMBERED = [f"SPEAKER_{['Ann', 'Bob', 'Cy'].index(name):02}" for name in NAMES]
ROUTE = "/v1/audio/transcriptions"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, speaker_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "load_scheduler", load_once)
    write_wav("talk.wav", dialogue()[0])
    write_wav("short.wav", dialogue(3)[0])
    Path("voices").mkdir()
    for name in "Bob", "Cy":
        write_wav(f"voices/{name}.wav", sample_of(name))


def run(line):
    return main([*line.split(), "--model", "tiny", "--language", "en"])


def saved(path):
    return json.loads(Path(path).read_bytes())


def test_every_word_gets_its_speaker_and_lies_in_one_of_their_turns(tiny, monkeypatch):
    plain, pieces, run_pass = tiny.transcribe("talk.wav", language="en"), [], Vad.run_pass
    monkeypatch.setattr(
        Vad, "run_pass", lambda vad, some, count: pieces.extend(some) or run_pass(vad, some, count)
    )
    result = tiny.transcribe("talk.wav", language="en", diarize=True)
    assert who_speaks(result) == NUMBERED and result["text"] == plain["text"]
    for word in spoken_words(result["segments"]):
        own = [turn for turn in result["turns"] if turn["speaker"] == word["speaker"]]
        assert any(turn["start"] <= word["start"] and word["end"] <= turn["end"] for turn in own)
    assert all({w["speaker"] for w in each["words"]} == {each["speaker"]} for each in result["segments"])
    # The segmentation runs once, in pieces that overlap by half, and the VAD needs no more.
    lengths = [window["end"] - window["start"] for window in result["windows"]]
    assert len(lengths) == 2 and len(pieces) == sum(max(np.ceil(each / 5) - 1, 1) for each in lengths)


@pytest.mark.parametrize(
    ("bounds", "count"), [({"max_speakers": 1}, 1), ({"num_speakers": 3}, 3), ({"min_speakers": 1}, 2)]
)
def test_bounds_are_obeyed(tiny, bounds, count):
    result = tiny.transcribe("short.wav", language="en", **bounds)
    assert len({turn["speaker"] for turn in result["turns"]}) == count


def test_silence_a_blip_and_segments_without_words(tiny):
    sounds = [silence(2), dialogue(1)[0][RATE // 2 :][: RATE // 2], dialogue(2)[0]]
    nothing, blip, two = tiny.transcribe_many(sounds, language="en", num_speakers=2, word_timestamps=False)
    assert nothing["turns"] == [] and all(each["speaker"] == "SPEAKER_00" for each in blip["segments"])
    assert list(dict.fromkeys(each["speaker"] for each in two["segments"])) == ["SPEAKER_00", "SPEAKER_01"]


def test_speech_under_another_speaker_is_in_the_turns(tiny):
    samples, turns = dialogue(5)
    over, start = sample_of("Bob")[: 2 * RATE], turns[0][0] + 2
    samples = samples.copy()
    samples[round(start * RATE) :][: len(over)] += over
    result = tiny.transcribe(samples / 2, language="en", diarize=True)
    speaking = {turn["speaker"] for turn in result["turns"] if turn["start"] < start + 1 < turn["end"]}
    assert len(speaking) == 2 and who_speaks(result, 5)[1] in speaking


def test_voices_and_names_reach_every_format():
    formats = "txt tsv srt vtt ass ttml lrc textgrid html rttm json".split()  # noqa: SIM905
    assert (
        run(f"talk.wav --voices voices --speaker_names Ann --hf_token secret -f {' -f '.join(formats)}") == 0
    )
    assert who_speaks(saved("talk.json")) == NAMES and "secret" not in Path("talk.json").read_text()
    for path in Path().glob("talk.*"):
        assert path.suffix == ".wav" or all(name in path.read_text() for name in NAMES), path
    labels = [line.split(":")[0] for line in Path("talk.txt").read_text().splitlines() if ":" in line]
    assert labels == NAMES
    found = read_rttm(Path("talk.rttm"))["talk"]
    for start, end, name in dialogue()[1]:
        covered = sum(
            max(min(end, turn.end) - max(start, turn.start), 0) for turn in found if turn.speaker == name
        )
        assert covered > 0.8 * (end - start)
    assert main("format talk.json -o again -f rttm -f txt --speaker_names Cy=Di".split()) == 0  # noqa: SIM905
    for name in "talk.rttm", "talk.txt":
        assert Path("again", name).read_text() == Path(name).read_text().replace("Cy", "Di")


def test_a_voice_that_is_absent_names_nobody(tiny):
    Path("voices/Bob.wav").unlink()
    result = tiny.transcribe("short.wav", language="en", voices="voices", speaker_embeddings=True)
    assert who_speaks(result, 3) == NUMBERED[:3]
    assert {name: len(vector) for name, vector in result["speaker_embeddings"].items()} == dict.fromkeys(
        NUMBERED[:2], 192
    )
    for seconds, message in (2, "nobody speaks"), (0, "at least a second"):
        write_wav("voices/Nobody.wav", silence(seconds))
        with pytest.raises(InputError, match=f"Nobody.wav: .*{message}"):
            tiny.transcribe("short.wav", language="en", voices="voices")


def test_a_job_that_was_stopped_embeds_no_window_again(monkeypatch):
    assert run("talk.wav --voices voices -f json -o whole") == 0
    put, embed, embedded = Journal.put, SpeakerEncoder.embed, []

    def stop(journal, key, record):
        put(journal, key, record)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "put", stop)
        assert run("talk.wav --voices voices -f json -o resumed") != 0
    monkeypatch.setattr(
        SpeakerEncoder, "embed", lambda it, sounds, spans: embedded.extend(sounds) or embed(it, sounds, spans)
    )
    assert run("talk.wav --voices voices -f json -o resumed") == 0
    assert saved("resumed/talk.json") == saved("whole/talk.json") and len(embedded) == 3  # two are voices
    Path("voices/Cy.wav").rename("voices/Di.wav")
    assert run("talk.wav --voices voices -f json -o resumed") == 0
    assert who_speaks(saved("resumed/talk.json"))[3] == "Di"


def test_a_script_and_subtitles_get_speakers(tiny):
    Path("script.txt").write_text(" ".join(text for _, text in LINES[:3]))
    assert run("align short.wav script.txt --diarize --speaker_names Ann,Bob -f json") == 0
    assert who_speaks(saved("short.json"), 3) == NAMES[:3]
    Path("one.srt").write_text(f"1\n00:00:00,500 --> 00:00:16,000\n{Path('script.txt').read_text()}\n")
    result = tiny.align("short.wav", Path("one.srt"), language="en", diarize=True)
    assert len(result["segments"]) == 1 and who_speaks(result, 3) == NUMBERED[:3]


def test_a_scripts_labels_name_the_voices_and_whoever_it_lacks_keeps_a_turn(tiny):
    result = tiny.align("short.wav", f"ANN: {LINES[0][1]}\nANN: {LINES[2][1]}", language="en", diarize=True)
    assert [name for name, _ in groupby(turn["speaker"] for turn in result["turns"])] == [
        "ANN",
        "SPEAKER_00",
        "ANN",
    ]


def test_given_turns_can_be_a_list(tiny):
    turns = dialogue(3)[1]
    as_mappings = [dict(zip(("start", "end", "speaker"), turn, strict=True)) for turn in turns]
    for given in turns, as_mappings:
        assert who_speaks(tiny.transcribe("short.wav", language="en", speakers=given), 3) == NAMES[:3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_speakers": 3, "max_speakers": 2}, "at least 3 speakers and at most 2"),
        ({"num_speakers": 0}, "at least 1"),
        ({"num_speakers": 10**6}, "at most 100"),
        ({"diarize": True, "split_channels": True}, "both say who speaks"),
        ({"diarize": True, "speakers": [(0, 1, "a")]}, "both say who speaks"),
        ({"speaker_names": "Ann,Bob"}, "needs diarize"),
        ({"diarize": True, "speaker_names": "Ann,,Bob"}, "names such as"),
        ({"speakers": ["Ann", "Bob"]}, "must be .start, end, speaker."),
        ({"speakers": [(2, 1, "a")]}, "must be .start, end, speaker."),
    ],
)
def test_options_that_cannot_be_met_are_refused(tiny, options, message):
    with pytest.raises(UsageError, match=message):
        tiny.transcribe("short.wav", **options)


def test_the_command_refuses_before_any_work(capsys):
    assert run("short.wav -f rttm") != 0 and "add --diarize" in capsys.readouterr().err
    assert run("short.wav --voices nowhere") != 0 and "folder of recordings" in capsys.readouterr().err
    assert run("short.wav --diarize --speaker_model voices") != 0 and "campplus" in capsys.readouterr().err


@pytest.fixture
def post(tiny):
    with TestClient(
        create_app(tiny.scheduler, ServerOptions(), Options(language="en"), WriterOptions())
    ) as client:
        upload = {"file": Path("short.wav").read_bytes()}
        yield lambda **fields: client.post(
            ROUTE, files=upload, data={"response_format": "diarized_json"} | fields
        )


def known(*references):
    return {
        "known_speaker_names[]": ["Bob"] * len(references),
        "known_speaker_references[]": list(references),
    }


def data_url(content):
    return "data:audio/wav;base64," + base64.b64encode(content).decode()


def test_the_server_answers_diarized_json_with_known_speakers(post):
    fields = known(data_url(Path("voices/Bob.wav").read_bytes()))
    answer = TranscriptionDiarized.model_validate(post(**fields).json())
    assert list(dict.fromkeys(each.speaker for each in answer.segments)) == ["A", "Bob"]
    assert " ".join(each.text for each in answer.segments) == answer.text
    lines = post(stream="true", **fields).text.split("\n\n")
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    assert [each for each in events if "speaker" in each] == [each.model_dump() for each in answer.segments]
    assert events[-1]["type"] == "transcript.text.done"


@pytest.mark.parametrize(
    "fields",
    [
        known("voices/Bob.wav"),
        known(data_url(b"no sound")),
        known(*[data_url(b"")] * 9),
        {"known_speaker_names[]": "Bob"},
        {"num_speakers": "two"},
        {"min_speakers": "3", "max_speakers": "2"},
        {"prompt": "long " * 10_000},
    ],
)
def test_the_server_refuses_bad_speakers(post, fields):
    answer = post(**fields)
    assert answer.status_code == 400 and answer.json()["error"]["message"]
