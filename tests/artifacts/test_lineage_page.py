"""The lineage page, in Chromium, as a file."""

import json
import shutil

import pytest

from paths import EXAMPLE

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "these tests need chromium"
    with sync_playwright() as driver:
        no_network = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield driver.chromium.launch(executable_path=program, args=[no_network])


@pytest.fixture
def visit(browser, folder):
    """Any error, dialog or request for another file fails the test."""
    page, trouble = browser.new_page(viewport={"width": 1400, "height": 800}), []
    file = folder.path / "lineage.html"
    page.set_default_timeout(15_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda r: r.url.startswith(file.as_uri()) or trouble.append(r.url))

    def visit(*arguments):
        assert folder.napkin("lineage", "graph", "-o", file, *arguments).status < 2
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []


def boxes(page):
    return set(page.locator(".box .name").all_text_contents())


def find(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    page.locator("h2", has_text=text).wait_for()


def test_a_click_shows_what_is_above_and_below_and_back_returns(folder, visit):
    folder.copy(EXAMPLE)
    page = visit()
    everything = boxes(page)
    page.locator(".box", has_text="staging.stations").click()
    page.locator("h2", has_text="staging.stations").wait_for()
    assert boxes(page) == {"raw.stations", "staging.stations", "reports.station_balance"}
    assert page.text_content(".sql") == folder.read("sql/staging/stations.sql")
    assert "dry_run" in page.locator("#panel .check.passed").first.inner_text()
    page.go_back()
    page.locator("#scope").wait_for(state="hidden")
    assert boxes(page) == everything


def test_a_columns_focus_agrees_with_up_and_down(folder, visit):
    folder.copy(EXAMPLE)
    page, column = visit(), "core.trips.fare_cents"
    find(page, column)
    assert page.locator(".arrow.join").count() == 2
    assert "unlock_cents" in page.text_content(".line.marked")
    for role in ("filter", "join", "group", "order"):
        page.uncheck(f"#roles [value={role}]")
    listed = [folder.napkin("lineage", way, "-rt", column).json for way in ("up", "down")]
    assert set(page.locator(".row title").all_text_contents()) == {column, *listed[0], *listed[1]}


def test_a_field_of_a_struct_is_followed_alone(folder, visit):
    folder.spec("sources: {s: {columns: {a: int, b: int}}}\ntables: {t: {}, u: {}}")
    folder.sql("t", "select {'x': a, 'y': b} as pair from s")
    folder.sql("u", "select pair.x as x from t")
    rows = visit("-t", "u.x").locator(".row title").all_text_contents()
    assert rows == ["s.a", "t.pair", "u.x"]


def test_failed_and_blocked_checks_show_their_messages(folder, visit):
    folder.spec("sources: {s: {columns: {id: int}}}\ntables: {a: {}, b: {}}")
    folder.sql("a", "select idd from s")
    folder.sql("b", "select * from a")
    page = visit("-t", "a")
    assert 'did you mean "id"?' in page.inner_text(".check.failed")
    assert "1 check failed" in page.inner_text("#tally")
    page.click(".box.blocked")
    assert "blocked by tables::a::dry_run" in page.locator(".check.blocked").first.inner_text()


def test_hostile_looking_names_and_sql_stay_text(folder, visit):
    name, column = "<img src=x onerror=alert(1)>&#a=b", "</script><b>__proto__"
    sql = f"select 1 as \"{column}\", '<!--<script>' as constructor -- ]]> <i>\n"
    table = {"create_action": {"sql_query": {"query": sql}}, "description": name, "tags": [name]}
    folder.spec({"app_name": "</title><u>", "tables": {name: table}})
    page = visit()
    assert (page.title(), boxes(page)) == ("</title><u>: lineage", {name})
    find(page, name)
    assert page.text_content(".sql") == sql
    find(page, column)
    assert page.inner_text("h2") == f"{name}.{column}"
    assert page.locator("img, u, #panel i, b b").count() == 0


def test_a_drag_pans_without_choosing_and_the_wheel_zooms(folder, visit):
    folder.copy(EXAMPLE)
    page = visit()
    box = page.locator(".box").first
    before = box.bounding_box()
    page.mouse.move(before["x"] + 10, before["y"] + 10)
    page.mouse.down()
    page.mouse.move(before["x"] + 110, before["y"] + 10, steps=5)
    page.mouse.up()
    assert box.bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=3)
    assert "#" not in page.url
    page.mouse.wheel(0, -300)
    page.wait_for_function("() => camera.scale > fittingScale()")
    assert box.bounding_box()["width"] > 1.5 * before["width"]


def test_a_thousand_tables_are_drawn_apart_and_a_focus_starts_small(folder, visit):
    def inputs(n):
        return {f"t{(n // 100 - 1) * 100 + n * step % 100}": {"uri": ""} for step in (1, 3, 7)}

    links = {f"t{n}": inputs(n) if n >= 100 else {} for n in range(1000)}
    links["t0"] = {"t900": {"uri": ""}}
    folder.write("map.json", json.dumps(links))
    page = visit("-l", "map.json")
    places = page.eval_on_selector_all(".box", "all => all.map(b => b.getAttribute('transform'))")
    assert len(set(places)) == 1000
    find(page, "t501")
    near = boxes(page)
    assert set(links["t501"]) < near and len(near) <= 40
    page.select_option("#depth", label="all")
    assert near < boxes(page)
