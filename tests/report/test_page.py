import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from tests.report import browser
from tests.report.rows import DAY, HOUR, MARCH, ONE_DAY, cpus, report, spans_rows, steady, store

pytestmark = pytest.mark.browser

MARKUP = "</script><b>"
LINK = "<a href='x'>%{z}&amp;</a><!--"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with browser.start(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def show(server, driver, tmp_path):
    """Opens a report on `rows`; after the test, the page must have logged and fetched nothing."""
    page = tmp_path / "report.html"

    def opened(rows, *arguments, width=1300):
        report(server, store(server, rows), *(arguments or ONE_DAY), "--out", page)
        browser.show(driver, page, width)

    yield opened
    assert browser.console(driver) == []
    assert browser.requests(driver) == [page.as_uri()]


def pool():
    gpus = {"offered.GPUs": 2.0, "claimed.total.GPUs": 1.0, "claimed.finished.GPUs": 1.0}
    return [
        *steady({"site": MARKUP, **cpus(100, 60, 20)}),
        *steady({"site": "Site 10", **cpus(1000, 9), **gpus}),
        *steady({"site": "Site 9", **cpus(20)}),
        *steady({"site": LINK, **cpus(20, 10)}, seconds=6 * HOUR),
    ]


def texts(driver, selector):
    found = driver.find_elements(By.CSS_SELECTOR, selector)
    return [element.get_attribute("textContent") for element in found if element.is_displayed()]


def traces(driver, selector):
    script = "return document.querySelector(arguments[0]).data.map(({name, x, y, z}) => ({name, x, y, z}))"
    return driver.execute_script(script, selector)


def click(driver, label):
    buttons = driver.find_elements(By.XPATH, f"//button[.='{label}']")
    next(button for button in buttons if button.is_displayed()).click()


def hover(driver, selector, height):
    """The text that appears with the pointer at that share of a chart's height."""
    area = driver.find_element(By.CSS_SELECTOR, f"{selector} .nsewdrag")
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", area)
    ActionChains(driver).move_to_element_with_offset(
        area, 3, int(area.size["height"] * (height - 0.5))
    ).perform()
    lines = f"[...document.querySelectorAll('{selector} .hovertext .line')].map((line) => line.textContent)"
    return browser.wait(driver, f"return {lines}")


def test_headlines_and_charts_hold_the_totals(show, driver):
    show(pool())
    assert texts(driver, ".headlines strong") == ["2,196", "24.0"]
    assert texts(driver, ".headlines dd")[:5] == ["27,000", "24,804", "8%", "78%", "22%"]
    assert len(driver.find_elements(By.CSS_SELECTOR, ".timeline .scatterlayer .trace")) == 4 + 3
    tops = {trace["name"]: trace["y"][-1] for trace in traces(driver, ".timeline")}
    assert [tops[name] for name in ("finished", "evicted", "offered")] == pytest.approx([69, 89, 1120], 1e-3)
    (heat,) = traces(driver, ".heat")
    assert [row[-1] and round(row[-1], 3) for row in heat["z"]] == [0.8, 0.009, None, 0]


def test_names_stay_text_and_values_show_on_hover(show, driver):
    show(pool())
    names = [MARKUP, "Site 10", LINK, "Site 9"]
    assert texts(driver, "tbody th") == names
    assert texts(driver, ".heat .ytick text") == names
    assert driver.find_elements(By.CSS_SELECTOR, "main b, main a") == []
    assert hover(driver, ".heat", 0.1) == [
        MARKUP,
        "2026-03-01 12:00 to 12:20",
        "offered: 100 CPUs",
        "claimed: 80 CPUs (80%)",
    ]
    assert {"offered: 1,120 CPUs", "evicted: 20 CPUs"} < set(hover(driver, ".timeline", 0.5))


def test_sorting_and_choosing_a_resource(show, driver):
    show(pool())
    click(driver, "offered")
    assert texts(driver, "tbody th") == ["Site 10", MARKUP, "Site 9", LINK]
    click(driver, "offered")
    assert texts(driver, "tbody th") == [LINK, "Site 9", MARKUP, "Site 10"]
    for _ in range(2):
        click(driver, "goodput")
        assert texts(driver, "tbody th")[-1] == "Site 9"
    click(driver, "site")
    assert texts(driver, "tbody th")[2:] == ["Site 9", "Site 10"]
    assert texts(driver, "tfoot th") == ["Total"]
    click(driver, "GPUs")
    assert texts(driver, "tbody th") == ["Site 10"]
    assert texts(driver, ".heat .ytick text") == ["Site 10"]


def test_a_phone_needs_no_sideways_scrolling(show, driver):
    show([*pool(), *steady({"site": "W" * 150, **cpus(5, 5)})], width=360)
    assert driver.execute_script("return document.documentElement.scrollWidth") <= 360
    assert driver.find_element(By.CSS_SELECTOR, ".heat .nsewdrag").size["width"] > 100


def test_each_source_has_a_section(show, driver):
    show(spans_rows(), *ONE_DAY, "--by", "account")
    assert texts(driver, ".source-name") == ["Source: node", "Source: slurm"]
    assert texts(driver, ".headlines p") == ["72.0 used", "120 claimed"]
    assert texts(driver, ".panel figure h3") == [
        "Used as a share of offered, by 20m bin",
        "Mean CPUs, claimed, by 20m bin",
    ]


def test_time_runs_forward_through_a_clock_change_and_a_hole_shows(show, driver):
    rows = steady({"site": "Avalon", **cpus(4, 2)}, MARCH - 120 * DAY, 3 * DAY)
    del rows[108:114]
    show(
        rows,
        "--after",
        "2025-11-02",
        "--before",
        "2025-11-03",
        "--timezone",
        "America/Chicago",
        "--period",
        "hour",
    )
    (heat,) = traces(driver, ".heat")
    assert heat["x"] == sorted(set(heat["x"]))
    assert (heat["x"][0][:16], heat["x"][-1][:16]) == ("2025-11-02T00:00", "2025-11-03T00:00")
    assert (heat["z"][0].count(0.5), heat["z"][0].count(None)) == (23, 2)
    assert "Nothing is recorded for 2h" in texts(driver, ".notes li")[0]


def test_metrics_of_any_name_are_drawn(show, driver):
    show(steady({"room": "blue", "<i>kW": 3.0, "claimed.Seats": 2.0}))
    assert texts(driver, ".headlines h3") == ["<i>kW-hours", "Seats-hours"]
    assert texts(driver, ".headlines strong") == ["72.0", "48.0"]
    assert texts(driver, "tbody th") == ["blue"]
