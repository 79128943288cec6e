"""Headless Chromium, for the tests of our pages."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    """The Chromium on PATH as a Playwright browser. Skips the test where there is none.

    Playwright allows one at a time in a thread, so hold it in a fixture no wider than a module.
    """
    api = pytest.importorskip("playwright.sync_api", reason="the playwright package is not installed")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("no Chromium on PATH")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def page_of(browser, **options):
    """A new page, which fails the test if a script throws, logs an error, breaks its policy or opens a dialog."""
    faults = []
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}, **options})
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    try:
        yield page
    finally:
        page.close()
    assert faults == []
