"""Transcripts and subtitles as other tools write them and people save them."""

import json
from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcripts import HOSTILE, seeded, segment, transcripts, words_of, written

from wordclock.errors import InputError, UsageError
from wordclock.formats.given import given_text
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.formats.reading import PARSERS, read_text, read_timed, read_transcript

SRT = """\
1
00:00:01,000 --> 00:00:02,500 X1:10 X2:20
<i>Café</i> at
1984

2
00:00:03,000 --> 00:00:04,000
{\\an8}<font color="red">Two</font> & 1 < 2
"""
VTT = """\
WEBVTT - a title

STYLE
::cue { color: lime }

intro
00:01.000 --> 00:02.500 align:start
<v Ann>Café <00:01.750>at
1984

NOTE said at 00:02.600
on two lines

2
00:00:03.000 --> 00:00:04.000 line:0
<c.red>Two</c> &amp; 1 &lt; 2
"""
ASS = """\
[Script Info]
; a comment
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname
Style: Sign,Georgia

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:00.00,0:00:00.50,Sign,,0,0,0,,check this
Dialogue: 0,0:00:01.00,0:00:02.50,Sign,Ann,0,0,0,,{\\i1}Café{\\i0} at\\N1984
Dialogue: 0,0:00:03.00,0:00:04.00,Sign,,0,0,0,,{\\pos(10,20)}Two & 1 < 2
"""
SAMPLES = {"srt": SRT, "vtt": VTT, "ass": ASS}
CUES = [(1.0, 2.5, "Café at\n1984"), (3.0, 4.0, "Two & 1 < 2")]
HABITS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "stray blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n \n\n") + "\n\n",
    "a blank line after every line": lambda text: text.replace("\n", "\r\r\n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "no last line end": str.rstrip,
    "a dot in times": lambda text: text.replace(",000", ".000").replace(",500", ".500"),
}


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize("habit", HABITS)
def test_subtitles_read_the_same_however_they_were_saved(format, habit, tmp_path):
    document = read_timed(saved(tmp_path, f"A.{format.upper()}", HABITS[habit](SAMPLES[format])))
    assert [(cue.start, cue.end, cue.text) for cue in document.cues] == CUES
    assert [cue.placed for cue in document.cues] == [False, True]


@pytest.mark.parametrize(
    ("format", "changes"),
    [
        ("srt", {"00:00:01,000 --> 00:00:02,500": "00:00:11,000 --> 00:00:14,000"}),
        ("vtt", {"00:01.000 --> 00:02.500": "00:11.000 --> 00:14.000", "<00:01.750>": "<00:12.500>"}),
        ("ass", {"0:00:01.00,0:00:02.50": "0:00:11.00,0:00:14.00"}),
    ],
)
def test_retiming_changes_nothing_but_the_times(format, changes, tmp_path):
    expected = SAMPLES[format]
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert read_timed(saved(tmp_path, f"a.{format}", SAMPLES[format])).retimed([(11, 14), (3, 4)]) == expected


@seeded
@given(transcripts(vocabulary=HOSTILE), st.sampled_from(list(SAMPLES)))
def test_what_we_write_reads_back(result, format):
    text = " ".join(cue.text for cue in PARSERS[format](written(format, result)))
    assert text.replace("｛", "{").replace("｝", "}").split() == words_of(result)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", SRT.replace("00:00:04,000", "00:00:O4,000"), "line 7"),
        ("a.srt", SRT.replace("00:00:03,000 -->", "00:00:03,000"), "line 7"),
        ("a.srt", "Just some prose.", "neither subtitles nor"),
        ("a.ass", ASS.replace("0:00:03.00", "soon"), "line 13"),
        ("a.ass", ASS.replace("Start, End", "Start, Start"), "line 10: the Format line"),
    ],
)
def test_subtitles_that_cannot_be_read_are_refused_with_the_place(name, text, cause, tmp_path):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_timed(saved(tmp_path, name, text))


@pytest.mark.parametrize(
    ("written_as", "text"),
    [
        ("10:30 -> 11:00 is lunch", "10:30 -> 11:00 is lunch"),
        ("3:1 -> we won", "3:1 -> we won"),
        ("<laughs> if a<b and c>d", "<laughs> if a<b and c>d"),
        ("<I>one<br>two</I><BR />three\\Nfour\\hfive", "one\ntwo\nthree\nfour\xa0five"),
        ("<v Ann><font face='A B' size=3><c.red>Hi</c></font>", "Hi"),
    ],
)
def test_only_subrips_own_markup_is_taken_out_of_a_cue(written_as, text):
    source = f"1\n00:00:01,000 -> 00:00:02,000\n{written_as}\n\n2\n00:03 --> 00:04\nEnd\n"
    assert [(cue.start, cue.text) for cue in PARSERS["srt"](source)] == [(1, text), (3, "End")]


def test_a_style_can_give_a_cue_a_place_of_its_own():
    source = ASS.replace("Fontname", "Alignment")
    for alignment, placed in (("2", False), ("8", True)):
        assert next(PARSERS["ass"](source.replace("Georgia", alignment))).placed == placed


@pytest.mark.parametrize("text", ["{\\rtf1 Hello}", "%PDF-1.7 Hello", "<?xml version='1.0'?><a>Hello</a>"])
def test_markup_is_never_taken_for_a_script(text, tmp_path):
    with pytest.raises(InputError, match="script.txt.*save it as plain text"):
        given_text(saved(tmp_path, "script.txt", text))


def test_an_encoding_is_never_guessed(tmp_path):
    path = saved(tmp_path, "a.srt", SRT, "cp1252")
    with pytest.raises(InputError, match="a.srt: not UTF-8.*--encoding"):
        read_text(path)
    assert read_text(path, "cp1252") == SRT
    with pytest.raises(UsageError, match="klingon"):
        read_text(path, "klingon")
    with pytest.raises(InputError, match="b.srt: No such file"):
        read_text(tmp_path / "b.srt")


def test_whisperx_words_get_their_spaces_and_missing_times(tmp_path):
    words = [
        {"word": "It", "start": 1.0, "end": 1.2, "score": 0.8, "speaker": "S0"},
        {"word": "cost", "start": 1.3, "end": 1.6, "score": 0.7, "speaker": "S0"},
        {"word": "$43"},
        {"word": "then.", "start": 2.6, "end": 3.0, "score": 0.9, "speaker": "S0"},
    ]
    characters = [
        {"word": text, "start": 4 + at, "end": 5 + at, "score": 1} for at, text in enumerate("我用AI")
    ]
    segments = [
        {"start": 1.0, "end": 3.0, "text": " It cost $43 then.", "words": words, "speaker": "S0"},
        {"start": 4, "end": 8, "text": "我用AI", "words": characters},
    ]
    result = read_transcript(saved(tmp_path, "x.JSON", "\ufeff" + json.dumps({"segments": segments})))
    assert result["text"] == " It cost $43 then.我用AI"
    assert result["segments"][0]["words"][2] == {"word": " $43", "start": 1.6, "end": 2.6, "probability": 0}
    assert result["segments"][0]["words"][1]["probability"] == 0.7
    assert "It cost $43 then." in written("srt", result)


def test_whisperx_words_stay_apart_after_an_edit_and_between_sentences():
    def stripped(text, start):
        said = segment(text, start)
        return {**said, "text": text, "words": [{**w, "word": w["word"].strip()} for w in said["words"]]}

    edited = {**stripped("We met Mister Smith.", 0), "text": "We met Mr. Smyth."}
    result = as_transcript({"segments": [edited, stripped("Yes, sir.", 2)]})
    assert result["text"] == "We met Mr. Smyth. Yes, sir."
    assert "We met Mister Smith." in written("srt", result) and "Yes, sir." in written("srt", result)


def test_what_whisperx_could_not_align_shares_the_time_around_it():
    said = segment("Over 12 miles", 0, 1)
    said["words"][1] = {"word": " 12", "start": nan, "end": nan, "score": nan}
    result = as_transcript({"segments": [said, {"start": 4, "end": 5, "text": " 2014.", "words": []}]})
    rows = written("ctm", result).splitlines()
    assert rows[1::2] == ["audio 1 1.000 1.000 12 0.000", "audio 1 4.000 1.000 2014 0.000"]


def test_a_segment_with_only_blank_words_keeps_its_text():
    blank = {
        "start": 0,
        "end": 2,
        "text": " Hi",
        "words": [{"word": "", "start": 0, "end": 0}],
        "speaker": "",
    }
    result = as_transcript({"segments": [blank]})
    assert "Hi" in written("srt", result) and written("txt", result) == "Hi\n"


def test_an_edit_to_the_text_alone_is_pointed_out(tmp_path, caplog):
    edited = {**segment("We met Mister Smyth"), "text": " We met Mr. Smith"}
    read_transcript(saved(tmp_path, "x.json", json.dumps({"segments": [segment("Hi"), edited]})))
    assert "differ in segment 1 (1 in all)" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[1]", 'no "segments"'),
        ('{"format_version": 2, "segments": []}', "format_version is 2.*upgrade"),
        ('{"segments": [1]}', "list of objects"),
        ('{"segments": [{"start": 0, "text": ""}]}', 'segment 0: "end" is missing'),
        ('{"segments": [{"start": NaN, "end": 1, "text": ""}]}', '"start" is missing'),
        ('{"segments": [{"start": Infinity, "end": 1, "text": ""}]}', '"start" must be a number'),
        (
            '{"segments": [{"start": 0, "end": 1, "text": "a", "words": [{"word": 1}]}]}',
            '"word" must be text',
        ),
    ],
)
def test_json_that_is_no_transcript_is_refused_with_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"x.json: .*{cause}"):
        read_transcript(saved(tmp_path, "x.json", text))
