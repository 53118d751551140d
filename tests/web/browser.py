"""Headless Chromium, and what a user does in it."""

import contextlib

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import need

expect.set_options(timeout=60_000)  # for a busy machine
PLAIN_HOST = "node.test"  # on loopback too, but not a secure context as 127.0.0.1 is


@contextlib.contextmanager
def chromium():
    program = need("chromium")
    options = ["--no-proxy-server", f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*options, "--disable-gpu"])


@contextlib.contextmanager
def new_page(browser, **options):
    with browser.new_page(**options) as page:
        page.set_default_timeout(60_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def copied(page, name):
    """Press a copy button of the open fix, and return what a paste then gives."""
    button = page.get_by_role("button", name=f"Copy {name}", exact=True)
    button.click()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    area = page.locator("textarea")
    area.press("ControlOrMeta+v")
    return area.evaluate("area => { area.remove(); return area.value }")
