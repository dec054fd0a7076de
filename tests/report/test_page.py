import re
from collections import Counter

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from tests.report import browser, calls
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
    """Opens a report on rows or on an index. By the end, the page has logged and fetched nothing."""
    page = tmp_path / "report.html"

    def opened(rows, *arguments, **screen):
        report(
            server,
            rows if isinstance(rows, str) else store(server, rows),
            *(arguments or ONE_DAY),
            "--out",
            page,
        )
        browser.show(driver, page, **screen)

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


def button(driver, label):
    return next(own for own in driver.find_elements(By.XPATH, f"//button[.='{label}']") if own.is_displayed())


def click(driver, label):
    button(driver, label).click()


def wait_for_hours(driver, first, last):
    """Until every chart of time that is on show runs between those hours of 1 March."""
    edges = [f"2026-03-{1 + hour // 24:02}T{hour % 24:02}:00" for hour in (first, last)]
    browser.wait(
        driver,
        f"""return [...document.querySelectorAll('.timeline, .panel:not([hidden]) .heat')].every((chart) =>
            `${{chart.layout?.xaxis.range.map((edge) => edge.slice(0, 16))}}` === '{",".join(edges)}')""",
    )


def cut_off(driver):
    """The text of the cells and buttons that lie partly outside the screen, or their card."""
    return driver.execute_script("""return [...document.querySelectorAll('td, th, button, dd')]
    .filter((own) => {
        const box = own.getBoundingClientRect();
        const edge = own.closest('.card')?.getBoundingClientRect().right ?? innerWidth;
        return box.width && (box.left < 0 || box.right > edge || own.scrollWidth > own.clientWidth + 1);
    }).map((own) => own.textContent)""")


def hover(driver, selector, height):
    """The text that appears with the pointer at that share of a chart's height."""
    area = driver.find_element(By.CSS_SELECTOR, f"{selector} .nsewdrag")
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", area)
    ActionChains(driver).move_to_element_with_offset(
        area, 3, int(area.size["height"] * (height - 0.5))
    ).perform()
    return tooltip(driver)


def tooltip(driver):
    """The lines of the one tooltip, which must lie wholly on the screen."""
    lines = browser.wait(
        driver, "return [...document.querySelectorAll('.tooltip div')].map((own) => own.textContent)"
    )
    assert driver.execute_script("""const own = document.querySelector('.tooltip');
        const box = own.getBoundingClientRect();
        return box.left >= 0 && box.right <= document.documentElement.clientWidth && box.top >= 0
            && own.scrollWidth <= own.clientWidth""")
    return lines


def shown_range(driver):
    return texts(driver, ".zoom output")[0].removeprefix("Showing ")


def broken_figures(driver):
    """The figures that take more than one line, or reach past their card."""
    return driver.execute_script("""return [...document.querySelectorAll('strong, dd')].filter((own) => {
        const range = document.createRange();
        range.selectNodeContents(own);
        const boxes = range.getClientRects();
        return boxes.length > 1 || boxes[0].right > own.closest('.card').getBoundingClientRect().right;
    }).map((own) => own.textContent)""")


def test_headlines_and_charts_hold_the_totals(show, driver):
    show(pool())
    assert texts(driver, ".headlines strong") == ["2,196", "24.0"]
    assert texts(driver, ".headlines dd")[:5] == ["27,000", "24,804", "8%", "78%", "22%"]
    assert len(driver.find_elements(By.CSS_SELECTOR, ".timeline .scatterlayer .trace")) == 3 + 2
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
    assert "24,000" in texts(driver, "td")
    assert cut_off(driver) == []


def test_a_finger_zooms_and_a_change_of_resource_keeps_zoom_and_order(show, driver):
    gpus = {"offered.GPUs": 9.0, "claimed.total.GPUs": 0.5, "claimed.finished.GPUs": 0.5}
    show([*pool(), *steady({"site": "Site 9", **gpus})], width=390, is_touch=True)
    assert "drag" not in driver.find_element(By.TAG_NAME, "main").text
    for label, hours in (
        ("Zoom in", (6, 18)),
        ("Later", (12, 24)),
        ("offered", (12, 24)),
        ("GPUs", (12, 24)),
    ):
        assert button(driver, label).size["height"] >= 40
        browser.tap(driver, button(driver, label))
        wait_for_hours(driver, *hours)
    browser.wait(driver, "return document.querySelectorAll('.heat .main-svg').length > 3")
    wait_for_hours(driver, 12, 24)
    assert texts(driver, "tbody th") == ["Site 9", "Site 10"]
    browser.tap(driver, button(driver, "Show all"))
    wait_for_hours(driver, 0, 24)


def test_a_drag_zooms_every_chart(show, driver):
    show(pool())
    area = driver.find_element(By.CSS_SELECTOR, ".timeline .nsewdrag")
    ActionChains(driver).click_and_hold(area).move_by_offset(50, 0).move_by_offset(50, 0).release().perform()
    browser.wait(driver, "return /T1[12]:/.test(document.querySelector('.heat').layout.xaxis.range[0])")


@pytest.mark.parametrize("width", [360, 1300])
def test_the_keyboard_reaches_every_control_and_its_focus_shows(show, driver, width):
    show(pool(), width=width)
    is_in_view = """const own = document.activeElement, box = own.getBoundingClientRect();
        const at = (x) => document.elementFromPoint(x, box.top + box.height / 2);
        return getComputedStyle(own).outlineStyle !== 'none'
            && at(box.left + 2) === own && at(box.right - 2) === own"""
    labels, reached = texts(driver, "button"), []
    for _ in labels:
        ActionChains(driver).send_keys(Keys.TAB).perform()
        reached.append(driver.switch_to.active_element.text.strip())
        assert driver.execute_script(is_in_view), reached
        if reached in (["Zoom in"], labels[: labels.index("offered") + 1]):
            ActionChains(driver).send_keys(Keys.ENTER).perform()
    assert reached == labels
    wait_for_hours(driver, 6, 18)
    assert texts(driver, "tbody th")[0] == "Site 10"


def test_a4_paper_gets_every_chart_and_table_whole(show, driver, saved, tmp_path):
    more = {f"{kind}.{name}": 7695.0 for kind in ("offered", "claimed.total") for name in ("Memory", "Disk")}
    use = {"used.Cpus": 3.0, "measured.Cpus": 4.0, "claimed.total.Cpus": 5.0}
    rates = saved("resource,rate\nCpus,0.5\nGPUs,1\n")
    rows = [*pool(), *steady({"site": "Avalon", **more, **use})]
    show(rows, *ONE_DAY, "--stat", "mean,p95,max", "--rates", rates)
    cells = driver.execute_script("return [...document.querySelectorAll('td')].map((own) => own.textContent)")
    words = browser.print_to_a4(driver, tmp_path / "report.pdf")
    printed = Counter(word for word, _ in words)
    assert len(cells) > 100
    assert not Counter(" ".join(cells).split()) - printed
    # A label near the right end of the time axis, in four timelines and four heat maps.
    assert printed["22:00"] + printed["21:00"] == 8
    assert "Zoom" not in printed
    assert min(margin for _, margin in words) > 30


def test_the_parts_of_a_wide_table_sort_together(show, driver):
    show(pool(), *ONE_DAY, "--stat", "min,mean,p95,max")
    click(driver, "evicted")
    click(driver, "evicted")
    assert texts(driver, ".panel div.card h3") == ["CPU-hours", "CPUs"]
    names = texts(driver, "tbody th")
    assert (names[3], names[:4]) == (MARKUP, names[4:])


def test_the_page_accounts_for_removed_work_and_says_that_capacity_is_unknown(show, driver):
    gpus = {"claimed.total.GPUs": 2.0, "claimed.removed.GPUs": 2.0, "claimed.finished.GPUs": 0.0}
    show(steady({"account": "physics", **gpus}, seconds=12 * HOUR))
    assert dict(zip(texts(driver, "dt"), texts(driver, "dd"), strict=True)) == {
        "goodput": "0%",
        "removed": "100%",
    }
    words = driver.find_element(By.TAG_NAME, "body").text
    assert "Capacity is unknown for GPUs" in words
    assert not re.search(r"utilisation|\b(rows?|holes?)\b", words, re.I)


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
    assert texts(driver, ".headlines h3") == ["<i>kW", "Seats-hours"]
    assert texts(driver, ".headlines p") == ["3.0 <i>kW on average", "48.0 claimed"]
    assert texts(driver, "dd") == ["72.0"]
    assert texts(driver, "tbody th") == ["blue"]


def ten_days(name="Avalon"):
    """The level is the day of the month."""
    days = (
        steady({"site": name, **cpus(20, day + 1)}, MARCH + day * DAY, interval=HOUR) for day in range(10)
    )
    return [row for rows in days for row in rows]


@pytest.mark.parametrize("chart", [".timeline", ".heat"])
def test_a_tap_keeps_the_zoom_and_reads_the_day_that_is_shown(show, driver, chart):
    show(ten_days(), *calls.TEN_DAYS, width=390, is_touch=True)
    for _ in range(3):
        browser.tap(driver, button(driver, "Zoom in"))
    assert shown_range(driver) == "Fri 2026-03-06"
    wait_for_hours(driver, 120, 144)
    for across, hour in [(0.52, "12:00 to 13:00"), (0.52, "12:00 to 13:00"), (0.02, "00:00 to 01:00")]:
        browser.tap(driver, driver.find_element(By.CSS_SELECTOR, f"{chart} .nsewdrag"), across)
        lines = tooltip(driver)
        assert f"2026-03-06 {hour}" in lines
        assert any(line.startswith("claimed: 6 CPUs") for line in lines)
    wait_for_hours(driver, 120, 144)
    assert shown_range(driver) == "Fri 2026-03-06"


def test_a_double_click_of_a_mouse_still_shows_all(show, driver):
    show(pool())
    click(driver, "Zoom in")
    assert shown_range(driver) == "Sun 2026-03-01 06:00 to 18:00"
    ActionChains(driver).double_click(driver.find_element(By.CSS_SELECTOR, ".timeline .nsewdrag")).perform()
    wait_for_hours(driver, 0, 24)


def test_the_buttons_step_through_whole_days_of_a_range_that_begins_at_noon(show, driver):
    show(ten_days(), "--after", "2026-03-01T12:00", "--before", "2026-03-10", "--timezone", "America/Chicago")
    assert shown_range(driver) == "Sun 2026-03-01 12:00 to Tue 2026-03-10 00:00"
    seen = []
    for label in ["Zoom in"] * 2 + ["Later"] * 2 + ["Earlier"] * 8 + ["Later", "Zoom out", "Zoom out"]:
        click(driver, label)
        seen.append(shown_range(driver))
    assert seen[:4] == [
        "Wed 2026-03-04 through Fri 2026-03-06",
        "Thu 2026-03-05",
        "Fri 2026-03-06",
        "Sat 2026-03-07",
    ]
    assert seen[-4:-2] == ["Sun 2026-03-01 12:00 to 24:00", "Mon 2026-03-02"]
    click(driver, "Zoom out")
    assert button(driver, "Show all").get_attribute("aria-disabled") == "true"


def test_a_long_name_leaves_the_tooltips_date_and_value_on_a_phone(show, driver):
    show(ten_days("W" * 150), *calls.TEN_DAYS, width=390, is_touch=True)
    for across, day in [(0.02, 1), (0.55, 6), (0.98, 10)]:
        browser.tap(driver, driver.find_element(By.CSS_SELECTOR, ".heat .nsewdrag"), across)
        _, when, _, claimed = tooltip(driver)
        assert (when[:10], claimed) == (f"2026-03-{day:02}", f"claimed: {day} CPUs ({5 * day}%)")


@pytest.mark.parametrize("width", [320, 390, 480, 1300])
def test_no_figure_breaks_and_scales_are_written_in_full(show, driver, saved, width):
    levels = {"claimed.Cpus": 1.5e9, "claimed.GPUs": 0.2, "claimed.Seats": 1.0, "claimed.Desks": 1.0}
    show(
        steady({"site": "A", **levels}),
        *ONE_DAY,
        "--rates",
        saved("resource,rate\nCpus,54.321\n"),
        width=width,
    )
    assert any("1,955,556,000,000.00" in text for text in texts(driver, "strong"))
    assert broken_figures(driver) == []
    ticks = texts(driver, ".timeline .ytick text, .colorbar text")
    assert {"1,500,000,000", "0.2"} < set(ticks)
    assert [tick for tick in ticks if not re.fullmatch(r"[\d,.]+", tick)] == []


def test_the_high_points_stand_as_text_on_paper_too(show, driver, tmp_path):
    rows = steady({"site": "A", **cpus(100, 10), "waiting.Cpus": 1.0})
    for place, level in [(9, 50), (30, 40), (31, 40), (32, 40)]:
        rows[place] |= cpus(100, level)
    rows[60] |= {"waiting.Cpus": 8.0}
    show(rows, "--after", "2026-03-01T01:00", "--before", "2026-03-02", "--timezone", "Europe/Paris")
    assert texts(driver, ".moments li") == [
        "Highest level claimed: 50 CPUs, 2026-03-01 04:00 to 04:20",
        "Busiest hour: 40 CPUs, 2026-03-01 11:00 to 12:00",
        "Largest backlog: 8 CPUs, 2026-03-01 21:00 to 21:20",
    ]
    assert {"Busiest", "04:20", "21:20"} < {
        word for word, _ in browser.print_to_a4(driver, tmp_path / "a.pdf")
    }


@pytest.mark.parametrize("labels", ["", calls.LABELS], ids=["names", "labels"])
def test_a_page_about_calls_uses_the_profiles_words(show, driver, server, saved, labels):
    profile = saved(calls.PROFILE + labels, "calls.toml")
    show(calls.summarize(server, calls.load(server), server.name("calls"), profile), *calls.TEN_DAYS)
    words = driver.find_element(By.TAG_NAME, "body").text
    assert not re.search(r"concurrent-hours|\b(groups?|rates?|claimed|jobs?)\b|\b(17|37)\.0", words)
    lines = dict(zip(texts(driver, "dt"), texts(driver, "dd"), strict=True))
    most = "Most at once" if labels else "most"
    unit, sent, hours = (
        ("calls", "Data sent", "call-hours")
        if labels
        else ("concurrent", "bytes", "concurrent \N{MULTIPLICATION SIGN} hours")
    )
    assert texts(driver, ".headlines p") == ["37 calls", f"0.10 {unit} on average"]
    assert (lines[f"{sent} (GB)"], lines[hours]) == ("3.7", "22.8")
    assert texts(driver, ".moments li")[-3:] == [
        "Busiest hour: 1.7 GB, 2026-03-04 15:00 to 16:00",
        "Busiest hour: 17, 2026-03-04 15:00 to 16:00",
        f"Highest peak: 17{' calls' * bool(labels)}, 2026-03-04 15:20 to 15:40, trunk: south",
    ]
    area = driver.find_elements(By.CSS_SELECTOR, ".timeline .nsewdrag")[-1]
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", area)
    for label in ["Zoom in"] * 3 + ["Earlier"] * 2:
        click(driver, label)
    ActionChains(driver).move_to_element_with_offset(
        area, int(area.size["width"] * (15.5 / 24 - 0.5)), 0
    ).perform()
    assert tooltip(driver) == [
        "2026-03-04 15:00 to 16:00",
        f"{most}: 17{' calls' * bool(labels)}",
        "trunk: south",
    ]


def test_a_queues_page_leads_with_the_wait(show, driver):
    started = {"started.jobs": 2.0, "started.wait_seconds": 1200.0, "withdrawn.jobs": 0.0}
    rows = steady(
        {"user": "a", "waiting.Cpus": 4.0, **started, "_kinds": [f"at_end:{name}" for name in started]}
    )
    rows[6] |= {"started.wait_seconds": 5520.0}
    show(rows)
    assert texts(driver, ".headlines h3") == ["Waits", "CPUs", "CPU-hours"]
    assert texts(driver, ".headlines p") == ["10m30s mean wait", "4.0 backlog CPUs"]
    assert texts(driver, ".timelines h3")[0].startswith("Mean wait in minutes")
    assert texts(driver, ".moments li")[0] == "Longest mean wait: 46m, 2026-03-01 02:00 to 02:20"
    assert dict(zip(texts(driver, "dt"), texts(driver, "dd"), strict=True)) == {
        "jobs started": "144",
        "waiting": "96.0",
    }


def test_an_empty_page_says_which_dates_have_data_and_what_to_do(server, driver, tmp_path):
    page = tmp_path / "empty.html"
    report(server, store(server, ten_days()), "--during", "2026-05", "--out", page)
    driver.get(page.as_uri())
    cause, fix = texts(driver, ".empty p")
    assert "has data from 2026-03-01 through 2026-03-10, but none in this range" in cause
    assert "--during 2026-03" in fix
    assert browser.console(driver) == []


def test_the_charts_go_by_a_step_of_the_clock(show, driver):
    show(pool(), *ONE_DAY, "--period", "6h")
    assert hover(driver, ".timeline", 0.5)[0] == "2026-03-01 12:00 to 18:00"


def test_an_annual_reports_figures_fit_a_phone(show, driver, saved):
    rows = [
        row
        for user, level in [("a", 2.0), ("b", 3.0)]
        for row in steady({"user": user, "claimed.total.Cpus": level})
    ]
    rows[30]["claimed.total.Cpus"] = 9.0
    capacity = saved("resource,capacity\nCpus,10\n")
    show(rows, *ONE_DAY, "--distinct", "user", "--stat", "max", "--capacity", capacity, width=390)
    assert "2 users" in texts(driver, ".headlines p")
    lines = dict(zip(texts(driver, "dt"), texts(driver, "dd"), strict=True))
    assert (lines["utilisation"], lines["max CPUs"], lines["time of max"]) == (
        "51%",
        "12.0",
        "2026-03-01 10:00",
    )
    assert traces(driver, ".timeline")[-1]["y"][0] == pytest.approx(10, 1e-3)
    assert (cut_off(driver), broken_figures(driver)) == ([], [])


@pytest.mark.parametrize(
    "asked", [(), ("--only", "wait_seconds,size", "--stat", "median,p95")], ids=["usual", "only"]
)
def test_distributions_get_a_card_that_leads_with_the_median_wait(show, driver, server, saved, asked):
    spread = """distributions = { wait_seconds = 128, size = "bytes" }
        labels.size = "call size"
        units.size = "bytes"
    """
    profile = saved(calls.PROFILE + spread, "calls.toml")
    show(calls.summarize(server, calls.load(server), server.name("calls"), profile), *calls.TEN_DAYS, *asked)
    assert "2m8s median wait" in texts(driver, ".headlines p")
    lines = dict(zip(texts(driver, "dt"), texts(driver, "dd"), strict=True))
    assert (lines.get("call size count"), lines["p95 wait"]) == (None, "2m8s")
    assert "call size count" in texts(driver, "th")
    assert float(lines["median call size (MB)"]) == pytest.approx(100, rel=0.05)
    assert len(texts(driver, ".timelines h3")) == (0 if asked else 4)
