"""Chromium and Firefox as they are installed, driven through WebDriver with real key and mouse events."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from loudspeaker import sound_server
from waiting import until

BROWSERS = ("chromium", "firefox")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
WATCH = """
window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
"""


def program(*names):
    folders = os.pathsep.join([os.environ["PATH"], str(Path(sys.prefix, "geckodriver", "bin"))])
    found = next(filter(None, (shutil.which(name, path=folders) for name in names)), None)
    return found or pytest.skip(f"needs {names[0]} on PATH")


@contextmanager
def launch(name, environment=None):
    from selenium import webdriver  # here, so that the other tests run without it
    from websockets.sync.client import connect

    inherited = os.environ | (environment or {})
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "chromium-browser", "google-chrome")
        for flag in "--headless", *QUIET, *["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        service = webdriver.ChromeService(program("chromedriver"), env=inherited)
        with webdriver.Chrome(options, service) as driver:
            yield driver
        return
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.enable_bidi = True
    service = webdriver.FirefoxService(program("geckodriver"), env=inherited)
    with (
        webdriver.Firefox(options, service) as driver,
        connect(driver.caps["webSocketUrl"], proxy=None) as driver.channel,
    ):
        yield driver


class Page:
    """A browser's current tab."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1200, height=700):
        if self("[innerWidth, innerHeight]") != [width, height]:
            frame = self("[outerWidth - innerWidth, outerHeight - innerHeight]")
            self.driver.set_window_size(width + frame[0], height + frame[1])
        self.driver.get(url)
        self.driver.execute_script(WATCH)

    def __call__(self, expression):
        """The value of a JavaScript expression among the page's own variables."""
        if self.driver.name != "firefox":
            return self.driver.execute_script(f"return ({expression})")
        # Firefox runs such scripts apart from the page's variables, but not those that come through BiDi.
        script = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        target = {"context": self.driver.current_window_handle}
        details = {"expression": script, "target": target, "awaitPromise": True}
        self.driver.channel.send(json.dumps({"id": 1, "method": "script.evaluate", "params": details}))
        answer = json.loads(self.driver.channel.recv())
        assert answer.get("result", {}).get("type") == "success", answer
        return json.loads(answer["result"]["result"]["value"])

    def until(self, condition):
        until(lambda: self(f"Boolean({condition})"))

    def texts(self, selector):
        return self(f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.textContent)")

    def shows(self, selector, *texts):
        try:
            until(lambda: self.texts(selector) == list(texts))
        finally:
            assert self.texts(selector) == list(texts)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def word(self, text):
        return self.driver.find_element("xpath", f"//main//p/*[.={json.dumps(text, ensure_ascii=False)}]")

    def press(self, *chords):
        """Chords such as "Ctrl+Shift+z", "Space" or "Left"."""
        from selenium.webdriver import Keys

        actions = self.actions()
        for chord in chords:
            names = chord.replace("Ctrl", "Control").split("+")
            *held, key = (getattr(Keys, name.upper()) if name[1:] else name for name in names)
            for modifier in held:
                actions.key_down(modifier)
            actions.send_keys(key)
            for modifier in held:
                actions.key_up(modifier)
        actions.perform()

    def type(self, text):
        self.actions().send_keys(text).perform()

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def click(self, target):
        (self.find(target) if isinstance(target, str) else target).click()


@pytest.fixture(scope="session")
def loudspeaker(tmp_path_factory):
    program("pulseaudio")
    with sound_server(tmp_path_factory.mktemp("sound")) as output:
        yield output


@pytest.fixture(scope="session", params=BROWSERS)
def driver(request, loudspeaker):
    with launch(request.param, loudspeaker.environment) as started:
        yield started


@pytest.fixture
def page(driver):
    """No script may fail on it, and nothing may break its security policy."""
    tab = Page(driver)
    yield tab
    faults = tab("window.faults ?? []")
    driver.get("about:blank")
    assert not faults
