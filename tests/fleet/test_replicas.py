"""Several control planes on one PostgreSQL database, each with a gateway."""

import html
import re
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from exports import verified_export
from installation import eventually
from wire import Turn


@pytest.fixture
def tenant(fleet, postgres, provider):
    url = postgres.new_database()
    for control in [fleet.control("--database-url", url, wait=False) for _ in range(2)]:
        control.start()
    for control in fleet.controls:
        fleet.gateway(control=control)
    return fleet.tenant(provider)


def traces(tenant, control, word):
    return tenant.at(control, "reviewer")("GET", f"/traces?q={word}&limit=100")["items"]


def test_calls_and_changes_through_both_make_one_log(fleet, tenant):
    key = tenant.agent_key()

    def work(number):
        assert fleet.gateways[number % 2].chat(key, f"zeppelin {number}").status == 200
        tenant.at(fleet.controls[number % 2], "admin")("POST", "/keys", {"name": f"k{number}", "role": "reviewer"})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(60)))

    earlier = None
    for control in fleet.controls:
        eventually("every trace", lambda control=control: len(traces(tenant, control, "zeppelin")) == 60)
        earlier = verified_export(tenant, control, earlier)


def test_a_decision_and_a_revocation_reach_the_other_replicas_gateway(fleet, tenant, provider):
    tenant.author("PUT", "/policies/refunds", {"rules": [{"id": "refunds", "tool": "refund", "action": "approve"}]})
    key, far = tenant.agent_key(), fleet.gateways[1]
    provider.turn = Turn("Refunding.", "refund", {"amount": 900})

    with ThreadPoolExecutor() as pool:
        call = pool.submit(far.chat, key, "Refund it.")
        [approval] = eventually("the approval", lambda: tenant.approver("GET", "/approvals?status=pending")["items"])
        path = f"/approvals/{approval['id']}"
        eventually("the wait to show", lambda: tenant.approver("GET", path)["waiting"])
        tenant.approver("POST", f"{path}/decision", {"decision": "approve", "digest": approval["digest"]})
        # Well before a long poll would end by itself.
        assert call.result(timeout=10).json["choices"][0]["finish_reason"] == "tool_calls"

    [agent] = [it for it in tenant.admin("GET", "/keys")["items"] if it["role"] == "agent"]
    tenant.admin("DELETE", f"/keys/{agent['id']}")
    eventually("the revocation", lambda: not far.knows(key), seconds=10)


def test_each_webhook_message_is_sent_once(fleet, tenant, receiver):
    tenant.admin("PUT", "/webhooks/desk", {"url": f"{receiver.url}/hook"})
    for number in range(20):
        tenant.at(fleet.controls[number % 2], "admin")("POST", "/webhooks/desk/ping")

    def statuses():
        return [it["status"] for it in tenant.admin("GET", "/webhooks/desk/deliveries")["items"]]

    eventually("the deliveries", lambda: statuses() == ["delivered"] * 20)
    assert len({receiver.take().headers["webhook-id"] for _ in range(20)}) == 20
    assert receiver.received.empty()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_without_postgres_the_api_answers_503_and_calls_go_on(fleet, tenant, postgres, end):
    key, base = tenant.agent_key(), f"/api/v1/tenants/{tenant.slug}"
    getattr(postgres, end)()

    for control, gateway in zip(fleet.controls, fleet.gateways, strict=True):
        answer = control.request("GET", f"{base}/keys", tenant.admin.key)
        assert (answer.status, answer.json["detail"]) == (503, "the database is unavailable; try again shortly")
        assert control.request("GET", f"/t/{tenant.slug}/overview").status == 503
        assert control.request("GET", "/readyz").status == 503
        assert gateway.chat(key, "zeppelin").status == 200

    postgres.start()
    for control in fleet.controls:
        eventually("readiness", control.is_ready)
        eventually("both traces", lambda control=control: len(traces(tenant, control, "zeppelin")) == 2, seconds=60)
    tenant.agent_key("later")
    verified_export(tenant, fleet.controls[1])


def test_a_session_from_one_replica_opens_the_consoles_pages_on_the_other(fleet, tenant, provider):
    tenant.author("PUT", "/policies/refunds", {"rules": [{"id": "refunds", "tool": "refund", "action": "approve"}]})
    provider.turn = Turn("Refunding.", "refund", {"amount": 900})
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    browser.open(f"{fleet.controls[0].url}/sign-in", urllib.parse.urlencode({"key": tenant.admin.key}).encode())
    with ThreadPoolExecutor() as pool:
        pool.submit(fleet.gateways[0].chat, tenant.agent_key(), "zeppelin")
        [approval] = eventually("the approval", lambda: tenant.approver("GET", "/approvals?status=pending")["items"])
        tenant.approver(
            "POST", f"/approvals/{approval['id']}/decision", {"decision": "reject", "digest": approval["digest"]}
        )
    [trace] = eventually("the trace", lambda: traces(tenant, fleet.controls[1], "zeppelin"))

    base = f"/t/{tenant.slug}"
    links, seen = [f"{base}/overview", f"{base}/approvals/{approval['id']}"], set()
    while links:
        link = links.pop()
        # One visit for each page and set of parameters, or the filters would never end.
        url = urllib.parse.urlsplit(link)
        if (kind := (url.path, *urllib.parse.parse_qs(url.query))) not in seen:
            seen.add(kind)
            page = browser.open(fleet.controls[1].url + link, timeout=30)
            assert "/sign-in" not in page.url
            links += map(html.unescape, re.findall(rf'href="({base}/[^"#]*)', page.read().decode()))
    assert {f"{base}/traces/{trace['id']}", f"{base}/policies/refunds"} <= {path for path, *_ in seen}


def test_a_replica_needs_the_installations_master_key(fleet, postgres):
    def refusal(**key):
        replica = fleet.control("--database-url", url, wait=False, env=key)
        assert replica.process.wait(timeout=30) == 1
        assert not list(replica.folder.rglob("master.key"))
        return replica.log

    url, key = postgres.new_database(), fleet.secrets.pop("CORDON_MASTER_KEY")
    assert "set CORDON_MASTER_KEY to what `openssl rand" in refusal()
    fleet.control("--database-url", url, env={"CORDON_MASTER_KEY": key})
    assert "set CORDON_MASTER_KEY to the key of its first start" in refusal()
    assert "needs another master key" in refusal(CORDON_MASTER_KEY="A" * 43 + "=")
