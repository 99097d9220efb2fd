"""Cue layout: the limits that always hold, and the choices that a subtitler would make."""

from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcripts import PROSE, seeded, segment, transcript, transcripts, words_of

from wordclock.errors import UsageError
from wordclock.options import WriterOptions
from wordclock.speakers.channels import join_channels
from wordclock.subtitles.grouping import CueSearch
from wordclock.subtitles.layout import lay_out
from wordclock.subtitles.styles import house_style

JAPANESE = (
    "昨日、駅の近くの新しいレストランでキャッシュカードを落としてしまったので、"
    "「ちょっと待って」と友達に頼みました。"
)
CHINESE = (
    "我们今天下午在图书馆讨论了这个项目的主要问题（包括时间和预算），大家都同意下个星期继续研究新的解决办法。"
)
THAI = "วันนี้อากาศดีมากพวกเราจึงตัดสินใจไปเดินเล่นที่สวนสาธารณะใกล้บ้านและกินข้าวเย็นด้วยกันที่ร้านอาหารริมแม่น้ำ"

any_options = st.builds(
    WriterOptions,
    style=st.sampled_from(["default", "netflix", "bbc", "vertical"]),
    fps=st.sampled_from([None, None, "25", "23.976"]),
    max_line_width=st.sampled_from([None, None, 1, 12, 300]),
    max_line_count=st.sampled_from([None, None, 1, 5]),
    max_words_per_line=st.sampled_from([None, None, None, 1, 4]),
)


def cues_of(result, **options):
    return lay_out(result, WriterOptions(**options))


def lines_of(cues):
    return [text for cue in cues for text in cue.texts]


@seeded
@given(transcripts(speakers=("A", "B", "C")) | transcripts(), any_options)
def test_every_word_is_kept_in_cues_that_fit_and_never_overlap(result, options):
    cues = lay_out(result, options)
    for speaker in {each.get("speaker") for each in result["segments"]}:
        said = words_of({"segments": [each for each in result["segments"] if each.get("speaker") == speaker]})
        assert [piece.text for cue in cues for piece in cue.pieces if piece.speaker == speaker] == said
    for cue in cues:
        assert 0 <= cue.start < cue.end <= cue.start + 7000
        assert len(cue.lines) <= cue.style.line_count
        for line, text in zip(cue.lines, cue.texts, strict=True):
            assert len(text) <= cue.style.line_width or len(line) == 1
            assert len({piece.speaker for piece in line}) == 1
        edges = [cue.start, *(edge for span in cue.word_spans() for edge in span), cue.end]
        assert edges == sorted(edges) and all(start < end for start, end in cue.word_spans())
    assert all(after.start - before.end >= before.style.gap - 1 for before, after in pairwise(cues))


@seeded
@given(transcripts(), st.sampled_from([None, "23.976", "25", "29.97"]))
def test_netflix_gaps_are_two_frames_or_half_a_second_and_cues_stay_with_their_speech(result, fps):
    cues = cues_of(result, style="netflix", fps=fps)
    for before, after in pairwise(cues):
        gap = after.start - before.end
        assert abs(gap - before.style.gap) <= 1 or gap >= 500
    assert all(-550 <= cue.start - cue.pieces[0].start <= 300 for cue in cues)


def test_prose_breaks_at_sentences_and_clauses_and_never_after_an_article():
    cues = cues_of(transcript(segment(PROSE)), style="netflix")
    assert all(834 <= cue.end - cue.start <= 7000 for cue in cues)
    assert not any(line.split()[-1].lower() in ("the", "a", "dr.", "of") for line in lines_of(cues))
    assert all(len(line.split()) > 1 for line in lines_of(cues))
    assert sum(cue.texts[-1][-1] in ".," for cue in cues) >= len(cues) - 1


def test_two_lines_are_balanced():
    (cue,) = cues_of(transcript(segment("Seven green bottles stood quietly beside seven brown jugs")))
    assert cue.texts == ["Seven green bottles stood", "quietly beside seven brown jugs"]


def test_pauses_alone_shape_text_without_punctuation():
    text = " ".join(["lorem ipsum dolor"] * 9)
    cues = cues_of(transcript(segment(text, pauses={7: 0.6, 18: 0.6}), language="la"))
    assert [len(cue.pieces) for cue in cues] == [7, 11, 9]


def test_a_cue_starts_with_its_sound_and_a_short_one_is_held():
    first, second = cues_of(
        transcript(segment("Yes.", 1), segment("That is what I said.", 9)), style="netflix"
    )
    assert (first.start, first.end) == (1000, 1834)
    assert (second.start, second.end) == (9000, 10_600 + 500)


def test_a_last_short_cue_comes_early_rather_than_outlast_the_media():
    (cue,) = cues_of(transcript(segment("Bye.", 4.6), duration=5))
    assert (cue.start, cue.end) == (4166, 5000)


def test_a_gap_is_closed_rather_than_opened_when_the_cue_needs_the_time():
    def gap(pace):
        said = segment("Everyone brought something delicious along.", 0, pace)
        following = segment(PROSE[:85], said["end"] + 0.7)
        first, second, *_ = cues_of(transcript(said, following), style="netflix")
        assert first.end - first.start >= first.reading_time
        return second.start - first.end

    assert (gap(0.5), gap(0.35)) == (500, 84)


def test_a_clause_just_too_fast_to_read_shares_a_cue_with_slower_words():
    fast = segment("During my State of the Union,", 0, 0.235)
    slow = segment("I called on Congress to close dangerous loopholes in federal law.", fast["end"], 0.45)
    cues = cues_of(transcript(fast, slow), style="netflix")
    assert all(cue.end - cue.start >= cue.reading_time for cue in cues)


def test_bbc_gaps_are_none_or_a_second():
    sentences = [segment("This is one more sentence for you.", start) for start in (0, 2.9, 6.4, 12)]
    gaps = [
        after.start - before.end for before, after in pairwise(cues_of(transcript(*sentences), style="bbc"))
    ]
    assert gaps[:2] == [0, 1000] and gaps[2] > 1000


def test_speakers_get_their_own_cues_and_share_one_only_to_be_readable():
    long_turns = transcript(
        segment("Are you coming with us", 0, speaker="A"), segment("I think I will", 1.6, speaker="B")
    )
    assert [cue.texts for cue in cues_of(long_turns)] == [["Are you coming with us"], ["I think I will"]]
    quick = transcript(segment("Ready?", 0, speaker="A"), segment("Yes, I am.", 0.35, speaker="B"))
    assert [cue.texts for cue in cues_of(quick, style="netflix")] == [["-Ready?", "-Yes, I am."]]


def test_an_interjection_is_shown_near_its_time_not_after_the_whole_speech():
    cues = cues_of(transcript(segment(PROSE, speaker="A"), segment("Really, was it?", 4, speaker="B")))
    (interjection,) = [cue for cue in cues if any(piece.speaker == "B" for piece in cue.pieces)]
    assert abs(interjection.start - 4000) < 2000


def test_channels_that_talk_at_once_are_shown_a_phrase_at_a_time():
    said = "Thank you for the coffee.", "Please open the window."
    channels = [transcript(segment(text, start)) for text, start in zip(said, (0, 0.1), strict=True)]
    cues = cues_of(join_channels(channels, lambda text: []))
    assert tuple(line.removeprefix("- ") for line in lines_of(cues)) == said
    assert all(cue.end - cue.start >= 834 for cue in cues)


@pytest.mark.parametrize(
    ("language", "text", "most"), [("ja", JAPANESE, 13), ("zh", CHINESE, 16), ("th", THAI, 35)]
)
@pytest.mark.parametrize("timed", [True, False])
def test_scripts_without_spaces_break_at_phrases(language, text, most, timed):
    import budoux

    spoken = segment("|".join(text), pace=0.15)
    result = transcript(spoken if timed else {**spoken, "words": None}, language=language)
    cues = cues_of(result, style="bbc")
    lines = lines_of(cues)
    assert "".join(lines) == text and len(lines) > 2
    assert all(cues[0].style.width(line) <= most for line in lines)
    assert not any(line[0] in "、。，）」っャー" or line[-1] in "「（" for line in lines)
    name = {"ja": "japanese", "zh": "simplified_chinese", "th": "thai"}[language]
    phrases = getattr(budoux, f"load_default_{name}_parser")().parse(text)
    starts = {"".join(phrases[:count]) for count in range(len(phrases) + 1)}
    for count in range(1, len(lines)):
        assert "".join(lines[:count]) in starts or lines[count - 1][-1] in "、，」）"


def test_each_language_in_a_file_has_its_own_limits():
    japanese = {**segment("|".join(JAPANESE), 30, 0.15), "language": "ja"}
    cues = cues_of(transcript(segment(PROSE), japanese), style="netflix")
    assert (cues[0].style.line_width, cues[-1].style.line_width) == (42, 13)


def test_a_translation_is_laid_out_as_english():
    result = transcript(segment(PROSE), language="ja", provenance={"task": "translate"})
    assert cues_of(result, style="netflix")[0].style.line_width == 42


@pytest.mark.parametrize(
    ("style", "language", "text", "width"),
    [
        ("default", "en", "cafe\u0301 👩‍👩‍👧", 7),
        ("default", "zh", "你好 ok", 7),
        ("netflix", "zh", "你好 ok", 5),
        ("netflix", "ja", "東京ｱB", 3),
        ("netflix", "ko", "안녕 a.", 3.5),
        ("netflix", "th", "ที่นี่", 2),
    ],
)
def test_width_is_counted_in_graphemes_by_the_rule_of_the_language(style, language, text, width):
    assert house_style(WriterOptions(style=style), language).width(text) == width


@pytest.mark.parametrize(
    ("fps", "rate"), [("23.976", Fraction(24000, 1001)), ("29.97", Fraction(30000, 1001)), ("25", 25)]
)
def test_cues_snap_to_exact_frames_even_after_three_hours(fps, rate):
    cues = cues_of(transcript(segment(PROSE, 10_800.123)), style="netflix", fps=fps)
    frames = [Fraction(ms, 1000) * rate for cue in cues for ms in (cue.start, cue.end)]
    assert all(abs(frame - round(frame)) / rate <= Fraction(1, 2000) for frame in frames)
    assert round(frames[2]) - round(frames[1]) == 2


@pytest.mark.parametrize("fps", ["0", "-25", "fast", "1/0", "nan", ""])
def test_a_rate_that_is_none_is_refused(fps):
    with pytest.raises(UsageError, match="fps"):
        WriterOptions(fps=fps)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_max_words_per_line_cuts_as_openai_whisper_does(count):
    from whisper.utils import WriteSRT

    result = transcript(
        segment("one two three four five six seven", pace=0.05), segment("eight nine. Ten", 0.5)
    )
    writer = WriteSRT("")
    ours = [
        (
            writer.format_timestamp(cue.start / 1000),
            writer.format_timestamp(cue.end / 1000),
            " ".join(cue.texts),
        )
        for cue in cues_of(result, max_words_per_line=count)
    ]
    assert ours == list(writer.iterate_result(result, max_words_per_line=count))


def test_without_word_times_cues_follow_the_segments_and_long_ones_split_in_proportion():
    result = transcript(
        {"start": 0, "end": 0.5, "text": " Oh."},
        {"start": 0.5, "end": 4, "text": " It is late. We should be going home before it rains."},
        {"start": 5, "end": 35, "text": " Thank you."},
        {"start": 40, "end": 60, "text": " " + PROSE},
    )
    cues = cues_of(result)
    assert [(cue.start, cue.end) for cue in cues[:3]] == [(0, 500), (500, 4000), (5000, 35_000)]
    assert (cues[3].start, cues[-1].end) == (40_000, 60_000)
    assert " ".join(lines_of(cues[3:])) == PROSE
    for cue in cues[3:]:
        assert cue.end - cue.start == pytest.approx(20_000 * len(" ".join(cue.texts)) / len(PROSE), abs=80)


def test_work_grows_in_proportion_to_the_text(monkeypatch):
    calls, cost = [], CueSearch._reading_cost
    monkeypatch.setattr(CueSearch, "_reading_cost", lambda *arguments: calls.append(1) or cost(*arguments))
    work = []
    for repeats in (8, 32):
        calls.clear()
        cues_of(transcript(segment(" ".join([PROSE] * repeats), pace=0.02)), max_line_width=10_000)
        work.append(len(calls))
    assert work[1] < 5 * work[0]


@pytest.mark.parametrize("most", [2, 3, 4])
def test_a_limit_on_words_keeps_phrases_together(most):
    text = "Several lawmakers joined me at the White House to address a threat to our country."
    cues = [
        " ".join(cue.texts).split() for cue in cues_of(transcript(segment(text)), max_words_per_line=most)
    ]
    assert sum(cues, []) == text.split() and max(map(len, cues)) <= most
    assert not any(cue[-1] in ("the", "a", "our") for cue in cues)
    assert most == 2 or not any(cue[-1] == "White" for cue in cues)


@pytest.mark.parametrize("width", range(24, 43, 6))
def test_a_noun_phrase_stays_on_one_line(width):
    text = "I was thinking, you know, that sometimes when there's a network fault like that, you worry"
    lines = lines_of(cues_of(transcript(segment(text)), max_line_width=width))
    assert any("a network fault" in line for line in lines)


def test_netflix_japanese_has_spaces_for_commas_and_full_stops():
    result = transcript(segment("はい、|そう。|「また、|明日。」", pace=1), language="ja")
    assert lines_of(cues_of(result, style="netflix", max_line_width=30)) == ["はい そう\u3000「また 明日」"]
    assert "".join(lines_of(cues_of(result))) == result["text"]


@pytest.mark.parametrize(
    ("language", "speed", "lines"),
    [
        ("de", 17, ["-A?", "-B."]),
        ("ar", 20, ["- A?", "- B."]),
        ("hi", 22, ["-A?", "-B."]),
        ("nl", 17, ["A?", "-B."]),
    ],
)
def test_netflix_speeds_and_dashes_follow_the_language(language, speed, lines):
    turns = segment("A?", 0, speaker="A"), segment("B.", 0.35, speaker="B")
    (cue,) = cues_of(
        transcript(*turns, language=language, provenance={"task": "transcribe"}), style="netflix"
    )
    assert (cue.style.characters_a_second, cue.texts) == (speed, lines)
