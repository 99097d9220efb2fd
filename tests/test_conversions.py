"""Every file that wordclock writes, and those like them, as input to `format`, `check` and `align`."""

import json
import zipfile
from pathlib import Path

import pysubs2
import pytest
from transcripts import PROSE, aligned, segment, transcript, words_of, written

from wordclock.cli import main
from wordclock.errors import InputError
from wordclock.formats import FORMATS
from wordclock.formats.given import given_text
from wordclock.formats.reading import read_content, read_timed, read_transcript
from wordclock.timing.retime.cue_script import retimed
from wordclock.timing.script.wording import plain
from wordclock.transcript import spoken_words

SUBTITLES = ["srt", "vtt", "ass", "ttml", "lrc"]
NAMING = ["txt", "json", "vtt", "ass", "ttml", "textgrid", "html", "md", "docx"]
FIRST, SECOND = PROSE.split(" Nobody ")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dialogue(start=1):
    return transcript(
        segment(FIRST, start, speaker="Ann Lee"), segment(f"Nobody {SECOND}", start + 12, speaker="Bo")
    )


def save(name, text, encoding="utf-8"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return Path(name)


def cues_in(name):
    return [(cue.start, cue.end, cue.text) for cue in read_timed(Path(name)).cues]


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "rttm"])
@pytest.mark.parametrize("options", [{}, {"highlight_words": True}, {"inline_timestamps": True}], ids=str)
def test_whatever_we_write_can_be_aligned_under_any_name(format, options):
    given = given_text(save("text.dat", written(format, dialogue(9), **options), "utf-16"))
    result = aligned(given, transcript(segment(FIRST, 1), segment(f"Nobody {SECOND}", 13)))
    words, truth = list(spoken_words(result["segments"])), list(spoken_words(dialogue()["segments"]))
    assert [(plain(word["word"]), word["start"]) for word in words] == [
        (plain(word["word"]), word["start"]) for word in truth
    ]
    assert result["warnings"] == []
    if format in NAMING:
        assert [word["speaker"] for word in words] == ["Ann Lee"] * len(FIRST.split()) + ["Bo"] * (
            len(SECOND.split()) + 1
        )
        assert written("txt", result).startswith("Ann Lee: The harbour") and "Bo: Bo" not in written(
            "txt", result
        )
    if format in SUBTITLES:
        assert retimed(given, result) == written(format, dialogue(1), **options)


@pytest.mark.parametrize("source", SUBTITLES)
@pytest.mark.parametrize("target", SUBTITLES[:4])
def test_format_keeps_the_cues_of_subtitles(source, target):
    save(f"a.{source}", written(source, dialogue(), max_line_width=30))
    assert main(["format", f"a.{source}", "-f", target, "-o", "out"]) == main(["check", f"a.{source}"]) == 0
    assert cues_in(f"out/a.{target}") == cues_in(f"a.{source}")
    if {source, target} <= set(NAMING):
        assert [cue.speakers[0] for cue in read_timed(Path(f"out/a.{target}")).cues][::-1][0] == "Bo"


def test_format_lays_subtitles_out_again_only_for_a_style_or_a_limit():
    save(
        "a.srt", "1\n00:00:01,000 --> 00:00:12,000\n" + FIRST + "\n\n2\n00:00:11,000 --> 00:00:13,000\nYes.\n"
    )
    assert main(["format", "a.srt", "-f", "vtt"]) == 0 and cues_in("a.vtt") == cues_in("a.srt")
    assert main(["format", "a.srt", "-f", "ttml", "--style", "netflix"]) == 0
    assert main(["check", "a.ttml", "--style", "netflix"]) == 0
    assert " ".join(text for _, _, text in cues_in("a.ttml")).split() == [*FIRST.split(), "Yes."]


def test_two_voices_in_one_cue_stay_one_cue_with_two_speakers():
    text = "WEBVTT\n\n00:01.000 --> 00:03.000\n<v Ann>- Are you ready now?</v>\n<v Bo>- Yes I am.</v>\n\n"
    said = transcript(segment("Are you ready now? Yes I am.", 1, 0.25))
    for result in read_transcript(save("a.vtt", text)), aligned(given_text(Path("a.vtt")), said):
        assert written("vtt", result) == text
        assert written("txt", result).split("\n")[:2] == ["Ann: - Are you ready now?", "Bo: - Yes I am."]


def test_text_that_is_shown_again_is_converted_once():
    save("a.srt", written("srt", dialogue(), highlight_words=True))
    assert written("srt", read_transcript(Path("a.srt"))) == written("srt", dialogue())
    lines = ["we went down", "to the harbour", "in the rain", "and came home"]
    blocks = [
        f"00:0{n}.000 --> 00:0{n}.990\n{above}\n{line}\n\n00:0{n}.990 --> 00:0{n + 1}.000\n{line}\n \n\n"
        for n, (above, line) in enumerate(zip([" ", *lines], lines, strict=False))
    ]
    assert (
        written("txt", read_transcript(save("a.vtt", "WEBVTT\n\n" + "".join(blocks)))).splitlines() == lines
    )
    chant = "".join(f"00:0{n}.000 --> 00:0{n + 1}.000\nWe will win!\n\n" for n in range(6))
    assert written("txt", read_transcript(save("a.vtt", "WEBVTT\n\n" + chant))).count("win") == 6


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("-00:00:01,500", -1.5),
        ("00:00:-1,-500", -1.5),
        ("00:00:00,-500", -0.5),
        ("-1:59:58,500", -1.5),
        ("23:59:58,500", -1.5),
        ("00:00:75,250", 75.25),
        ("00:00:01,1000", 2),
        ("0:0:1.4999999999999", 1.5),
        ("00:00:01:500", 1.5),
    ],
)
def test_times_that_a_shift_left_odd_are_read(time, seconds):
    save("a.vtt", f"1\n{time} --> 00:01:20,000\nOne\n\n2\n00:01:30,000 --> 00:01:31,000\nTwo\n")
    assert cues_in("a.vtt") == [(seconds, 80, "One"), (90, 91, "Two")]
    assert main(["format", "a.vtt", "-f", "srt"]) == 0 and cues_in("a.srt")[0] == (max(seconds, 0), 80, "One")


DFXP = """\
<?xml version="1.0" encoding="UTF-16"?>
<tt:tt xmlns:tt="http://www.w3.org/ns/ttml" xmlns:ttp="urn:p" ttp:tickRate="10000000" ttp:frameRate="25">
<tt:body><tt:div begin="1s">
  <tt:p begin="10000000t" end="25000000t">Caf&#233; <tt:span>at</tt:span><tt:br/>
     1984</tt:p>
  <tt:p begin='00:00:03:05' dur="800ms">Two &amp; three</tt:p>
</tt:div></tt:body></tt:tt>
"""
OTHER_TOOLS = {
    "a.xml": (DFXP, [(2, 3.5, "Café at\n1984"), (4.2, 5, "Two & three")]),
    "a.sbv": (
        "0:00:01.000,0:00:02.500\nOne\ntwo\n\n0:00:03.000,0:00:04.000\nThree\n",
        [(1, 2.5, "One\ntwo"), (3, 4, "Three")],
    ),
    "a.lrc": (
        "[ar:Us]\n[offset:+500]\n[00:01.50][00:09.50]La la\n[00:04.5]Verse\n[00:06.50]\n",
        [(1, 4, "La la"), (4, 6, "Verse"), (9, 14, "La la")],
    ),
}


@pytest.mark.parametrize("name", OTHER_TOOLS)
def test_other_tools_subtitles_are_read_and_shifted_in_place(name):
    text, cues = OTHER_TOOLS[name]
    document = read_timed(save(name, text, "utf-16"))
    assert cues_in(name) == cues
    save(name, document.retimed([(start + 10, end + 10) for start, end, _ in cues]))
    assert cues_in(name) == [(start + 10, end + 10, text) for start, end, text in cues]


def test_ttml_of_another_writer_is_read_as_that_writer_reads_it():
    theirs = pysubs2.SSAFile.from_string(written("srt", dialogue()))
    theirs.save("a.ttml")
    assert cues_in("a.ttml") == [(cue.start / 1000, cue.end / 1000, cue.plaintext) for cue in theirs]


def test_a_word_processors_file_is_a_script():
    body = (
        '<w:document xmlns:w="w"><w:body><w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Ann:</w:t>'
        "<w:tab/><w:t>Hel</w:t></w:r><w:del><w:r><w:t>p</w:t></w:r></w:del><w:r><w:t>lo.</w:t></w:r></w:p>"
        "<w:p/><w:p><w:r><w:t>Bye.</w:t></w:r></w:p></w:body></w:document>"
    )
    with zipfile.ZipFile("a.docx", "w") as archive:
        archive.writestr("word/document.xml", body)
    assert read_content(Path("a.docx")) == "Ann:\tHello.\n\nBye.\n"
    Path("a.docx").write_bytes(Path("a.docx").read_bytes()[:100])
    with pytest.raises(InputError, match="a.docx: the document is damaged"):
        read_content(Path("a.docx"))


@pytest.mark.parametrize("with_segments", [True, False])
def test_the_word_list_of_verbose_json_gives_the_times(with_segments):
    said = transcript(segment("Hello there, well-known friend.", 0.5), segment("Welcome back.", 9))
    listed = [{**word, "word": word["word"].strip(" ,.")} for word in spoken_words(said["segments"])]
    answer = {"language": "english", "duration": 12, "text": said["text"].strip(), "words": listed}
    if with_segments:
        answer["segments"] = [{"start": 0, "end": 10, "text": said["text"]}]
    assert written("srt", read_transcript(save("a.json", json.dumps(answer)))) == written("srt", said)


def edited(change):
    result = json.loads(
        written("json", transcript(*(segment(f"This is line {n}.", 5 * n) for n in range(9))))
    )
    change(result, result["segments"][1], result["segments"][1]["words"])
    return save("a.json", json.dumps(result))


def test_an_edit_to_a_segments_text_is_used_and_other_words_keep_their_times(caplog):
    result = read_transcript(edited(lambda whole, own, words: own.update(text=" This was the row 1.")))
    words = result["segments"][1]["words"]
    assert "This was the row 1." in written("srt", result) and not caplog.text
    assert (words[0]["start"], words[0]["end"], words[-1]["start"]) == (5, 5.32, 5.96)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole, own, words: whole.update(text=whole["text"].replace("line 3", "row 3")), "is row 3."),
        (lambda whole, own, words: words[2].update(word=" row"), "differ in segment 1"),
        (lambda whole, own, words: own.update(end=6.5), "segment 1 (1 in all) is at 5 to 6.5 s"),
        (lambda whole, own, words: own.update(start=500, end=502), "segment 1 (1 in all) is at 500 to 502 s"),
        (
            lambda whole, own, words: [each.update(speaker=str(each is own)) for each in (own, *words)],
            "speaker",
        ),
    ],
)
def test_an_edit_that_could_mean_two_things_is_named(change, message, caplog):
    result = read_transcript(edited(change))
    assert message in caplog.text and "00:00:40,000 -->" in written("srt", result)


@pytest.mark.parametrize(
    ("place", "times"),
    [
        (1, {"start": 53.2, "end": 56.4}),
        (1, {"start": 0.532}),
        (3, {"start": 25.96, "end": 26.28}),
        (3, {"end": 628}),
        (0, {"start": 50}),
    ],
)
def test_a_mistyped_time_is_an_error_that_names_the_word(place, times):
    with pytest.raises(
        InputError, match=f"segment 1: the word '{['This', 'is', 'line', '1.'][place]}' is at"
    ):
        read_transcript(edited(lambda whole, own, words: words[place].update(times)))


def test_a_mistyped_time_of_a_segment_without_words_is_an_error_too():
    with pytest.raises(InputError, match="segment 1, 'This is line 1.', is at 5 to 62.8"):
        read_transcript(edited(lambda whole, own, words: own.update(words=None, end=62.8)))


@pytest.mark.parametrize("depth", [900, 100_000])
def test_deeply_nested_json_gets_one_line(depth, capsys):
    save(
        "a.json",
        written("json", dialogue())[:-2] + ', "provenance": ' + '{"a":' * depth + "1" + "}" * (depth + 1),
    )
    assert main(["format", "a.json", "-f", "json"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "nested too deeply" in line


def test_a_dash_for_the_folder_is_standard_output(capsys):
    save("a.json", written("json", dialogue()))
    assert main(["format", "a.json", "-f", "srt", "-o", "-"]) == 0
    assert capsys.readouterr().out == written("srt", dialogue())
    assert main(["format", "a.json", "-f", "all", "-o", "-"]) == 2
    assert [path.name for path in Path().iterdir()] == ["a.json"]


def test_ctm_has_the_waveforms_channel_and_no_punctuation():
    def rows(*speakers):
        said = (
            segment("“Well, it's -5%.”", 0, speaker=speakers[0]),
            segment("No — U.S.!", 0.1, speaker=speakers[1]),
        )
        return [" ".join(row.split()[1::3]) for row in written("ctm", transcript(*said)).splitlines()]

    assert rows("Ann", "Bo") == ["1 Well", "1 No", "1 it's", "1 -5%", "1 U.S"]
    assert rows("Channel 2", "Channel 1") == ["1 No", "1 U.S", "2 Well", "2 it's", "2 -5%"]


@pytest.mark.parametrize("format", ["ttml", "html"])
def test_javanese_has_its_standard_tag(format):
    result = transcript(segment("Sugeng enjing"), language="jw")
    assert 'lang="jv"' in written(format, result) and words_of(result) == ["Sugeng", "enjing"]
