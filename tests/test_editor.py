"""Whole tasks in the editor, from the keyboard, in Chromium and Firefox."""

from contextlib import ExitStack

import numpy as np
import pytest
from editing import edit_command, save, saved_words, serving
from speech import RATE, say, silence, write_wav
from transcripts import PROSE, segment, transcript, written

from wordclock.formats.reading import read_transcript

CALM = "saved.length && !hasUnsent && !waiting.length && !unanswered.size"


def interview():
    result = transcript(
        segment("Good morning, Mr Dugod. How are you?", 1, speaker="SPEAKER_00"),
        segment("Um, very well. We'll see, um, how Dugod's plan goes.", 4, speaker="SPEAKER_01"),
        segment("Thank you.", 8, speaker="SPEAKER_02"),
        warnings=[{"kind": "hole", "start": 9, "end": 9.3, "message": "there is speech, but no words"}],
    )
    for place in 1, 3:
        result["segments"][0]["words"][place]["score"] = 0.2
    return result


@pytest.fixture
def path(tmp_path):
    return tmp_path / "talk.json"


@pytest.fixture
def opened(page, path):
    with ExitStack() as stack:

        def open_editor(result=None, samples=None):
            result = result or interview()
            sound = silence(min(result["duration"], 60)) if samples is None else samples
            recording = write_wav(path.with_suffix(".wav"), sound)
            page.open(stack.enter_context(serving(save(path, result), recording)))
            page.until(CALM)
            return page

        yield open_editor


def document(page, path):
    """The paragraphs of the file, once everything is saved."""
    page.until(CALM)
    return (
        written("md", read_transcript(path)).replace("**", "").replace("SPEAKER_0", "").strip().split("\n\n")
    )


def find(page, text):
    """Selects a phrase, as a user of the keyboard would."""
    page.press("Ctrl+f")
    page.type(text)
    page.press("Enter", "Escape")


def test_an_interview_is_corrected_named_and_published(opened, path):
    page = opened()
    original = path.read_bytes()
    page.press("Ctrl+d", "Ctrl+Enter")  # "morning" is right
    page.type("Duguid")
    page.press("Ctrl+j")
    page.type("Ann")
    page.press("Ctrl+Enter")
    page.shows("#next-doubt", "0 doubtful words")
    find(page, "How are")
    page.press("Left", "Enter", "Down", "Ctrl+j")
    page.type("Bob")
    page.press("Ctrl+Enter", "Ctrl+End", "Ctrl+j", "1")
    page.until(CALM)
    page.press("Ctrl+g")
    page.type(" Bye now.")
    page.press("Ctrl+e", "m", "Enter")
    page.until("$('#toast').textContent.endsWith('talk.md')")
    assert path.with_suffix(".md").read_text().split("\n\n") == [
        "**Ann:** Good morning, Mr Duguid.",
        "How are you?",
        "**Bob:** Um, very well. We'll see, um, how Dugod's plan goes.",
        "**Ann:** Thank you. Bye now.\n",
    ]
    page.press(*["Ctrl+z"] * 12)
    page.until(f"{CALM} && $('#undo').disabled")
    assert path.read_bytes() == original == path.with_name("talk.original.json").read_bytes()
    page.press("Ctrl+Shift+z", "Ctrl+y")
    assert document(page, path)[0] == "0: Good morning, Mr Duguid. How are you?"


def test_it_types_as_a_text_editor_does(opened, path):
    page = opened()
    page.press("Ctrl+Home", "End")
    page.type(" Fine ")
    page.until(CALM)  # the space at the end is not saved, but stays to be typed after
    page.type("<b>& 1.")
    page.press("Right", "Delete", "Delete", "Delete", "Delete", "Delete")
    page.type("V")
    page.press("End", "Ctrl+Backspace", "Backspace", "Enter")
    page.until(CALM)
    page.type("New line")
    page.press("Down", "Home", "Backspace")
    document(page, path)
    assert page.texts("main p") == [
        "Good morning, Mr Dugod. How are you? Fine <b>& 1.",
        "Very well. We'll see, um, how Dugod's plan",
        "New line Thank you.",
    ]
    find(page, "Fine")
    page.press("Left", "Shift+Down", "Shift+Home", "Shift+Right", "Ctrl+x", "Ctrl+z")
    assert document(page, path)[1:] == [
        "1: Very well. We'll see, um, how Dugod's plan",
        "New line Thank you.",
    ]
    page.press("Ctrl+a", "Ctrl+c", "Backspace")
    assert document(page, path) == [""]
    page.press("Ctrl+v")
    assert len(document(page, path)) == 3 and page.texts("main p")[2] == "New line Thank you."


def test_replacing_takes_whole_words_and_is_one_step(opened, path):
    page = opened()

    def replace(old, new, *keys):
        page.press("Ctrl+h")
        page.type(old)
        page.press("Tab", "Backspace")
        page.type(new)
        page.press(*keys)
        page.until(CALM)
        page.press("Escape")

    replace("um", "", "Ctrl+Enter")
    replace("well", "good", "Ctrl+Enter")
    replace("Dugod", "Du Guid", "Ctrl+Enter")
    assert document(page, path)[:2] == [
        "0: Good morning, Mr Du Guid. How are you?",
        "1: Very good. We'll see, how Du Guid's plan goes.",
    ]
    page.press("Ctrl+z", "Ctrl+Home")
    replace("how", "why", "Enter", "Enter")
    assert document(page, path)[:2] == [
        "0: Good morning, Mr Dugod. Why are you?",
        "1: Very good. We'll see, how Dugod's plan goes.",
    ]


def test_a_selection_is_struck_out_or_given_to_another_speaker(opened, path):
    page = opened()
    find(page, "are you um")
    page.press("Ctrl+k")
    page.shows("main .struck", "are", "you?", "Um,")
    assert [word["word"] for word in saved_words(path) if word.get("struck")] == [" are", " you?", " Um,"]
    find(page, "we'll see")
    page.press("Ctrl+j", "3")
    assert document(page, path)[1:4] == [
        "1: Um, very well.",
        "2: We'll see,",
        "1: um, how Dugod's plan goes.",
    ]
    page.click("main article:last-child b")
    page.type("SPEAKER_01")
    page.shows("#rename span", "Merge SPEAKER_02 into SPEAKER_01")
    page.click("#rename")
    assert document(page, path)[1:] == [
        "1: Um, very well.",
        "We'll see, um, how Dugod's plan goes.",
        "Thank you.",
    ]


def test_a_typed_word_is_timed_by_its_sound_and_its_edges_can_be_moved(opened, path):
    parts = [
        silence(0.5),
        say("Hello"),
        silence(0.9),
        say("wonderful"),
        silence(0.4),
        say("world"),
        silence(2),
    ]
    edges = np.cumsum([len(part) for part in parts]) / RATE
    said = segment("Hello world", 0.5, edges[1] - 0.5, pauses={1: edges[4] - edges[1]})
    page = opened(transcript(said), np.concatenate(parts))
    page.press("Ctrl+Home", *["Right"] * 5)
    page.type(" wonderful")
    page.until(CALM)
    word = saved_words(path)[1]
    assert (word["start"], word["end"]) == pytest.approx(edges[2:4], abs=0.1)
    page.press("Ctrl+b", "Left", "Left", "Down", "Shift+Right")
    page.until(CALM)
    moved = saved_words(path)[1]
    assert (moved["start"], moved["end"]) == pytest.approx((word["start"] - 0.02, word["end"] + 0.05))
    handle = page.find("#wave-words .held [data-side=start]")
    page.actions().drag_and_drop_by_offset(handle, -52, 0).perform()
    page.until(CALM)
    assert saved_words(path)[1]["start"] == pytest.approx(
        moved["start"] - 52 / page("secondWidth"), abs=0.005
    )
    assert page("canvas.getContext('2d').getImageData(0, 9, canvas.width, 1).data.some(Boolean)")
    page.press("Escape")
    page.type("very ")
    assert document(page, path) == ["Hello very wonderful world"]


def test_tab_plays_from_the_caret_and_brings_the_caret_along(opened, path):
    page = opened(transcript(segment(PROSE, 1, 0.6)))
    page.press("Ctrl+Home", *["Right"] * 13)
    page.shows(".current", "was")
    page.press("Tab")
    page.until("player.currentTime > 2.9")
    page.press("Tab")
    [heard] = page.texts(".current")
    page.type("X")
    assert heard != "was" and f" X{heard}" in document(page, path)[0]


def test_the_cues_show_their_findings_and_follow_the_text(opened):
    page = opened(
        transcript(
            segment("All is calm.", 1, 0.5), segment("Far too many words to read now.", 9, 0.05), duration=10
        )
    )
    page.press("Ctrl+u")
    page.shows("#cue-list .lines", "All is calm.", "Far too many words to read now.")
    page.click("#faults-only")
    page.shows("#cue-list .lines", "Far too many words to read now.")
    page.press("Tab", "Down", "Enter", "Shift+End")
    page.type("Go.")
    page.until("!listedCues.some((cue) => cue.lines[0].startsWith('Far'))")
    assert page.texts("main p") == ["All is calm.", "Go."]


def test_right_to_left_text_is_typed_over(opened, path):
    page = opened(transcript(segment("ذهب الولد إلى المدرسة.", 1), language="ar"))
    find(page, "الولد")
    page.type("الطالب")
    assert document(page, path) == ["ذهب الطالب إلى المدرسة."]
    assert page("getComputedStyle($('main p')).direction") == "rtl"


def test_an_input_method_composes_undisturbed(opened, path, driver):
    if driver.name != "chrome":
        pytest.skip("only Chromium lets a test stand in for an input method")
    page = opened(transcript(segment("今天|天气|很好。", 1), language="zh"))
    find(page, "天气")
    for text in "t", "tian", "tianse":
        driver.execute_cdp_cmd(
            "Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1}
        )
    driver.execute_cdp_cmd("Input.insertText", {"text": "天色"})
    assert document(page, path) == ["今天天色很好。"]


def test_changes_from_elsewhere_are_shown_and_typing_beside_them_is_kept(opened, path):
    page = opened()
    first, address = page.driver.current_window_handle, page.driver.current_url
    page.driver.switch_to.new_window("tab")
    page.open(address)
    page.until(f"{CALM} && $('#notice-tabs')")
    find(page, "morning")
    page.type("day")
    page.until(CALM)
    page.driver.close()
    page.driver.switch_to.window(first)
    page.until("main.textContent.includes('Good day') && $('#toast').textContent.includes('another tab')")

    def type_during_a_change(old, new, text):
        page.until("!isBusy && (isBusy = true)")  # as if the next look were still a second away
        path.write_text(path.read_text().replace(old, new))
        page.press("Ctrl+End")
        page.type(text)
        page("isBusy = false, void work()")
        return document(page, path)

    assert type_during_a_change("Good", "Fine", " Bye.")[::2] == [
        "0: Fine day, Mr Dugod. How are you?",
        "2: Thank you. Bye.",
    ]
    assert type_during_a_change("Thank", "Bless", " Mine.")[2] == "2: Bless you. Bye."
    assert "Thank you. Bye. Mine." in page.texts("#notice-lost")[0]


def test_a_killed_server_loses_nothing(page, path):
    save(path, interview())
    with edit_command(path) as (process, address):
        page.open(address)
        page.until(CALM)
        page.press("Ctrl+End")
        page.type(" One.")
        page.until(CALM)
        process.kill()
    assert document(page, path)[-1] == "2: Thank you. One."
    page.type(" Two.")
    page.shows("#saved", "Not saved")
    with edit_command(path) as (_, again):
        assert again == address and document(page, path)[-1] == "2: Thank you. One. Two."
        page.shows("#saved", "Saved")


def test_three_hours_are_edited_at_their_end(opened, path):
    page = opened(transcript(*(segment(PROSE[:85], 5.4 * at) for at in range(2000))))
    page("void (window.first = $('main span'))")
    page.press("Ctrl+End")
    page.type(" Finis.")
    assert document(page, path)[-1].endswith("out. Finis.")
    assert page("first.isConnected && !settling && isVisible(words.at(-1).element)")
    page("main.scrollTop = 0")
    page.until("!main.lastChild.previousSibling.firstChild.checkVisibility({contentVisibilityAuto: true})")
    page.press(*["Up"] * 12)
    assert 1 < page("main.children.length - selected().start.at") < 14
