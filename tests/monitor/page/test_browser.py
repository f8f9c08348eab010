"""The page in headless Chromium."""

import io
import json
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image, ImageColor
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from wam.monitor.page import serve_page
from wam.monitor.snapshot import Alarm
from wam.plot.style import BLUE, VERMILION

pytestmark = pytest.mark.xdist_group("browser")

_ALL_TEXT = """
const text = (node) => node.nodeType == Node.TEXT_NODE ? node.data : node.tagName == "STYLE" ? "" :
    [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])].map(text).join("");
return text(document.body);
"""


class Page:
    def __init__(self, browser):
        self.browser = browser
        self.snapshot = None

    def find(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.browser.execute_script(script, selector)

    def until(self, condition):
        WebDriverWait(self.browser, 40, 0.2).until(lambda _: condition())

    def until_text(self, selector, words):
        self.until(lambda: any(words in text for text in self.texts(selector)))

    def drawn_to(self, selector, colour):
        """How far across a chart its lines of this colour reach, as a fraction of its width."""
        pixels = np.asarray(
            Image.open(io.BytesIO(self.find(selector)[0].screenshot_as_png)).convert("RGB"), int
        )
        columns = np.flatnonzero((np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 40).any(axis=0))
        return columns.max(initial=0) / pixels.shape[1]

    def assert_clean(self, url):
        console = self.browser.get_log("browser")
        assert [line for line in console if line["level"] in ("SEVERE", "WARNING")] == []
        events = [json.loads(line["message"])["message"] for line in self.browser.get_log("performance")]
        asked = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
        assert url + "view.json" in asked
        assert [a for a in asked if not a.startswith((url, "data:"))] == []


@pytest.fixture
def page(chromium):
    chromium.get("about:blank")
    for log in ("browser", "performance"):
        chromium.get_log(log)
    return Page(chromium)


def test_it_draws_updates_and_shows_an_alarm(page, snapshot):
    with serve_page(lambda: page.snapshot) as url:
        page.browser.get(url)
        page.until_text("#status", "Waiting")

        page.snapshot = snapshot(20)
        page.until(lambda: len(page.find("#traces .chart")) == 2)
        # Once the frames stand still for long the charts fade, so they keep coming.
        frames = iter(range(10**6))

        def drawn(time, selector, colour, least, most, **changes):
            page.snapshot = snapshot(time, health={"frames": next(frames), "bad_crcs": 3}, **changes)
            return least < page.drawn_to(selector, colour) < most

        page.until(lambda: drawn(20, "#traces .chart", BLUE, 0.3, 0.45))
        page.until(lambda: drawn(20, "#traces .chart", VERMILION, 0.3, 0.45))
        assert page.texts("#alarms li") == []
        assert page.texts("#modes tr:first-child td") == ["● 0.62 Hz", "2.1% low", "1.1% to 3.1%", "G1"]

        alarm = Alarm(49.5, "disturbance", "prediction", "The prediction failed, first at G2.", ("G2",))
        page.until(lambda: drawn(50, "#traces .chart", BLUE, 0.78, 0.9, alarms=(alarm,), alarm_count=1))
        assert page.texts("#banner") == ["▲ Disturbance at 49.5 s. The prediction failed, first at G2."]
        assert "first at G2" in page.texts("#alarms li")[0]
        assert page.texts("#health .fault") == ["Bad CRCs3"]
        page.until(lambda: drawn(50, "#damping", BLUE, 0.75, 0.9))
        page.assert_clean(url)


def test_names_stay_text_among_many_channels(page, snapshot):
    name = r"<img src=x><b>A</b> $$\alpha$$ @time &amp;"
    alarm = Alarm(39, "data", "frozen", f"{name} is frozen.", (name,))
    names = (name, *(f"PMU {number}" for number in range(11)))
    page.snapshot = snapshot(
        70, names, 60, channels=800, source=name, alarms=(alarm,), alarm_count=1, bad_channels=(name,)
    )
    with serve_page(lambda: page.snapshot) as url:
        page.browser.get(url)
        page.until(lambda: len(page.texts("h3 bdi")) == 12)
        for place in ("#source", "h3", "#alarms li", "#modes td:last-child", "#bad-channels"):
            assert name in page.texts(place)[0]
        assert page.texts("#stream") == ["800 channels at 60 frames/s, 12 drawn"]

        def hovers():
            ActionChains(page.browser).move_to_element(page.find("#traces .chart")[0]).move_by_offset(
                5, 0
            ).perform()
            return "measured:" in page.browser.execute_script(_ALL_TEXT)

        page.until(hovers)
        assert page.find("img") == []

        page.snapshot = snapshot(71)
        page.snapshot.traces[0].measured[:] = page.snapshot.traces[0].predicted[:] = np.nan
        page.snapshot.traces[1].measured[:] = page.snapshot.traces[1].predicted[:] = 60
        page.until(lambda: sum(figure.is_displayed() for figure in page.find("figure")) == 2)
        page.assert_clean(url)


def test_it_says_when_the_stream_or_the_monitor_has_stopped_and_recovers(page, snapshot):
    page.snapshot = snapshot(20)
    with serve_page(lambda: page.snapshot) as url:
        page.browser.get(url)
        page.until_text("#banner", "The stream has stopped")
        page.snapshot = snapshot(21, state="ended")
        page.until_text("#banner", "The source has ended")
    page.until_text("#banner", "The monitor has stopped")
    with serve_page(lambda: snapshot(5), port=urlsplit(url).port):
        page.until_text("#clock", "5.0 s")
        assert "monitor has stopped" not in page.texts("#banner")[0]
        page.browser.get("about:blank")
