"""The overview's figures, and the calls behind them."""

from traffic import await_total, call, send_mix
from wire import Turn


def test_each_figure_leads_to_its_calls(visit, tenant, provider):
    reviewer = visit("reviewer")
    page = reviewer.page
    reviewer.open("/overview")
    assert "Send your first call" in reviewer.text()
    assert f"{tenant.gateway}/v1" in reviewer.text()
    reviewer.check("overview empty")

    rule = {"id": "refunds", "tool": "refund", "action": "approve", "approval": {"hold": "50ms"}}
    tenant.author("PUT", "/policies/refunds", {"rules": [rule]})
    key = send_mix(tenant, provider)
    provider.script.append(Turn("", "refund", {"amount": 500}))
    call(tenant, key, "Refund the order")
    await_total(tenant, 8)
    for selector, title, count in [
        (".figure", "in this period", 8),
        (".figure", "Redacted", 2),
        (".figure", "Injection", 1),
        (".figure", "Held for approval", 1),
        (".ranking a", "EMAIL", 2),
        (".ranking a", "retired-model", 1),
        (".ranking a", "gpt-<img", 1),
    ]:
        reviewer.open("/overview")
        figure = page.locator(selector, has_text=title)
        assert figure.locator(".number").inner_text() == str(count), title
        with page.expect_navigation():
            figure.click()
        assert page.locator("a[data-item]").count() == count, title

    admin = visit("admin")
    admin.open("/overview?from=15m")
    assert admin.page.locator(".figure", has_text="Waiting approvals").locator(".number").inner_text() == "1"
    assert "100,000 tokens per day" in admin.text()
    assert admin.page.locator(".ranking a", has_text="tokens").count() == 1
    assert "healthy" in admin.page.locator("p", has_text="Built-in gateway").inner_text()
    assert admin.page.get_by_role("group", name="Latency over time").locator("a").count() > 0
    admin.check("overview")

    assert admin.open("/overview?from=2020-01-01&to=2020-01-02") == 200
    assert "No sensitive data was found" in admin.text()
    assert admin.open("/overview?from=soon") == 400
    assert "From: expected" in admin.text()
