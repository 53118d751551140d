"""A pod stays open in Chromium while the process of its daemon is ended and started again."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.daemon import Daemon
from tests.support.pods import container_path, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.web.browser import chromium, new_page

WEB = container_path("web")
PLACE = "[getSelection().toString(), document.activeElement.ariaLabel]"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def daemon(tree, tmp_path):
    owner = {"kind": "StatefulSet", "name": "web", "controller": True}
    pod = raw_pod("web", {"app": resources("100m", "200m")}, ownerReferences=[owner])
    pods = write_pods(tmp_path / "pods.json", pod)
    options = "--path.cgroup", tree.root, "--path.pods", pods, "--sample.window=10s"
    tree.add(WEB, 200)
    with tree.bursting(WEB), Daemon(tmp_path, *options) as daemon:
        yield daemon


@pytest.fixture
def page(browser, daemon):
    """It shows the pod with its plots and fixes."""
    with new_page(browser, viewport={"width": 1280, "height": 500}) as page:
        page.clock.install()
        page.goto(f"{daemon.url}/#shop/web")
        expect(curve(page)).to_be_visible()
        yield page


def curve(page):
    return page.get_by_role("slider", name="What if")


def restart(daemon, profiles):
    daemon.stop()
    daemon.env["THROTTLEWATCH_TRACE_BUDGET"] = "8" if profiles else "0"
    daemon.start()


def shows_the_restart(page):
    def asked_again():
        page.clock.fast_forward(5000)
        return "restarted" in page.locator("#notice").text_content()

    return eventually(asked_again)


def test_scroll_focus_and_selection_outlast_a_restart(page, daemon):
    command = page.locator("details[open] pre.command").first
    page.locator("#fixes").evaluate("fixes => fixes.scrollIntoView()")
    page.get_by_role("button", name="Copy command").first.focus()
    command.evaluate("command => getSelection().selectAllChildren(command)")
    top = command.bounding_box()["y"]

    def all_is_in_place():
        assert page.evaluate(PLACE) == [command.text_content(), "Copy command"]
        assert command.bounding_box()["y"] == pytest.approx(top, abs=2)
        expect(curve(page)).to_be_attached()

    restart(daemon, profiles=False)  # or a busy machine could miss the time before the first

    shows_the_restart(page)
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("#age")).to_have_text(re.compile("^Stale"))
    all_is_in_place()

    restart(daemon, profiles=True)

    expect(page.locator("#age")).to_have_text(re.compile("^Live"))
    expect(page.get_by_role("alert")).to_be_hidden()
    all_is_in_place()


def test_old_fixes_go_if_no_profile_comes(page, daemon):
    restart(daemon, profiles=False)
    shows_the_restart(page)
    expect(curve(page)).to_be_attached()

    page.clock.fast_forward("03:00")

    expect(page.locator("#age")).to_have_text(re.compile("^Live"))
    expect(curve(page)).to_have_count(0)


def test_old_fixes_go_at_once_when_the_limit_has_changed(page, daemon, tree):
    restart(daemon, profiles=False)
    shows_the_restart(page)

    tree.limit(WEB, 900)

    expect(page.locator("dl")).to_contain_text("CPU limit900m")
    expect(page.get_by_role("alert")).to_be_hidden()
