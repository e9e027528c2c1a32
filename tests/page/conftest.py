import os
import shutil
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from reports.page import write_report

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
expect.set_options(timeout=20_000)


# Not for the whole session: Playwright's event loop would stay in the way of other tests.
@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, BROWSERS)), None)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the pages are tested in Chromium, and none of {BROWSERS} is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails if the page logs anything or asks for another file."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    problems = []

    def opened(path, address=""):
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.goto(f"{path.as_uri()}#{address}")
        return page

    yield opened
    context.close()
    assert problems == []


@pytest.fixture
def report(visit, tmp_path):
    numbers = count()

    def opened(run, address=""):
        path = tmp_path / f"report{next(numbers)}.html"
        write_report(run, path)
        page = visit(path, address)
        page.wait_for_selector("main h2")
        return page

    return opened
