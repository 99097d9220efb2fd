"""The Python interface, and openai-whisper's names beside openai-whisper itself."""

import base64
import gzip
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from inspect import signature
from itertools import count, islice, pairwise
from threading import Event

import numpy as np
import pytest
import torch
import whisper as openai_whisper
from oracle import openai_model
from recordings import SENTENCES, passage
from speech import RATE, silence, write_wav

import wordclock
from wordclock import InputError, ModelError, UsageError
from wordclock.transcript import spoken_words

SAID = SENTENCES[3]
EXAMPLES = """
import sys
sys.modules["torch"] = None
import wordclock as whisper

model = whisper.load_model("tiny")
print(model.transcribe(sys.argv[1])["text"])

audio = whisper.pad_or_trim(whisper.load_audio(sys.argv[1]))
mel = whisper.log_mel_spectrogram(audio, n_mels=model.dims.n_mels).to(model.device)
_, probs = model.detect_language(mel)
print(max(probs, key=probs.get))
print(whisper.decode(model, mel, whisper.DecodingOptions()).text)
"""


@pytest.fixture(scope="module")
def model():
    return wordclock.load_model("tiny", "cpu", precision="full")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("clip") / "clip.wav", passage()[12 * RATE : 16 * RATE])


@pytest.fixture(scope="module")
def result(model, clip):
    return model.transcribe(clip)


@pytest.fixture(scope="module")
def mel(clip):
    return wordclock.log_mel_spectrogram(wordclock.pad_or_trim(wordclock.load_audio(clip)))


@pytest.fixture(scope="module")
def features(mel):
    with torch.no_grad():
        return openai_model("tiny").embed_audio(torch.from_numpy(mel)[None])[0]


def test_both_of_openai_whispers_examples_run_without_torch(clip):
    printed = subprocess.run([sys.executable, "-c", EXAMPLES, clip], capture_output=True, text=True)
    assert printed.stdout.splitlines() == [f" {SAID}", "en", SAID], printed.stderr


def test_importing_loads_no_engine():
    code = "import sys, wordclock; wordclock.utils.get_writer; print({'numba', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_public_name_exists():
    assert all(getattr(wordclock, name) for name in dir(wordclock))
    assert wordclock.available_models() == [*openai_whisper.available_models(), "parakeet"]
    assert wordclock.tokenizer.LANGUAGES == openai_whisper.tokenizer.LANGUAGES
    assert wordclock.tokenizer.TO_LANGUAGE_CODE == openai_whisper.tokenizer.TO_LANGUAGE_CODE
    assert asdict(wordclock.DecodingOptions()) == asdict(openai_whisper.DecodingOptions())
    for name in "SAMPLE_RATE N_FFT HOP_LENGTH CHUNK_LENGTH N_SAMPLES N_FRAMES FRAMES_PER_SECOND".split():  # noqa: SIM905
        assert getattr(wordclock.audio, name) == getattr(openai_whisper.audio, name)
    for arguments in (0.0,), (59.9996,), (3725.5,), (61.25, True, ","):
        assert wordclock.utils.format_timestamp(*arguments) == openai_whisper.utils.format_timestamp(
            *arguments
        )


def test_a_result_keeps_the_contract(result):
    words = list(spoken_words(result["segments"]))
    assert (result["text"], result["language"], result["duration"]) == (f" {SAID}", "en", 4.0)
    assert "".join(word["word"] for word in words) == result["text"]
    assert all(0 <= word["start"] < word["end"] <= 4 for word in words)
    assert all(one["end"] <= other["start"] for one, other in pairwise(words))
    assert json.loads(json.dumps(result)) == result


def test_a_path_a_file_and_samples_give_one_result(model, clip, result):
    samples = wordclock.load_audio(clip)
    with clip.open("rb") as file:
        for audio in file, samples, torch.from_numpy(samples).requires_grad_():
            assert model.transcribe(audio)["segments"] == result["segments"]


def test_every_keyword_of_openai_whispers_transcribe_is_taken(model, clip, capsys):
    parameters = signature(openai_whisper.transcribe).parameters.values()
    keywords = asdict(openai_whisper.DecodingOptions())
    keywords |= {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    keywords |= {"verbose": True, "clip_timestamps": [0.0, 4.0], "suppress_tokens": [-1, 50]}
    result = wordclock.transcribe(model, str(clip), **keywords)
    assert result["text"] == f" {SAID}" and "words" not in result["segments"][0]
    printed = capsys.readouterr().out
    assert printed.startswith("[00:00.") and printed.endswith(f"] {SAID}\n")


def test_one_temperature_means_no_retries(model, clip, capsys):
    result = model.transcribe(clip, temperature=np.float32(0), logprob_threshold=0.0, verbose=False)
    assert result["provenance"]["options"]["temperature_increment_on_fallback"] is None
    assert [segment["temperature"] for segment in result["segments"]] == [0.0]
    assert json.dumps(result) and not capsys.readouterr().out


def test_stream_gives_its_first_segment_after_one_window(model):
    once, done = np.concatenate([passage()[12 * RATE : 16 * RATE], silence(36)]), []
    segments = model.stream(np.tile(once, 8), progress=lambda seconds, total: done.append(seconds))
    seen = [(segment["text"], round(segment["start"], -1), done[-1] // 40) for segment in segments]
    assert [each[:2] for each in seen] == [(f" {SAID}", start) for start in range(0, 320, 40)]
    assert [each[2] for each in seen[:3]] == [0, 2, 2]


def test_many_recordings_come_in_order_and_a_bad_one_in_its_turn(model, clip, result, tmp_path):
    long, done = np.tile(passage(), 2), []
    inputs = [long, clip, tmp_path / "gone.wav", silence(0), clip]
    found = list(
        model.transcribe_many(inputs, return_exceptions=True, progress=lambda *both: done.append(both))
    )
    assert [found[1]["text"], found[3]["text"], found[4]["text"]] == [result["text"], "", result["text"]]
    assert found[0]["text"] == model.transcribe(long)["text"] and isinstance(found[2], InputError)
    assert done == sorted(done) and done[-1] == pytest.approx([48 + 2 * result["duration"]] * 2)
    results = model.transcribe_many(inputs[1:])
    assert next(results)["text"] == result["text"]
    with pytest.raises(InputError, match="gone.wav"):
        next(results)
    with pytest.raises(UsageError, match="a list"):
        next(model.transcribe_many(clip))


def test_many_recordings_are_opened_only_as_there_is_room(model, clip):
    opened = []
    endless = (opened.append(1) or clip for _ in count())
    assert len(list(islice(model.transcribe_many(endless), 3))) == 3
    assert len(opened) <= 3 * model.scheduler.batch_size


def test_a_job_can_be_cancelled_and_the_model_used_again(model, clip, result):
    cancel, done = Event(), []
    with pytest.raises(wordclock.CancelledError):
        model.transcribe(
            np.tile(passage(), 40), cancel=cancel, progress=lambda s, _: done.append(s) or cancel.set()
        )
    assert len(done) == 1 and done[0] < 400
    assert model.transcribe(clip) == result


def test_threads_can_share_a_model_or_have_their_own(model, clip, result):
    models = [model, model, wordclock.load_model("tiny", "cpu")] * 3
    with ThreadPoolExecutor(len(models)) as threads:
        assert {found["text"] for found in threads.map(lambda one: one.transcribe(clip), models)} == {
            result["text"]
        }


def test_align_keeps_the_text(model, clip, result, tmp_path):
    aligned = model.align(clip, "Thank you VERY much, for the coffee!", language="en")
    script = tmp_path.joinpath("script.txt")
    script.write_text("Thank you VERY much, for the coffee!", "utf-16")
    assert model.align(clip, script, encoding="utf-16", language="en") == aligned
    assert aligned["text"].strip() == "Thank you VERY much, for the coffee!"
    starts = [[word["start"] for word in spoken_words(each["segments"])] for each in (aligned, result)]
    assert np.allclose(*starts, atol=0.1)


def test_writers_are_called_as_openai_whispers_are(result, clip, tmp_path):
    wordclock.utils.get_writer("all", tmp_path)(result, str(clip), {"max_line_width": None})
    assert {path.name for path in tmp_path.iterdir()} == {
        f"clip.{kind}" for kind in ("txt", "vtt", "srt", "tsv", "json")
    }
    assert (tmp_path / "clip.txt").read_text() == f"{SAID}\n"
    wordclock.get_writer("srt", ".").write_result(result, file := io.StringIO(), max_words_per_line=1)
    assert file.getvalue().count("-->") == len(SAID.split())


@pytest.mark.parametrize("bands", [80, 128])
def test_audio_and_mel_match(clip, bands):
    assert np.allclose(wordclock.load_audio(clip), openai_whisper.load_audio(str(clip)), atol=1e-6)
    ours = wordclock.log_mel_spectrogram(clip, bands, padding=1234)
    assert np.allclose(ours, openai_whisper.log_mel_spectrogram(str(clip), bands, padding=1234), atol=2e-3)
    assert wordclock.pad_or_trim(ours, 3000).to("cpu").shape == (bands, 3000)


@pytest.mark.parametrize("length, axis", [(2, 0), (9, 0), (4, 1), (3, -1), (7, -1)])
def test_pad_or_trim_matches(length, axis):
    array = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    wanted = openai_whisper.pad_or_trim(array, length, axis=axis)
    for given in array, torch.from_numpy(array):
        assert np.array_equal(wordclock.pad_or_trim(given, length, axis=axis), wanted)


def test_detect_language_matches(model, mel, features):
    token, probabilities = openai_model("tiny").detect_language(features)
    ours, our_chances = wordclock.detect_language(model, mel)
    assert ours == token and our_chances == pytest.approx(probabilities, abs=2e-3)
    tokens, both = model.detect_language(torch.from_numpy(np.stack([mel, mel])))
    assert tokens.tolist() == [ours, ours] and both == [pytest.approx(our_chances, abs=1e-4)] * 2


@pytest.mark.parametrize(
    "options",
    [{}, {"beam_size": 2, "prompt": "At home.", "prefix": "Thank you", "without_timestamps": True}],
)
def test_decode_matches(model, mel, features, options):
    theirs = openai_model("tiny").decode(features, fp16=False, **options)
    ours = model.decode(mel, wordclock.DecodingOptions(**options))
    assert (ours.text, ours.tokens, ours.language) == (theirs.text, theirs.tokens, theirs.language)
    assert ours.avg_logprob == pytest.approx(theirs.avg_logprob, abs=0.01)
    assert ours.compression_ratio == theirs.compression_ratio


def test_the_model_describes_itself(model):
    assert vars(model.dims) == vars(openai_model("tiny").dims)
    assert model.is_multilingual and model.device.type == "cpu" and isinstance(model, wordclock.Whisper)
    assert torch.zeros(1).to(model.device).device.type == "cpu"


def test_alignment_heads_can_be_set(model, clip, monkeypatch):
    published = model.whisper.alignment_heads
    monkeypatch.setattr(model.whisper, "alignment_heads", published)
    usual = model.transcribe(clip, aligner="classic")["segments"]
    model.set_alignment_heads([(0, 0)])
    assert model.transcribe(clip, aligner="classic")["segments"] != usual
    model.set_alignment_heads(openai_whisper._ALIGNMENT_HEADS["tiny"])
    assert model.whisper.alignment_heads == published
    for wrong in base64.b85encode(gzip.compress(b"\1" * 5)), b"nonsense", [(4, 0)], []:
        with pytest.raises(UsageError, match="4 layers of 6 heads"):
            model.set_alignment_heads(wrong)


def test_a_pt_checkpoint_gives_the_same_result(clip, result, tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path))
    original = openai_model("tiny")
    torch.save({"dims": vars(original.dims), "model_state_dict": original.state_dict()}, tmp_path / "my.pt")
    found = wordclock.load_model(tmp_path / "my.pt", "cpu", precision="full").transcribe(clip)
    assert found["segments"] == result["segments"] and found["provenance"]["model"] == "my.pt"


@pytest.mark.parametrize("content", [b"", b"text", {"dims": {"n_mels": 80}}, {}, [1], {"dims": os.getcwd}])
def test_a_bad_pt_file_is_refused(tmp_path, content):
    path = tmp_path / "bad.pt"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(ModelError, match="bad.pt: cannot load the model"):
        wordclock.load_model(path)


def test_download_root_holds_what_is_kept(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("wordclock.asr.hub._download", lambda *given: asked.append(given[3]) or 1 / 0)
    with pytest.raises(wordclock.ModelError, match="cannot download"):
        wordclock.load_model("tiny", None, tmp_path, True)
    assert asked == [tmp_path]


def test_options_come_as_lists_numpy_numbers_and_undecodable_text(model, clip):
    given = {"language": ["en", "de"], "hotwords": ["caf\udce9", "tea"], "suppress_tokens": range(2)}
    result = model.transcribe(clip, seed=np.int64(3), **given)
    saved = json.loads(json.dumps(result))["provenance"]["options"]
    assert (saved["language"], saved["suppress_tokens"], saved["seed"]) == ("en, de", [0, 1], 3)
    assert result["text"] and result["language"] == "en"


def test_mistakes_are_named(model, clip, mel):
    for error, message, call in [
        (UsageError, "unknown option: beams", lambda: model.transcribe(clip, beams=2)),
        (UsageError, "unknown option: compute_type", lambda: wordclock.load_model(compute_type="int8")),
        (UsageError, "beam_size must be a whole number", lambda: model.transcribe(clip, beam_size=2.5)),
        (UsageError, "seed must be a whole number", lambda: model.transcribe(clip, seed=None)),
        (UsageError, "must be text", lambda: model.transcribe(clip, initial_prompt=[1, 2])),
        (UsageError, "True or False", lambda: model.transcribe(clip, word_timestamps="False")),
        (UsageError, "finite", lambda: model.transcribe(clip, logprob_threshold=np.nan)),
        (UsageError, "pairs such as", lambda: model.transcribe(clip, alignment_heads=3)),
        (UsageError, "give one of them", lambda: model.transcribe(clip, speakers="a", split_channels=True)),
        (InputError, "not bytes", lambda: model.align(clip, b"So")),
        (UsageError, "decode()", lambda: model.transcribe(clip, prefix="So")),
        (UsageError, "pad_or_trim", lambda: model.decode(mel[:, :100])),
        (UsageError, "unknown language", lambda: model.decode(mel, language="elvish")),
        (UsageError, "below this model's", lambda: model.decode(mel, prompt=[10**6])),
        (UsageError, "sr must be 16000", lambda: wordclock.load_audio(clip, 44100)),
        (InputError, "missing.wav", lambda: wordclock.load_audio("missing.wav")),
        (InputError, "float samples", lambda: wordclock.log_mel_spectrogram(np.zeros(RATE, np.int16))),
    ]:
        with pytest.raises(error, match=message):
            call()
