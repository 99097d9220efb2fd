"""The html page and WebVTT files, in Chromium."""

import shutil
from itertools import pairwise

import pytest
from hypothesis import given, settings
from playwright.sync_api import expect, sync_playwright
from speech import silence, write_wav
from transcripts import HOSTILE, PROSE, seeded, segment, transcript, transcripts, words_of, written

from wordclock.formats import get_writer

PATIENCE = 120_000  # ms: every wait is for a state, and this only ends one that never comes
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PARSE_VTT = """async (text) => {
  const video = document.createElement("video"), track = video.appendChild(document.createElement("track"));
  track.src = URL.createObjectURL(new Blob([text], {type: "text/vtt"}));
  track.track.mode = "hidden";
  await new Promise((done, failed) => { track.onload = done; track.onerror = failed; });
  return [...track.track.cues].map((cue) => {
    const content = cue.getCueAsHTML();
    const underlined = [...content.querySelectorAll("u")].map((u) => u.textContent);
    return [cue.startTime, cue.endTime, content.textContent, underlined];
  });
}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def new_page(browser):
    page = browser.new_page()
    page.set_default_timeout(PATIENCE)
    return page


@pytest.fixture(scope="module")
def blank(browser):
    return new_page(browser)


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Opens a transcript's page as a double click does. Nothing may fail, and only local files may load."""
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path / "cache"))
    page, faults, requests = new_page(browser), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(result, seconds=30):
        media = tmp_path / "a talk #1 é.wav"
        if seconds:
            write_wav(media, silence(seconds))
        get_writer("html", tmp_path / "out")(result, media)
        page.goto((tmp_path / "out" / f"{media.stem}.html").as_uri())
        if seconds:
            until(page, "player.readyState > 0")
        return page

    yield open_page
    page.close()
    assert not faults and all(url.startswith(("file:", "blob:", "data:")) for url in requests)


def until(page, condition):
    """The page forbids `eval`, which Playwright's own wait needs."""
    wait = f"if (n > {PATIENCE // 20}) throw 'timed out'; await new Promise((go) => setTimeout(go, 20));"
    page.evaluate(f"async () => {{ for (let n = 0; !({condition}); n++) {{ {wait} }} }}")


def talk():
    said = segment(PROSE, 1)
    said["words"][6]["probability"] = 0.2
    hole = {"kind": "hole", "start": 26, "end": 28, "message": "speech <b>lost</b>"}
    return transcript(
        said, segment("Café closed.", 28.5), warnings=[hole], untranscribed=[{"start": 0.3, "end": 0.8}]
    )


def test_it_plays_and_follows_the_words(opened):
    page = opened(talk())
    page.get_by_text("harbour").click()
    assert page.evaluate("player.currentTime") == pytest.approx(1.32)
    expect(page.locator(".current")).to_have_text("harbour")
    page.keyboard.press("Space")
    until(page, "player.currentTime > 2.4")
    page.keyboard.press("Space")
    until(page, "Math.abs(current[0]?.start + 0.16 - player.currentTime) <= 0.162")
    assert page.evaluate("player.paused") and page.locator(".current").inner_text() != "harbour"


def test_the_keyboard_reaches_everything(opened):
    page = opened(talk())
    current = page.locator(".current")
    expect(page.locator(".warning p")).to_have_text("speech <b>lost</b>")
    page.keyboard.press("ArrowRight")
    expect(current).to_have_class("untranscribed current")
    for key, word in [("ArrowRight", "The"), ("d", "Lindqvist"), ("ArrowLeft", "Dr."), ("ArrowDown", "Café")]:
        page.keyboard.press(key)
        expect(current).to_have_text(word)
    page.keyboard.press("Enter")
    until(page, "player.paused && player.played.length")
    expect(current).to_have_text("Café")
    page.keyboard.press("w")
    assert page.evaluate("player.currentTime") == 26


@pytest.mark.parametrize(("word", "start"), [("Café", 1), ("closed.", 1.5)], ids=["inside", "at the end"])
def test_a_word_is_heard_alone_on_a_page_that_gets_no_frames(opened, word, start):
    page = opened(transcript(segment("Café closed.", 1, 0.5)), seconds=2)
    page.get_by_text(word).click()
    page.evaluate("() => { window.requestAnimationFrame = () => 0; }")
    page.keyboard.press("Enter")
    until(page, "player.paused && !alone")
    assert page.evaluate("[player.currentTime, heard.element.textContent]") == [start, word]


def test_the_view_ends_on_the_later_of_two_quick_jumps(opened):
    page = opened(transcript(*(segment(PROSE[:85], 5.4 * at) for at in range(200))), seconds=0)
    page.evaluate("jump(words.at(-1)); jump(words[1500]); jump(words[1501])")
    until(page, "!settling")
    assert page.evaluate("isVisible(words[1501].element)")


def test_search_finds_phrases_without_case_accents_or_punctuation(opened):
    page = opened(talk())
    page.keyboard.press("/")
    page.keyboard.type("ARRIVED and")
    expect(page.locator(".match")).to_have_text(["arrived,", "and"])
    page.fill("#search", "cafe")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text("1 of 1")
    assert page.evaluate("player.currentTime") == 28.5


def test_a_missing_recording_can_be_chosen(opened, tmp_path):
    page = opened(talk(), seconds=0)
    expect(page.locator("#chooser")).to_be_visible()
    page.set_input_files("#chooser input", write_wav(tmp_path / "moved.wav", silence(3)))
    until(page, "player.duration === 3")
    expect(page.locator("#chooser")).to_be_hidden()


def test_three_hours_are_laid_out_only_where_they_are_seen(opened):
    sentences = [segment(PROSE[:85], 5.4 * at) for at in range(2000)]
    page = opened(transcript(*sentences, segment("Finis.", 10_800)), seconds=0)
    page.fill("#search", "finis")
    page.keyboard.press("Enter")
    expect(page.locator(".current")).to_be_in_viewport()
    drawn = "words.filter((word) => word.element.checkVisibility({contentVisibilityAuto: true})).length"
    until(page, f"{drawn} < words.length / 20")


@settings(seeded, max_examples=15)
@given(result=transcripts(vocabulary=[*HOSTILE, "<img/src=x/onerror=alert(1)>"], speakers=("<i>A", '"B"')))
def test_any_text_stays_text_in_the_page(blank, result):
    blank.set_content(written("html", result))
    assert blank.locator("p span").all_text_contents() == words_of(result)
    assert blank.locator("time b").all_text_contents() == [each["speaker"] for each in result["segments"]]
    assert blank.locator("main :not(section, article, time, b, p, span)").count() == 0
    blank.goto("about:blank")


@settings(seeded, max_examples=25)
@given(result=transcripts(vocabulary=HOSTILE, speakers=("A-->--",)))
def test_chromium_reads_any_text_from_webvtt(blank, result):
    for options in ({}, {"inline_timestamps": True}, {"highlight_words": True}):
        cues = blank.evaluate(PARSE_VTT, written("vtt", result, **options))
        shown = [cue[3][0] for cue in cues if cue[3]] or " ".join(cue[2] for cue in cues).split()
        assert shown == words_of(result)
        assert all(cue[0] < cue[1] for cue in cues) and all(a[1] <= b[0] for a, b in pairwise(cues))
