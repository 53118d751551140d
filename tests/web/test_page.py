"""The node's page in headless Chromium. Tests share one tab, since a new one is costly."""

import json
import re
import shlex
from urllib.parse import quote

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.daemon import run
from tests.support.pods import container_path, raw_pod, resources, write_pods
from tests.support.programs import eventually, get
from tests.web import full_node as node
from tests.web.browser import PLAIN_HOST, chromium, copied, new_page
from throttlewatch.api.words import MEANINGS, NO_MEMORY
from throttlewatch.daemon.builder import Builder
from throttlewatch.monitor.sampler import SAMPLER_LOOP
from throttlewatch.runtime.loops import LoopHealth

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
SELECTED = "getSelection().toString()"
CAUSES = {
    "bursty": node.BURSTY,
    "saturated": node.SATURATED,
    "pod_quota": node.POD_QUOTA,
    "contention": node.CONTENTION,
    "negligible": node.NEGLIGIBLE,
    "startup": node.STARTUP,
}


@pytest.fixture(scope="module")
def server():
    with node.Server(node.FullNode()) as server:
        yield server


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser, new_page(browser) as page:
        page.clock.install()
        yield page


@pytest.fixture
def page(tab):
    tab.set_viewport_size(DESKTOP)
    return tab


@pytest.fixture
def visit(page, server):
    def visit(pod="", url=server.url, query=""):
        # Or a new fragment alone would not load the page afresh.
        page.goto(f"{url}/?visit={next(_VISITS)}{query}#{quote(pod)}")
        expect(page.locator("h1:visible, .empty:visible")).not_to_have_text("Loading…")

    return visit


_VISITS = iter(range(1000))


def turn_to(page, pod):
    page.evaluate("pod => { location.hash = pod }", quote(pod))
    expect(page.locator("#pod h1")).to_have_text(pod)


def names(page):
    return page.locator("tbody a").all_text_contents()


def row(page, pod):
    return page.locator("tbody tr", has_text=pod)


def detail(server, pod):
    return json.loads(get(f"{server.url}/api/v1/pods/{pod}?words=true")[2])


def test_the_list_has_the_whole_node_and_asks_no_other_host(page, server, visit):
    asked = []
    page.on("request", record := lambda request: asked.append(request.url))
    visit()
    page.remove_listener("request", record)

    text = page.locator("#list").inner_text()
    assert len(names(page)) == node.PODS
    assert "6 of 110 pods are throttled" in text
    assert "All pods on this node together request 12.37 of its 16 CPUs." in text
    assert [meaning for meaning in MEANINGS.values() if meaning not in text] == []
    expect(row(page, node.NEGLIGIBLE)).to_contain_text(re.compile("300Ki.*Burstable"))
    expect(row(page, node.BURSTY)).to_contain_text("container app")
    assert asked
    assert all(url.startswith(server.url) for url in asked)


def test_the_order_and_the_filter_outlast_a_reload(page, visit):
    visit()
    page.get_by_label("Filter pods").fill("SHOP/ Bursty")
    assert names(page) == [node.NESTED, node.BURSTY]
    page.get_by_role("button", name="Memory").click()
    assert names(page) == [node.BURSTY, node.NESTED]

    page.reload()

    expect(page.get_by_label("Filter pods")).to_have_value("SHOP/ Bursty")
    assert names(page) == [node.BURSTY, node.NESTED]
    page.get_by_role("button", name="Memory").click()
    assert names(page) == [node.NESTED, node.BURSTY]


def test_a_name_with_markup_stays_text_and_enters_no_command(page, visit):
    visit(query="&filter=<img&sort=nonsense")

    page.locator("tbody a").click()

    expect(page.locator("#pod h1")).to_be_visible()
    assert page.locator("#pod h1").text_content() == node.MARKUP
    expect(page.locator("img, pre")).to_have_count(0)


def test_the_title_follows_the_view_and_odd_fragments_get_an_answer(page, visit):
    visit(node.BURSTY)
    expect(page).to_have_title(re.compile(rf"^2\d\.\d% {node.BURSTY} · node-1"))

    for fragment in ("../pods", "shop/gone", "%", "a/b?c", "shop/..", "a/../../../metrics", "shop"):
        page.evaluate("fragment => { location.hash = fragment }", fragment)
        is_a_name = fragment in ("shop/gone", "a/b?c", "a/../../../metrics")
        said = f"{fragment}: no such pod" if is_a_name else "names no pod"
        expect(page.locator("#pod")).to_contain_text(said)

    page.get_by_role("link", name="All pods").click()
    expect(page).to_have_title("6 throttled · node-1 · throttlewatch")


def test_an_unknown_pod_is_named_with_its_node_and_the_likely_reasons(page, server, visit):
    status, _, body = get(f"{server.url}/api/v1/pods/shop/gone")
    error = json.loads(body)["error"]

    visit("shop/gone")

    assert status == 404
    assert all(part in error for part in ("shop/gone", "node-1", "another node", "deleted"))
    expect(page.locator("#pod")).to_contain_text(error)


def test_a_missing_memory_figure_and_eviction_rank_say_why(page, visit, tree, serve, tmp_path):
    pods = write_pods(tmp_path / "pods.json", raw_pod("web"))
    tree.add(container_path("web"), 100)
    url = serve("--path.cgroup", tree.root, "--path.pods", pods).url
    eventually(lambda: get(f"{url}/api/v1/pods/shop/web")[0] == 200)

    visit(url=url)
    expect(page.locator(".note")).to_contain_text("no memory cgroup")
    turn_to(page, "shop/web")

    printed = " ".join(run("explain", "shop/web", "--url", url).stdout.split())
    for reason in (NO_MEMORY, "rank is unknown, because the memory usage"):
        expect(page.locator("section", has_text="On its node")).to_contain_text(reason)
        assert reason in printed


def test_each_cause_leads_with_the_verdict_and_says_what_explain_says(page, server, visit):
    visit(node.CALM)
    pods = *CAUSES.values(), node.NESTED, node.RESIZED
    shown = {}
    for pod in pods:
        turn_to(page, pod)
        shown[pod] = page.locator("#pod").inner_text()
        said = page.locator("#verdict, .meaning, .warning, summary").all_text_contents()
        printed = " ".join(run("explain", pod, "--url", server.url).stdout.split())
        printed = printed.replace("Warning: ", "")  # the page has a fix's warnings in one box
        printed = re.sub(r" throttlewatch try .*? -c \S+", "", printed)  # it has that apart
        assert [each for each in said if re.sub(r"^\d\. ", "", each) not in printed] == []

    assert all(MEANINGS[cause] in shown[pod] for cause, pod in CAUSES.items())
    assert shown[node.BURSTY].index("limit of container app was hit") < 150
    assert re.search(r"number \d+ of 110 to be evicted, where 1 goes first", shown[node.BURSTY])
    assert shown[node.POD_QUOTA].count("The 400m limit was hit") == 1
    assert "The pod's own limit rises to" in shown[node.NESTED]
    assert re.search(r"1\. Raise the CPU limit .* upper bound", shown[node.SATURATED])
    assert "has just changed" in shown[node.RESIZED]
    assert "300Ki of memory" in shown[node.NEGLIGIBLE]


def large_figure(page, title):
    return page.locator("dl > div", has_text=title).locator("dd")


@pytest.mark.parametrize("pod", [node.SATURATED, node.BURSTY, node.STARTUP, node.CONTENTION])
def test_the_advised_figure_is_what_the_open_patch_sets(page, visit, pod):
    visit()
    listed = row(page, pod).locator("td.advised .change").inner_text()

    turn_to(page, pod)

    patch = yaml.safe_load(page.locator("details[open] pre.yaml").inner_text())
    [container] = patch["spec"]["template"]["spec"]["containers"]
    kind = "requests" if pod == node.CONTENTION else "limits"
    assert listed == container["resources"][kind]["cpu"]
    expect(page.locator("details[open] .unchecked")).to_contain_text("autoscalers")
    assert large_figure(page, "Advised").inner_text().splitlines()[0] == listed


def test_a_refused_fix_gives_no_figure(page, server, visit):
    pod = detail(server, node.BURSTY)
    for fix in pod["containers"][0]["ways_out"]:
        fix["advised"] = fix["action"] == "remove_limit"

    with page.route("**/api/v1/pods/**", lambda route: route.fulfill(json=pod)):
        visit(node.BURSTY)

        expect(large_figure(page, "Advised")).to_have_text("see fixes")
        expect(page.locator("figure", has_text="What if")).not_to_contain_text("Advised")


def test_an_always_throttled_pod_has_the_delay_that_top_shows(page, server, visit):
    lines = run("top", "-A", "--url", server.url, env={"COLUMNS": "200"}).stdout.splitlines()
    [in_top] = (line.split()[-1] for line in lines if line.startswith(node.SATURATED))

    visit(query="&sort=-delay")

    assert names(page)[0] == node.SATURATED
    assert row(page, node.SATURATED).locator("td.delay").inner_text() == in_top == "backlog"
    turn_to(page, node.SATURATED)
    expect(large_figure(page, "Delay")).to_have_text(in_top)


def test_a_healthy_pod_is_advised_no_change(page, server, visit):
    assert detail(server, node.CALM)["containers"][0]["required_limit_cores"]

    visit()

    expect(row(page, node.CALM).locator("td.advised span")).to_have_text("no change")
    turn_to(page, node.CALM)
    expect(large_figure(page, "Advised")).to_have_text(re.compile("^no change"))
    expect(page.locator("details")).to_have_count(0)


def test_before_the_first_profile_there_is_no_advice(page, visit, tree, serve, tmp_path):
    pods = write_pods(tmp_path / "pods.json", raw_pod("web", {"app": resources("100m", "200m")}))
    tree.add(container_path("web"), 200)
    options = "--path.pods", pods, "--sample.window=10s", "--trace.budget=0"
    with tree.bursting(container_path("web")):
        visit(url=serve("--path.cgroup", tree.root, *options).url)
        expect(row(page, "shop/web").locator("td.advised")).to_have_text("none yet")
        turn_to(page, "shop/web")

        expect(large_figure(page, "Advised")).to_have_text("none yet")
        expect(page.locator("#fixes")).to_contain_text("no advice yet")
        assert not re.search("remove|raise|needs more", page.locator("#pod").inner_text(), re.I)


def test_the_period_plot_is_labelled_and_gives_values(page, server, visit):
    periods = detail(server, node.BURSTY)["containers"][0]["profile"]["periods"]
    visit(node.BURSTY)
    figure = page.locator("figure", has_text="Usage in each 100 ms period")
    plot, readout = figure.get_by_role("slider"), figure.locator(".readout")

    labels = set(plot.locator("text").all_text_contents())
    assert {"0", "200m", "400m", "0 s", "4 s", "CPU usage", "Time in the sample"} <= labels
    expect(figure).to_contain_text(re.compile(r"Sampled \d+ (s|min) ago"))
    plot.hover(position={"x": plot.bounding_box()["width"] * 0.305, "y": 100})
    expect(readout).to_contain_text(f"At 3 s: used {periods[30]['usage_cores'] * 1000:.0f}m")
    plot.press("Home")
    plot.press("ArrowRight")
    expect(readout).to_contain_text(f"At 0.1 s: used {periods[1]['usage_cores'] * 1000:.0f}m")


def test_the_period_plot_counts_as_the_kernel_does(page, visit, real_node, serve):
    path = real_node.container("web", 300, load=(0.08, 1.0))  # idle in most periods
    url = serve(*real_node.options, "--sample.window=10s").url
    visit("shop/web", url=url)
    caption = page.locator("figcaption", has_text="Usage in each")
    expect(caption).to_be_visible()

    hit, active = map(int, re.search(r"(\d+) of (\d+)", caption.inner_text()).groups())

    stat = real_node.cpu_stat(path)
    assert hit / active == pytest.approx(stat["nr_throttled"] / stat["nr_periods"], abs=0.1)


def test_a_limit_is_dragged_along_the_curve(page, server, visit):
    app = detail(server, node.BURSTY)["containers"][0]
    first, advised = app["profile"]["curve"][0], f"{app['advice']['limit_cores'] * 1000:.0f}m"
    visit(node.BURSTY)
    figure = page.locator("figure", has_text="What if the limit")
    plot, readout = figure.get_by_role("slider"), figure.locator(".readout")
    expect(figure).to_contain_text(re.compile(rf"Advised, {advised}: [0-4]\.\d% throttled"))
    expect(figure).to_contain_text("Alert threshold, 5%")
    expect(readout).to_contain_text(f"At {advised}")

    figure.locator(".handle").hover()
    page.mouse.down()
    page.mouse.move(plot.bounding_box()["x"] - 30, plot.bounding_box()["y"] + 50)
    page.mouse.up()
    page.mouse.move(0, 0)

    ratio, delay = first["throttle_ratio"], first["delay_seconds"]
    dragged = f"At 400m: {ratio:.1%} throttled, {delay * 1000:.0f} ms delay (p99)"
    expect(readout).to_have_text(dragged)
    with page.expect_response("**/api/v1/pods/**"):
        page.clock.fast_forward(5000)
    page.keyboard.press("ArrowRight")
    expect(readout).to_contain_text("At 410m")


def test_on_plain_http_the_buttons_copy_and_the_explain_command_works(page, server, visit):
    fix = detail(server, node.SATURATED)["words"]["fixes"][0]
    visit(node.SATURATED, url=f"http://{PLAIN_HOST}:{server.port}")
    assert page.evaluate("navigator.clipboard === undefined")
    assert copied(page, "YAML") == fix["yaml"]
    assert copied(page, "command") == fix["workload_command"]
    expect(page.get_by_text("on this node only")).to_be_visible()

    visit(node.SATURATED)
    result = run(*shlex.split(copied(page, "explain command"))[1:])

    assert node.SATURATED in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("pod", "scheme", "colour"),
    [("", "light", "rgb(255, 255, 255)"), (node.BURSTY, "dark", "rgb(13, 17, 23)")],
)
def test_on_a_phone_nothing_is_off_the_screen_or_tiny(page, visit, pod, scheme, colour):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme=scheme)
    visit(pod)

    boxes = page.locator("td.limit, td.cause, td.advised, dd, svg text").evaluate_all(
        "all => all.filter(each => each.textContent).map(each => each.getBoundingClientRect())"
    )

    assert len(boxes) > 30
    assert all(box["left"] >= 0 and box["right"] <= 390 for box in boxes)
    assert all(box["height"] >= 12 for box in boxes)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("body")).to_have_css("background-color", colour)


def test_old_samples_from_a_daemon_that_answers_do_not_look_live(page, visit, monkeypatch, server):
    stuck = LoopHealth(SAMPLER_LOOP, 0, False, 299.0, 300.0, 0.0, True)
    monkeypatch.setattr(server.supervisor, "health", lambda: [stuck])

    visit(node.CALM)

    expect(page.locator("#age")).to_have_text("Stale, 5 min old")
    expect(page.get_by_role("alert")).to_contain_text("no new sample")


def test_a_pod_that_goes_keeps_its_last_figures_as_such(page, visit, monkeypatch):
    visit(node.BURSTY)
    monkeypatch.setattr(Builder, "pod", lambda *_: None)

    page.clock.fast_forward(5000)

    expect(page.get_by_role("alert")).to_contain_text(re.compile(f"Not live.*{node.BURSTY}"))
    expect(page.locator("#verdict")).to_be_visible()


def test_a_restarted_daemon_with_only_another_fix_has_not_caught_up(page, server, visit):
    visit(node.BURSTY)
    pod = detail(server, node.BURSTY)
    app = pod["containers"][0]
    app["ways_out"] = [fix for fix in app["ways_out"] if fix["action"] != "raise_limit"]
    pod["words"]["fixes"] = [f for f in pod["words"]["fixes"] if f["action"] != "raise_limit"]
    restarted = {"Throttlewatch-Started-At": "1"}

    with page.route("**/api/v1/pods/**", lambda route: route.fulfill(json=pod, headers=restarted)):
        page.clock.fast_forward(5000)

        expect(page.get_by_role("alert")).to_contain_text("restarted")
        expect(page.locator("details[open] summary")).to_contain_text("Raise the CPU limit")


def test_selection_focus_and_scroll_outlast_refreshes_an_outage_and_back(page, server, visit):
    visit(query="&sort=-usage")
    link = page.get_by_role("link", name=node.RESIZED)
    link.focus()
    link.evaluate("link => { getSelection().selectAllChildren(link); scrollTo(0, 250) }")

    def all_is_in_place():
        expect(link).to_be_focused()
        assert page.evaluate(f"[{SELECTED}, scrollY]") == [node.RESIZED, 250]

    order, before = names(page), row(page, node.RESIZED).locator("td.usage").inner_text()
    server.scene.set_usage(server.scene.resized, 20)
    server.scene.advance(5)
    page.clock.fast_forward(5000)
    expect(row(page, node.RESIZED).locator("td.usage")).not_to_have_text(before)
    expect(page.locator("#age")).to_contain_text("Live")
    assert names(page) == order
    all_is_in_place()

    server.stop()
    try:
        page.clock.fast_forward(180_000)
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(page.locator("#age")).to_have_text(re.compile(r"Stale, [34] min old"))
        expect(page.locator("#age")).to_be_in_viewport()
        expect(page).to_have_title(re.compile("^Stale"))
        all_is_in_place()
    finally:
        server.start()
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_be_hidden()
    all_is_in_place()

    page.keyboard.press("Enter")
    expect(page.locator("#pod h1")).to_have_text(node.RESIZED)
    assert page.evaluate("scrollY") == 0
    page.go_back()
    all_is_in_place()


def test_a_selected_sentence_stays_selected_while_its_figures_change(page, server, visit):
    visit(node.RESIZED)
    verdict = page.locator("#verdict")
    before = verdict.inner_text()
    verdict.click(click_count=3)

    server.scene.advance(5)
    page.clock.fast_forward(5000)

    expect(verdict).not_to_have_text(before)
    assert page.evaluate(SELECTED).strip() == verdict.inner_text()


def test_no_pods_a_young_window_and_unreadable_counters_are_no_all_clear(
    page, visit, tree, serve, tmp_path
):
    pods = write_pods(tmp_path / "pods.json", raw_pod("young"), raw_pod("broken"))
    visit(url=serve("--path.cgroup", tree.root, "--path.pods", pods).url)
    expect(page.get_by_text("No pod has cgroups on this machine")).to_be_visible()

    for name in ("young", "broken"):
        tree.add(container_path(name), 100)
    tree.write(container_path("broken"), {"cpu.stat": "junk"})

    summary = "Of 2 pods, it is too early to tell for 1, and 1 cannot be read."
    expect(page.locator("#list h1")).to_have_text(summary)
    expect(page.get_by_text("s measured so far")).to_be_visible()
    expect(page.get_by_text("Throttling can go unseen").first).to_be_visible()
    page.get_by_role("link", name="shop/broken").click()
    expect(page.locator("#verdict")).to_contain_text("cannot be read")
