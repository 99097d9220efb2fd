"""The smaller names of openai-whisper, against the originals."""

import io

import pytest
import whisper
import whisper.utils

import wordclock

WORDS = [{"word": " Good", "start": 0.5, "end": 0.9}, {"word": " morning.", "start": 0.9, "end": 2.4}]
RESULT = {
    "text": " Good morning.",
    "language": "en",
    "segments": [{"start": 0.0, "end": 3.0, "text": " Good morning.", "words": WORDS}],
}


@pytest.mark.parametrize("name", ["WriteTXT", "WriteVTT", "WriteSRT", "WriteTSV", "WriteJSON"])
def test_a_writer_class_writes_what_get_writer_does(name, tmp_path):
    kind, extension = getattr(wordclock.utils, name), getattr(whisper.utils, name).extension
    kind(tmp_path)(RESULT, "talk.mp3", {"max_line_width": 8})
    kind("").write_result(RESULT, file=(ours := io.StringIO()), max_line_width=8)
    wordclock.get_writer(extension, "").write_result(RESULT, expected := io.StringIO(), max_line_width=8)
    assert (tmp_path / f"talk.{extension}").read_text() == ours.getvalue() == expected.getvalue()


def test_a_program_can_have_a_writer_of_its_own(tmp_path):
    class WriteShouts(wordclock.utils.ResultWriter):
        extension = "shout"

        def write_result(self, result, file, options=None, **more):
            print(result["text"].upper(), file=file)

    WriteShouts(tmp_path)(RESULT, "talk.mp3")
    assert (tmp_path / "talk.shout").read_text() == " GOOD MORNING.\n"


def test_helpers_agree():
    segments = [], RESULT["segments"], [{"start": 1, "end": 2, "words": []}]
    cases = {
        "get_start": segments,
        "get_end": segments,
        "str2bool": ["True", "False"],
        "optional_int": ["None", "3"],
        "optional_float": ["None", "0.5"],
    }
    for name, given in cases.items():
        assert list(map(getattr(wordclock.utils, name), given)) == list(
            map(getattr(whisper.utils, name), given)
        )
    for name in "N_SAMPLES_PER_TOKEN", "TOKENS_PER_SECOND":
        assert getattr(wordclock.audio, name) == getattr(whisper.audio, name)


@pytest.mark.parametrize("bands", [80, 128])
def test_mel_filters_agree(bands):
    expected = whisper.audio.mel_filters("cpu", bands).numpy()
    assert wordclock.audio.mel_filters("cpu", bands) == pytest.approx(expected, abs=1e-7)


def test_a_model_gives_its_dimensions_and_its_number_of_languages(tiny):
    assert wordclock.ModelDimensions(**vars(whisper.ModelDimensions(**vars(tiny.dims)))) == tiny.dims
    assert tiny.num_languages == 99
