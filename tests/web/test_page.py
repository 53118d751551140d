"""The node's page in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import shop as made_up
from tests.support.pods import container_path, raw_pod, write_pods
from tests.support.programs import need

expect.set_options(timeout=30_000)  # for a busy machine


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def test_from_the_list_to_a_pods_plots_with_no_other_host(page, shop):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(shop.url)
    expect(page.locator("tbody tr")).to_have_count(4)

    page.locator("tbody a").first.click()

    expect(page.locator("h2")).to_have_text("shop/web-5d8f-abcde")
    expect(page.get_by_label("Usage in each period").locator("rect.held").first).to_be_visible()
    expect(page.get_by_label("Predicted throttle ratio").locator("polyline")).to_be_visible()
    expect(page.get_by_text("Remove the CPU limit")).to_be_visible()
    assert all(url.startswith(shop.url) for url in asked)


def test_a_name_with_markup_stays_text(page, shop):
    page.goto(shop.url)
    page.get_by_label("Filter pods").fill("<img")
    expect(page.locator("tbody tr")).to_have_count(1)

    page.locator("tbody a").click()

    assert page.locator("h2").text_content() == f"shop/{made_up.ODD}"
    expect(page.locator("img")).to_have_count(0)


def test_light_dark_and_a_phone(page, shop):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(shop.url)

    for scheme, colour in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(13, 17, 23)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)
    expect(page.locator("tbody tr")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_empty_gone_unreachable_and_back(page, tree, serve):
    daemon = serve("--path.cgroup", tree.root)
    page.goto(f"{daemon.url}/#shop/gone")
    expect(page.get_by_text("This pod has no cgroups on this node")).to_be_visible()
    page.get_by_role("link", name="All pods").click()
    expect(page.get_by_text("No pod has cgroups on this machine")).to_be_visible()

    daemon.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

    daemon.start()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_young_window_and_unreadable_counters_are_no_all_clear(page, tree, serve, tmp_path):
    for name in ("young", "broken"):
        tree.add(container_path(name), 100)
    tree.write(container_path("broken"), {"cpu.stat": "junk"})
    pods = write_pods(tmp_path / "pods.json", raw_pod("young"), raw_pod("broken"))
    page.goto(serve("--path.cgroup", tree.root, "--path.pods", pods).url)

    summary = "Of 2 pods, it is too early to tell for 1, and 1 cannot be read. Figures are over the"
    expect(page.get_by_text(summary)).to_contain_text("s measured so far")
    expect(page.get_by_text("Throttling can go unseen")).to_be_visible()
    page.get_by_role("link", name="shop/broken").click()
    expect(page.get_by_role("heading", name="Container app")).to_contain_text("cannot be read")
