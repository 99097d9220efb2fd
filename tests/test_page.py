"""The saved page and WebVTT files, in Chromium and Firefox."""

import base64
import json
from io import BytesIO
from itertools import pairwise

import pytest
from hypothesis import given, settings
from pypdf import PdfReader
from speech import silence, write_wav
from transcripts import HOSTILE, PROSE, seeded, segment, transcript, transcripts, words_of, written

from wordclock.formats import get_writer
from wordclock.media.source import Source

PARSE_VTT = """
const video = document.createElement("video"), track = video.appendChild(document.createElement("track"));
track.src = URL.createObjectURL(new Blob([arguments[0]], {type: "text/vtt"}));
track.track.mode = "hidden";
await new Promise((done, failed) => { track.onload = done; track.onerror = failed; });
return [...track.track.cues].map((cue) => {
  const content = cue.getCueAsHTML();
  const underlined = [...content.querySelectorAll("u")].map((u) => u.textContent);
  return [cue.startTime, cue.endTime, content.textContent, underlined];
});
"""
PARSE_PAGE = """
const main = new DOMParser().parseFromString(arguments[0], "text/html").querySelector("main");
const texts = (selector) => [...main.querySelectorAll(selector)].map((each) => each.textContent);
return [texts("p span"), texts("time b"), texts(":not(article, time, b, p, span)")];
"""
CURRENT_IS_SEEN = "!settling && isVisible($('.current'))"


@pytest.fixture
def opened(page, tmp_path):
    """Opens a transcript's page as a double click does."""

    def open_page(result, seconds=30, **size):
        media = tmp_path / "a talk #1 é.wav"
        if seconds:
            write_wav(media, silence(seconds))
        get_writer("html", tmp_path / "out")(result, media)
        page.open((tmp_path / "out" / f"{media.stem}.html").as_uri(), **size)
        if seconds:
            page.until("player.readyState > 0")
        return page

    return open_page


def talk():
    said = segment(PROSE, 1)
    for place in 6, 20:
        said["words"][place]["probability"] = 0.2
    hole = {"kind": "hole", "start": 26, "end": 26.3, "message": "speech <b>lost</b>"}
    return transcript(
        said, segment("Café closed.", 28.5), warnings=[hole], untranscribed=[{"start": 0.3, "end": 0.8}]
    )


def long_talk(sentences=200):
    return transcript(
        *(segment(PROSE[:85], 5.4 * at) for at in range(sentences)), segment("Finis.", 5.4 * sentences)
    )


def test_it_plays_and_follows_the_words(opened):
    page = opened(talk())
    page.click(page.word("harbour"))
    page.shows(".current", "harbour")
    page.press("Space")
    page.until("player.currentTime > 1.8")
    page.press("Space")
    page.until("player.paused && Math.abs(current[0]?.start + 0.16 - player.currentTime) <= 0.162")
    assert (
        page.texts(".current") != ["harbour"] and page("performance.getEntriesByType('resource').length") < 3
    )


def test_the_keyboard_reaches_everything(opened):
    page = opened(talk())
    page.press("Right")
    assert page("$('.current').matches('.untranscribed')")
    for key, word in [
        ("Right", "The"),
        ("d", "Lindqvist"),
        ("Left", "Dr."),
        ("Down", "Lindqvist"),
        ("Down", "She"),
    ]:
        page.press(key)
        page.shows(".current", word)
    page.press("Enter")
    page.until("player.paused && player.played.length")
    page.shows(".current", "She")


def test_the_keys_work_after_a_click_on_any_control(opened):
    page = opened(talk())
    for control in "#play", "#play", "#seek", "#speed":
        page.click(control)
        page.press("/")
        assert page("document.activeElement === search")
        page.press("Escape")
    page.click("#seek")
    page.press("d")
    page.shows(".current", "Lindqvist")
    page.click("#seek")
    page.press("Right")
    assert page(
        "player.currentTime === current[0].start || Math.abs(player.currentTime - current[0].start) < 0.002"
    )
    page.click("#next-doubt")
    page.press("Space")
    page.until("!player.paused")
    assert page("player.currentTime") < 6


def test_a_warning_is_marked_and_heard(opened):
    page = opened(talk())
    page.click(page.word("harbour"))
    page.press("w", "Enter")
    page.until("player.paused && player.played.length")
    page.shows(".aimed", "speech <b>lost</b>")
    assert page("player.played.start(player.played.length - 1)") == pytest.approx(26, abs=0.05)


@pytest.mark.parametrize(("word", "start"), [("Café", 1), ("closed.", 1.5)], ids=["inside", "at the end"])
def test_a_word_is_heard_alone_on_a_page_that_gets_no_frames(opened, word, start):
    page = opened(transcript(segment("Café closed.", 1, 0.5), duration=2), seconds=2)
    page.click(page.word(word))
    page("void (window.requestAnimationFrame = () => 0)")
    page.press("Enter")
    page.until("player.played.length && player.paused && stopAt === null")
    assert page("player.currentTime") == start and page.texts(".current") == [word]


def test_the_text_comes_back_after_a_seek_even_into_a_pause(opened):
    page = opened(long_talk(), seconds=0)
    page("jump(words.at(-1)), jump(words[1500]), jump(words[1501])")
    page.until(CURRENT_IS_SEEN)
    page("main.scrollTop = 0, seekBar.value = 815.2, void seekBar.dispatchEvent(new Event('input'))")
    page.until("!settling && !current.length && isVisible(wordHere().element)")
    page("main.scrollTop = 0, show(816), show(817)")
    assert page("main.scrollTop") == 0


def test_search_finds_what_was_meant_from_the_present_place(opened):
    page = opened(
        transcript(
            segment("No way, said MS-13 at the Café.", 1, speaker="Ann"),
            segment("The wordclock is", 4, speaker="Ann"),
            segment("Yes.", 4.96, speaker="Bob"),
            segment("here. It is MS-13. We did it.", 5.28, speaker="Ann"),
            segment("Really.", 8, speaker="Bob"),
            segment("Together.", 9, speaker="Ann"),
            segment("ذَهَبَ الطَّالِبُ إِلَى", 11, speaker="Cy"),
        )
    )
    assert page.texts("main p")[:2] == [
        "No way, said MS-13 at the Café. The wordclock is here. It is MS-13. We did it.",
        "Yes.",
    ]
    for query, found in {
        "SAID ms 13": "said MS-13",
        "cafe the word clock": "Café. The wordclock",
        "it yes": "it. Yes.",
        "did it together": "did it. Together.",
        "الطالب الى": "الطَّالِبُ إِلَى",
        "now": "",
    }.items():
        page.press("/")
        page.type(query)
        page.shows(".match", *found.split())
        page.press("Escape")
    page.click(page.word("wordclock"))
    page.press("/")
    page.type("ms13")
    page.press("Enter")
    page.shows("#found", "2 of 2")
    for button, found in [("#next-match", "1 of 2"), ("#previous-match", "2 of 2")]:
        page.click(button)
        page.shows("#found", found)
    assert page("player.currentTime") == pytest.approx(6.24, abs=0.002)


def test_a_missing_recording_is_named_and_the_chosen_one_checked(opened, tmp_path):
    right = write_wav(tmp_path / "moved.wav", silence(31))
    page = opened({**talk(), "provenance": {"audio_sha256": Source(right).sha256()}}, seconds=0)
    page.until("!chooser.hidden && chooser.textContent.includes('a talk #1 é.wav was not found')")
    for path, outcome in [
        (
            write_wav(tmp_path / "short.wav", silence(3)),
            "chooser.textContent.includes('short.wav lasts 00:03')",
        ),
        (
            write_wav(tmp_path / "other.wav", silence(31) + 0.01),
            "$('#notices').textContent.includes('not the very')",
        ),
        (right, "chooser.hidden && !$('#notices').textContent && player.duration === 31"),
    ]:
        page("chooser.hidden = false")
        page.find("#chooser input").send_keys(str(path))
        page.until(outcome)


def test_all_of_it_is_printed(opened):
    pages = PdfReader(BytesIO(base64.b64decode(opened(long_talk(), seconds=0).driver.print_page()))).pages
    assert "".join(each.extract_text() for each in pages).count("Lindqvist") == 200 and len(pages) > 3


@pytest.mark.parametrize("size", [(844, 390), (500, 844)], ids=["landscape", "portrait"])
def test_the_text_has_most_of_a_phones_screen(opened, size):
    page = opened(talk(), width=size[0], height=size[1])
    assert page("main.clientHeight / innerHeight") > 0.7
    assert page("document.documentElement.scrollWidth <= innerWidth")


def test_three_hours_are_laid_out_only_where_they_are_seen(opened):
    page = opened(long_talk(2000), seconds=0)
    page.press("/")
    page.type("finis")
    page.press("Enter")
    page.until(CURRENT_IS_SEEN)
    drawn = "words.filter((word) => word.element.checkVisibility({contentVisibilityAuto: true})).length"
    page.until(f"{drawn} < words.length / 20")


@settings(seeded, max_examples=15)
@given(result=transcripts(vocabulary=[*HOSTILE, "<img/src=x/onerror=alert(1)>"], speakers=("<i>A", '"B"')))
def test_any_text_stays_text_in_the_page(driver, result):
    words, names, others = driver.execute_script(PARSE_PAGE, written("html", result))
    assert sorted(words) == sorted(words_of(result)) and not others
    assert set(names) == {each["speaker"] for each in result["segments"]}


def test_names_stay_text(page, tmp_path):
    name = "<img src=x onerror=alert(1)> \"{0}\" 'a'"
    get_writer("html", tmp_path)(talk(), tmp_path / f"{name}.wav")
    page.open((tmp_path / f"{name}.html").as_uri())
    page.until(f"chooser.textContent.includes({json.dumps(name)}) && !document.images.length")
    page.shows("h1", name)


@settings(seeded, max_examples=15)
@given(result=transcripts(vocabulary=HOSTILE, speakers=("A-->--",)))
def test_browsers_read_any_text_from_webvtt(driver, result):
    for options in ({}, {"inline_timestamps": True}, {"highlight_words": True}):
        cues = driver.execute_script(
            f"return (async () => {{{PARSE_VTT}}})()", written("vtt", result, **options)
        )
        shown = [cue[3][0] for cue in cues if cue[3]] or " ".join(cue[2] for cue in cues).split()
        assert shown == words_of(result)
        assert all(cue[0] < cue[1] for cue in cues) and all(a[1] <= b[0] for a, b in pairwise(cues))
