"""Headless Chromium, with a record of what a page logged and requested."""

import base64
import json
import os
import re
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]


def start(profile_folder):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "chromium and chromedriver must be on PATH: run `make test-browser`"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in [*_FLAGS, f"--user-data-dir={profile_folder}", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def show(driver, path, width=1300, height=900, is_touch=False):
    driver.get("about:blank")
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_touch}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_touch})
    console(driver), requests(driver)
    driver.get(path.as_uri())
    wait(driver, "return document.body.classList.contains('is-drawn')")


def tap(driver, element, across=0.5):
    """With a finger, which the browser alone turns into a click."""
    script = """arguments[0].scrollIntoView({block: 'center'});
        const {left, top, width, height} = arguments[0].getBoundingClientRect();
        return {x: left + width * arguments[1], y: top + height / 2}"""
    for event, points in (("touchStart", [driver.execute_script(script, element, across)]), ("touchEnd", [])):
        driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})


def print_to_a4(driver, path):
    """The words on the paper, each with the distance of its right edge from the paper's, in points."""
    assert shutil.which("pdftotext"), "pdftotext must be on PATH: run `make test-browser`"
    wait(driver, "return document.body.classList.contains('is-printable')")
    pdf = driver.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})
    path.write_bytes(base64.b64decode(pdf["data"]))
    boxes = subprocess.check_output(["pdftotext", "-bbox", path, "-"], text=True)
    return [
        (word, 8.27 * 72 - float(right)) for right, word in re.findall(r'xMax="(.*?)".*>(.*)</word>', boxes)
    ]


def wait(driver, script):
    return WebDriverWait(driver, 60, poll_frequency=0.1).until(lambda _: driver.execute_script(script))


def console(driver):
    """The warnings and errors since the last call."""
    return [
        entry["message"] for entry in driver.get_log("browser") if entry["level"] in ("WARNING", "SEVERE")
    ]


def requests(driver):
    """The URLs asked for since the last call, but for those that hold their own data."""
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    urls = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
    return [url for url in urls if not url.startswith("data:")]
