"""Two gateways and two control planes under load, while each process crashes and each engine goes away in turn."""

import json
import re
import signal
import urllib.request
import zipfile
from collections import Counter
from contextlib import contextmanager

import pytest
from exports import verified_export
from installation import eventually
from load import BUDGET_TOKENS, CUT_OFF, DOMAIN, Load, Provider, mark_in, streamed_text
from samples import CREDENTIAL, EMAIL
from wire import INPUT_TOKENS, OUTPUT_TOKENS

EVERYTHING = ("plain", "named", "budget", "approval")


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.resume.set()


def test_the_promises_hold_through_every_fault(fleet, postgres, redis, opensearch, provider):
    database = postgres.new_database()
    for _ in range(2):
        control = fleet.control("--database-url", database, "--search-url", opensearch.url)
        fleet.gateway("--redis-url", redis.url, control=control)
    tenant = fleet.tenant(provider)
    load = Load(fleet, tenant, spenders=1 + len([*fleet.gateways, *fleet.controls, postgres, redis, opensearch]))

    @contextmanager
    def outage(server, end):
        # A new budget is partly used when the fault comes.
        load.spender += 1
        load.goes_on("budget")
        load.down.add(server)
        end()
        yield
        server.start()
        load.down.remove(server)
        load.goes_on(*EVERYTHING)

    with load:
        load.goes_on(*EVERYTHING)
        interrupted = []
        for gateway in fleet.gateways:
            interrupted.append(mark := load.new_mark())
            load.pool.submit(load.send, "stalled", gateway, load.support, "Stall", mark)
            eventually("the provider to have the call", lambda: interrupted[-1] in provider.calls())
            with outage(gateway, gateway.kill):
                load.goes_on(*EVERYTHING)
        for control in fleet.controls:
            with outage(control, control.kill):
                load.goes_on(*EVERYTHING)
        with outage(postgres, postgres.stop):
            load.goes_on("plain", "named", "budget")
            fails_closed(provider, [load.hold("held request", gateway) for gateway in fleet.gateways])
        with outage(redis, redis.stop):
            load.goes_on("plain")
            fails_closed(provider, [step(gateway) for step in (load.named, load.spend) for gateway in fleet.gateways])
        with outage(opensearch, opensearch.stop):
            load.goes_on(*EVERYTHING)
            assert tenant.reviewer.status("GET", "/traces?q=write") == 503

    # A counter that a fault had lost would let these through, past the budget.
    for key in load.spenders:
        for gateway in fleet.gateways:
            eventually("the budget's end", lambda at=gateway, key=key: load.spend(at, key).ending == "budget_exceeded")
    assert [gateway.stop() for gateway in fleet.gateways] == [0, 0]
    events = verified_events(fleet, tenant)

    each_call_has_one_trace(load, provider, events, interrupted)
    values_stayed_in(load, provider)
    no_approval_was_used_twice(load, provider, events)
    no_budget_was_overspent(load, provider)
    assert {call.ending for call in load.calls if call.kind == "plain" and call.to_a_ready_gateway} <= {"ok", "cut off"}
    for control in fleet.controls:
        search = tenant.at(control, "reviewer")
        eventually("the index", lambda search=search: search("GET", "/traces")["total"] == len(events["trace"]), 90)


def fails_closed(provider, calls):
    assert {(call.answer.status, call.ending) for call in calls} == {(503, "unavailable")}
    assert not {call.mark for call in calls} & set(provider.calls())


def verified_events(fleet, tenant):
    """The events of an export that verifies, by kind. Each has its entry's excerpt."""
    export = verified_export(tenant, fleet.controls[-1], excerpts=True)
    events = {}
    with zipfile.ZipFile(export) as archive:
        for record in map(json.loads, archive.read("events.jsonl").splitlines()):
            [(kind, event)] = record["entry"]["event"].items()
            events.setdefault(kind, []).append({**event, "excerpt": record.get("excerpt", {}).get("value")})
    return events


def each_call_has_one_trace(load, provider, events, interrupted):
    ids = Counter(trace["id"] for trace in events["trace"])
    assert max(ids.values()) == 1
    assert {call.answer.headers["x-cordon-trace"] for call in load.calls if call.ending == "ok"} <= set(ids)
    marked = [(mark_in(trace["excerpt"]), trace) for trace in events["trace"] if trace["excerpt"]]
    traces, sent = Counter(mark for mark, _ in marked), Counter(call.mark for call in load.calls)
    # Only the retries of a held call share a mark. For every other call, all three numbers are 1.
    for mark, reached in provider.calls().items():
        assert reached <= traces[mark] <= sent[mark], mark
    assert [trace["incomplete"] for mark, trace in marked if mark in interrupted] == [True, True]


def values_stayed_in(load, provider):
    assert [text for text in provider.requests if DOMAIN in text or CREDENTIAL in text] == []
    # Each call of the conversation brings a new address, so no two may get the same placeholder.
    named = {call.mark: call for call in load.calls if call.kind == "named"}
    placeholders = [re.search(r"<EMAIL_\d+>", text)[0] for text in provider.requests if mark_in(text) in named]
    assert len(set(placeholders)) == len(placeholders)
    assert all(f"{mark}@{DOMAIN}" in call.answer.text for mark, call in named.items() if call.ending == "ok")


def no_approval_was_used_twice(load, provider, events):
    assert max(Counter(call.mark for call in load.calls if call.released).values()) == 1
    reached = provider.calls()
    assert max(reached[call.mark] for call in load.calls if call.kind == "held request") == 1
    assert (
        max(Counter(event["approval"] for event in events["approval"] if event["change"] == "released").values()) == 1
    )


def no_budget_was_overspent(load, provider):
    reached = provider.calls()
    for key in load.spenders:
        calls = sum(reached[call.mark] for call in load.calls if call.key == key)
        assert 0 < calls * (INPUT_TOKENS + OUTPUT_TOKENS) <= BUDGET_TOKENS


def test_sigterm_drains_an_open_stream_and_the_spool(fleet, provider):
    fleet.control()
    gateway, tenant = fleet.gateway(), fleet.tenant(provider)
    said = f"Stall mark0, then write to {EMAIL}. " + "And so on. " * 20
    body = {"model": "gpt-test", "stream": True, "messages": [{"role": "user", "content": said}]}
    headers = {"authorization": f"Bearer {tenant.agent_key()}", "content-type": "application/json"}
    request = urllib.request.Request(f"{gateway.url}/v1/chat/completions", json.dumps(body).encode(), headers)

    def takes_no_calls():
        try:
            return not gateway.answers()
        except CUT_OFF:
            return True

    with urllib.request.urlopen(request, timeout=60) as stream:
        begun = stream.readline()
        gateway.process.send_signal(signal.SIGTERM)
        eventually("the gateway to take no more calls", takes_no_calls)
        provider.resume.set()
        assert streamed_text((begun + stream.read()).decode()) == said

    assert gateway.process.wait(timeout=60) == 0
    trace = tenant.reviewer("GET", f"/traces/{stream.headers['x-cordon-trace']}")
    assert (trace["result"]["status"], trace["result"]["stop_reason"]) == (200, "stop")
