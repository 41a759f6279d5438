"""A reviewer searches, narrows, follows and looks up."""

from playwright.sync_api import expect
from traffic import EMAIL, await_total, call, send_mix
from visitor import HOSTILE


def rows(visitor):
    return visitor.page.locator("a[data-item]")


def search(visitor, query):
    visitor.page.get_by_role("searchbox").fill(query)
    visitor.press("Search")


def click(visitor, link):
    with visitor.page.expect_navigation():
        link.click()


def test_a_reviewer_searches_and_narrows(visit, tenant, provider):
    reviewer = visit("reviewer")
    page = reviewer.page
    reviewer.open("/traces")
    assert "No calls yet" in reviewer.text()
    send_mix(tenant, provider)
    reviewer.open("/traces")
    assert rows(reviewer).count() == 7
    reviewer.check("traces")

    click(reviewer, page.locator(".facet a", has_text="gpt-<img"))
    assert rows(reviewer).count() == 1
    reviewer.follow("Remove model:")
    reviewer.follow("Exclude decision:redacted")
    assert rows(reviewer).count() == 5

    search(reviewer, "invoice <EMAIL_1>")
    assert page.locator("mark .chip").all_inner_texts() == ["<EMAIL_1>"] * 2
    assert page.locator("mark", has_text="invoice").count() == 2
    assert EMAIL not in page.content()

    # A filter applies to both sides of an OR.
    search(reviewer, "quarter OR invoice")
    click(reviewer, page.locator(".facet a", has_text="redacted"))
    expect(page.get_by_role("searchbox")).to_have_value("(quarter OR invoice) decision:redacted")
    assert rows(reviewer).count() == 2
    search(reviewer, "quarter")
    reviewer.follow("15m")
    click(reviewer, page.locator(".chart a"))
    assert "to=" in page.url
    assert rows(reviewer).count() == 1
    page.locator(".period summary").click()
    page.get_by_text("Query syntax").click()
    reviewer.check("traces narrowed")
    page.get_by_label("From", exact=True).fill("2020-01-01")
    page.get_by_label("To", exact=True).fill("2020-01-02")
    reviewer.press("Apply")
    assert "No calls match" in reviewer.text()

    search(reviewer, f"é modle:x {HOSTILE.replace(chr(34), '')}")
    assert "did you mean `model:`" in page.get_by_role("alert").inner_text()
    assert page.locator("mark.fault").inner_text() == "modle:x"
    assert page.get_by_role("searchbox").input_value().startswith("é modle:x <img")
    reviewer.check("traces bad query")
    assert reviewer.open("/traces?from=yesterday") == 400
    assert "From: expected" in reviewer.text()


def test_the_tail_is_live_and_older_calls_are_a_page_away(visit, tenant):
    key, reviewer = tenant.agent_key(), visit("reviewer")
    reviewer.open("/traces")
    reviewer.follow("Live tail")
    for number in range(52):
        assert call(tenant, key, f"ticket {number}") == 200
    await_total(tenant, 53)
    expect(reviewer.page.get_by_role("heading", name="53 calls")).to_be_visible(timeout=20_000)
    assert rows(reviewer).count() == 50
    reviewer.follow("Older")
    assert reviewer.page.locator("td.excerpt").all_inner_texts()[:2] == ["ticket 1", "ticket 0"]


def test_a_value_is_looked_up_and_never_shown(visit, tenant, provider):
    send_mix(tenant, provider)
    reviewer = visit("reviewer")

    def look_up(value):
        reviewer.open("/lookup")
        reviewer.page.get_by_label("Value").fill(value)
        reviewer.press("Look up")
        assert value not in reviewer.page.content() + reviewer.page.url
        return reviewer.text()

    assert "needs a letter or digit" in look_up("?!?")
    unknown = look_up("Bluebird")
    assert "Not recognised" in unknown
    assert "does not mean that it was never sent" in unknown
    known = look_up(EMAIL)
    assert "Found in 2 calls" in known
    assert "Recognised as EMAIL" in known
    reviewer.check("lookup")
    reviewer.follow('order "17" <b>')
    assert rows(reviewer).count() == 2

    approver = visit("approver")
    assert [approver.open(path) for path in ("/traces", "/lookup", "/overview")] == [403] * 3
