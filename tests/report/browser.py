"""Headless Chromium, with a record of what a page logged and requested."""

import json
import os
import shutil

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


def show(driver, path, width=1300, height=900):
    driver.get("about:blank")
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    console(driver), requests(driver)
    driver.get(path.as_uri())
    wait(driver, "return document.body.classList.contains('is-drawn')")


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
