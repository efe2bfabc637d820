"""The page at /play, in Chromium. Pictures of it are left in the tests' temporary folders."""

from contextlib import closing

import pytest
from browser import Browser
from http_asking import ask, run, until

from olap.server.users import Account, Users, hash_password

CONTROL, SHIFT = 2, 8
MARKUP = "<img src=x onerror=document.title=1>"
REPORT = """-- Revenue by region
SELECT region, count() AS orders, sum(amount) AS revenue, max(day) AS latest,
       groupUniqArray(3)(shop) AS shops
FROM sales JOIN shops USING (shop)
WHERE day >= '2024-02-01' AND amount > 10
GROUP BY region WITH TOTALS ORDER BY revenue DESC"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("chromium"))) as made:
        yield made


@pytest.fixture(scope="module")
def shop(server):
    for statement in (
        "CREATE TABLE sales (day Date, shop UInt16, amount Decimal(9, 2))"
        " ENGINE = MergeTree ORDER BY day",
        "INSERT INTO sales SELECT toDate('2024-01-01') + number % 90, number % 40,"
        " number % 977 / 4 FROM numbers(200000)",
        "CREATE TABLE shops (shop UInt16, region LowCardinality(String))"
        " ENGINE = MergeTree ORDER BY shop",
        "INSERT INTO shops SELECT number, ['north', 'south', 'east', 'west'][number % 4 + 1]"
        " FROM numbers(40)",
        "CREATE DATABASE odd",
        f"CREATE TABLE odd.`{MARKUP}\\`` ENGINE = Memory AS SELECT 7 AS `{MARKUP}`",
    ):
        run(server, statement)
    return server


@pytest.fixture
def page(browser, shop):
    origin = f"http://127.0.0.1:{shop.http_port}/"
    browser.events.clear()
    browser.visit(f"{origin}play")
    until(lambda: browser.texts("#tables summary"))
    yield browser
    assert browser.evaluate("document.title") == "olap"
    for event in browser.events:
        assert event["method"] != "Runtime.exceptionThrown", event
        assert event["params"].get("entry", {}).get("source") != "security", event
        url = event["params"].get("request", {}).get("url", origin)
        assert url.startswith(("http://127.0.0.1:", "data:"))


def status_after(page, query: str | None = None, modifiers: int = CONTROL) -> str:
    if query:
        page.fill("#query", query)
        page.press("Enter", modifiers)
    until(lambda: not page.texts("#run:disabled"))
    return page.texts("#status")[0]


def test_the_page_may_load_nothing_else(server):
    answer = ask(server, path="/play")
    policy = answer.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert "http://" not in answer.text and "https://" not in answer.text


def test_a_report_and_its_plan(page, tmp_path):
    page.click("#tables summary")
    assert page.texts("#tables [open] .column span") == [
        "day",
        "Date",
        "shop",
        "UInt16",
        "amount",
        "Decimal(9, 2)",
    ]
    assert status_after(page, REPORT).startswith("4 rows · ")
    assert sorted(page.texts("tbody td:nth-child(2)")) == ["east", "north", "south", "west"]
    assert page.texts("tfoot th") == ["Totals"]
    page.save_picture(tmp_path / "result.png")
    assert status_after(page, REPORT.replace(" WITH TOTALS", ""), CONTROL | SHIFT).startswith(
        "Profiled"
    )
    assert any(each.startswith("Scan sales") for each in page.texts(".operator td:first-child"))
    assert all(each.endswith(" ms") for each in page.texts(".operator td:nth-child(3)"))
    page.save_picture(tmp_path / "plan.png")


def test_values_are_exact_and_stay_text(page):
    status_after(
        page, rf"SELECT 18446744073709551615, '{MARKUP}\t\\N\n', NULL, ['\''] AS `{MARKUP}`"
    )
    assert page.texts("tbody td") == ["18446744073709551615", f"{MARKUP}\t\\N\n", "NULL", r"['\'']"]
    assert page.texts(".null") == ["NULL"]
    assert status_after(page, f"SELECT `{MARKUP}`").startswith("Failed")
    assert MARKUP in page.texts("#error:not([hidden])")[0]
    status_after(page, f"SELECT '{MARKUP}' FORMAT CSV")
    assert page.texts("#output pre") == [f'"{MARKUP}"\n']
    page.fill("#filter", "onerror")
    page.click("#tables summary button")
    assert status_after(page).startswith("1 row · ")
    assert (page.texts("tbody td"), page.texts("img")) == (["7"], [])


def test_an_endless_query_is_cut_short_or_cancelled(page, shop):
    status = status_after(page, "SELECT number FROM numbers(1000000000000)")
    assert status.startswith("The first 1,000 rows; there are more")
    until(lambda: not shop.service.activity.running())
    page.fill("#query", "SELECT sum(sipHash64(number)) FROM numbers(1000000000000)")
    page.click("#run")
    until(shop.service.activity.running)
    page.press("Escape")
    assert status_after(page).startswith("Cancelled")
    until(lambda: not shop.service.activity.running())


def test_a_write_refreshes_the_tables(page):
    assert status_after(page, "CREATE TABLE zebras (n Int8) ENGINE = Memory").startswith("Done")
    until(lambda: "zebras" in page.texts("#tables summary span"))
    assert status_after(page, "INSERT INTO zebras VALUES (1), (2)").startswith("2 rows written")


def test_signing_in(page, start_server):
    guarded = start_server(users=Users({"ana": Account(hash_password("sé cret"))}))
    page.visit(f"http://127.0.0.1:{guarded.http_port}/play")
    until(lambda: page.texts("#server") == ["Not connected"])
    page.fill("#user", "ana")
    page.fill("#password", "sé cret")
    page.click("#login button")
    until(lambda: page.texts("#server")[0].startswith("ana at "))
    status_after(page, "SELECT currentUser()")
    assert page.texts("tbody td") == ["ana"]
    assert "cret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage, location])")
