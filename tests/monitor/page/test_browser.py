"""The page in headless Chromium."""

import io
import json
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image, ImageColor
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait

from wam.monitor.page import Desk, serve_page
from wam.plot.style import BLUE, VERMILION

pytestmark = pytest.mark.xdist_group("browser")

_ALL_TEXT = """
const text = (node) => node.nodeType == Node.TEXT_NODE ? node.data : node.tagName == "STYLE" ? "" :
    [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])].map(text).join("");
return text(document.body);
"""
_LAYOUT_FAULTS = """
const faults = [], boxes = [], root = document.documentElement;
if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
for (let node; (node = walker.nextNode()); ) {
  if (!node.data.trim() || node.parentElement.closest("#spoken, noscript, .chart")) continue;
  const range = document.createRange();
  range.selectNode(node);
  const scroller = node.parentElement.closest("#alarms, #choices")?.getBoundingClientRect();
  const holder = node.parentElement.closest("li, figure, section, header, #banner").getBoundingClientRect();
  for (const box of range.getClientRects()) {
    if (box.left < holder.left - 1 || box.right > holder.right + 1) faults.push(`cut off: ${node.data}`);
    if (scroller && box.bottom > scroller.bottom) continue;
    if (box.bottom > holder.bottom + 1) faults.push(`cut off below: ${node.data}`);
    boxes.push([node.data, box]);
  }
}
for (const chart of document.querySelectorAll("figure:not([hidden]) .chart, section > .chart")) {
  const box = chart.getBoundingClientRect();
  if (box.height < 90 || box.bottom > chart.closest("section").getBoundingClientRect().bottom) faults.push("chart");
  boxes.push(["a chart", box]);
}
boxes.forEach(([one, a], index) => boxes.slice(0, index).forEach(([other, b]) => {
  const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
  const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  if (across > 2 && down > 3) faults.push(`${one} over ${other}`);
}));
return faults;
"""
MANY = [f"PMU{number:04}:F" for number in range(2000)]


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.browser.execute_script(script, selector)

    def until(self, condition):
        WebDriverWait(self.browser, 25, 0.2).until(lambda _: condition())

    def until_text(self, selector, words):
        self.until(lambda: any(words in text for text in self.texts(selector)))

    def click(self, selector):
        self.until(lambda: self.find(selector))
        self.find(selector)[0].click()

    def until_drawn(self, *names):
        self.until(lambda: self.texts("figure:not([hidden]) bdi") == list(names))

    def until_window(self, start, end):
        self.until(lambda: self.window() == [start, end])

    def window(self):
        return [float(n.replace(",", "")) for n in re.findall(r"\((\S+) s\)", self.texts("#caption")[0])]

    def pixels(self, element):
        return np.asarray(Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB"), int)

    def drawn_to(self, selector, colour):
        """How far across a chart its lines of this colour reach, as a fraction of its width."""
        pixels = self.pixels(self.find(selector)[0])
        columns = np.flatnonzero((np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 40).any(axis=0))
        return columns.max(initial=0) / pixels.shape[1]

    def assert_clean(self, url):
        console = self.browser.get_log("browser")
        assert [line for line in console if line["level"] in ("SEVERE", "WARNING")] == []
        events = [json.loads(line["message"])["message"] for line in self.browser.get_log("performance")]
        asked = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
        assert any(a.startswith(url + "view.json") for a in asked)
        assert [a for a in asked if not a.startswith((url, "data:"))] == []


@pytest.fixture
def page(chromium):
    chromium.get("about:blank")
    for log in ("browser", "performance"):
        chromium.get_log(log)
    yield Page(chromium)
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    chromium.get("about:blank")


def test_it_draws_updates_and_shows_an_alarm_until_it_clears(page, puppet):
    monitor = puppet().play(20)
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until_drawn("G1", "G2")
        for colour in (BLUE, VERMILION):
            page.until(lambda colour=colour: 0.3 < page.drawn_to("#traces .chart", colour) < 0.45)
        assert page.texts("#clock") == ["2024-03-05 23:58:20.0 UTC (20.0 s)"]
        assert page.texts("#modes tr:first-child td") == ["● 0.62 Hz", "2.1% low", "1.1% to 3.1%", "G1"]
        assert page.texts("#health .fault") == ["Bad CRCs3"]
        page.until(lambda: page.drawn_to("#damping", BLUE) > 0.75)

        monitor.alarm("disturbance", "G2", confirmed=False)
        swing = monitor.alarm("oscillation", "G1", size=0.005, unit="Hz", trend="growing")
        monitor.play(300).book.update(swing, 300, size=0.2)
        titles = ["◆ Oscillation: ±0.2 Hz, growing", "▲ Disturbance: unconfirmed"]
        page.until(lambda: page.texts("#standing .title") == titles)
        assert "2024-03-05 23:58:20.0 UTC (20.0 s)" in page.texts("#standing .when")[0]
        page.until(lambda: page.drawn_to("#traces .chart", BLUE) > 0.9)
        for number in (1, 2):
            monitor.book.clear(number, 300)
        page.until_text("#notice", "No alarm stands. 2 grid alarms have cleared without being acknowledged.")
        assert (len(page.find("#standing li")), len(page.find("#alarms li"))) == (0, 2)
        page.assert_clean(url)


def test_an_old_alarm_can_be_looked_at_and_bad_data_hidden(page, puppet):
    monitor = puppet(MANY[:30]).play(100)
    monitor.book.clear(monitor.alarm("disturbance", MANY[25]), 110)
    monitor.play(7200).alarm("data", MANY[3])
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until(lambda: len(page.find("#alarms li")) == 2)
        page.click("#hide-data")
        assert page.texts("#alarms .title") == ["▲ Disturbance"]
        page.click("#alarms .open")
        page.until_window(80, 140)
        page.until_drawn(MANY[25], *MANY[:3])
        page.until(lambda: page.drawn_to("#traces .chart", BLUE) > 0.9)
        assert page.texts("#showing") == ["Paused at alarm no. 1"]
        page.click("#live")
        page.until_window(7140, 7200)
        page.assert_clean(url)


def test_it_pauses_zooms_pans_and_returns(page, puppet):
    monitor = puppet().play(200)
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until_window(140, 200)
        page.click("#pause")
        monitor.play(300)
        page.until_text("#clock", "300.0 s")
        assert page.window() == [140, 200]
        for button, start, end in (("zoom-in", 155, 185), ("earlier", 140, 170), ("zoom-out", 125, 185)):
            page.click(f"#{button}")
            page.until_window(start, end)
        chart = page.find("#traces .chart")[0]
        ActionChains(page.browser).drag_and_drop_by_offset(
            chart, (chart.size["width"] - 88) // 4, 0
        ).perform()
        page.until(lambda: page.window() == pytest.approx([110, 170], abs=0.5))
        wheel = ActionChains(page.browser).key_down(Keys.CONTROL)
        wheel.scroll_from_origin(ScrollOrigin.from_element(chart), 0, -100).key_up(Keys.CONTROL).perform()
        page.until(lambda: np.diff(page.window())[0] < 50)
        page.click("#live")
        page.until_window(240, 300)
        page.assert_clean(url)


def test_channels_are_chosen_among_thousands(page, puppet):
    monitor = puppet(MANY).play(20)
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until_drawn(*MANY[:12])
        page.click("#choose")
        page.until_text("#choice-note", "2,000 of 2,000 match, and the first 120")
        page.find("#filter")[0].send_keys("pmu 199 9:")
        page.click("#only")
        page.until_drawn("PMU0199:F", "PMU1199:F", "PMU1999:F")
        page.click("#choices input")
        page.until_drawn("PMU1199:F", "PMU1999:F")
        monitor.alarm("oscillation", MANY[500])
        page.until_drawn("PMU1199:F", "PMU1999:F", MANY[500])
        page.click("#usual")
        page.until_drawn(MANY[500], *MANY[:11])
        page.assert_clean(url)


def test_two_tabs_agree_on_an_acknowledgement(page, puppet):
    monitor, browser = puppet().play(20), page.browser
    monitor.alarm("disturbance", "G1")
    with serve_page(monitor.desk) as url:
        browser.get(url)
        first = browser.current_window_handle
        browser.switch_to.new_window("tab")
        try:
            browser.get(url)
            page.click("#standing .acknowledge")
            page.until_text("#standing", "✓ Acknowledged")
        finally:
            browser.close()
            browser.switch_to.window(first)
        page.until_text("#standing", "✓ Acknowledged")
        browser.refresh()
        page.until_text("#standing", "✓ Acknowledged")


def test_names_stay_text(page, puppet):
    name = r"<img src=x><b>A</b> $$\alpha$$ @time &amp;"
    monitor = puppet([name, "B"], source=name).play(70)
    monitor.alarm("data", name, message=f"{name} is frozen.")
    monitor.changes = {"bad_channels": (name,)}
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until_drawn(name, "B")
        page.click("#choose")
        page.click("#choices label:last-child input")
        page.until_drawn(name)
        for place in ("#source", "#standing", "#alarms", "#choices", "#modes td:last-child", "#bad-channels"):
            assert name in page.texts(place)[0]

        def hovers():
            chart = page.find("#traces .chart")[0]
            ActionChains(page.browser).move_to_element(chart).move_by_offset(5, 0).perform()
            return "measured:" in page.browser.execute_script(_ALL_TEXT)

        page.until(hovers)
        assert page.find("img") == []
        page.assert_clean(url)


def test_it_says_when_the_stream_or_the_monitor_has_stopped_and_recovers(page, puppet):
    monitor = puppet().play(20)
    silence = monitor.alarm("data", cause="silence", message="Cannot connect.")
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until_text("#notice", "The stream has stopped")
        assert "Cannot connect" in page.texts("#banner")[0]
        monitor.play(21).book.clear(silence, 21)
        page.until_text("#notice", "No alarm stands")
        assert "Cannot connect" not in page.texts("#banner")[0]
        page.click("#pause")
        monitor.changes = {"state": "ended"}
        page.until_text("#notice", "The source has ended")
    page.until_text("#notice", "The monitor has stopped")
    with serve_page(Desk(), port=urlsplit(url).port):
        page.until_text("#status", "Waiting")
        assert page.texts("#showing") == ["Live"]


@pytest.mark.parametrize("width", [1400, 960, 800, 390])
def test_nothing_is_cut_off_or_overprinted(page, puppet, width):
    names = [f"A_SUBSTATION_WITH_A_VERY_LONG_NAME_{number}:FREQUENCY" for number in range(12)]
    monitor = puppet(names, source="/a/long/path" * 8)
    monitor.count = 8_640_000  # Ten days on, the time labels are long.
    monitor.play(864_070)
    for kind in ("oscillation", "disturbance", "data") * 2:
        facts = {"size": 0.123, "unit": "Hz", "confirmed": False, "verdict": f"<b>A trip</b> of {names[0]}."}
        monitor.alarm(kind, *names, message=", ".join(names[:3]), **facts)
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    with serve_page(monitor.desk) as url:
        page.browser.get(url)
        page.until_drawn(*names)
        page.click("#choose")
        page.until(lambda: page.find("#choices input"))
        for place in ("#standing", "#alarms"):
            assert page.texts(f"{place} .shortlist")[0] == f"Source: <b>A trip</b> of {names[0]}."
        assert page.browser.execute_script(_LAYOUT_FAULTS) == []
        for selector in ("#traces .chart", "#residual", "#damping"):
            chart = page.find(selector)[0]
            page.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", chart)
            page.until(lambda chart=chart: (page.pixels(chart)[-20:] < 150).any())
            ink = (page.pixels(chart) < 150).all(axis=2)
            assert not ink[:, [0, -1]].any(), f"A label of {selector} reaches its edge."
