"""Cordon's main job, as each SDK sees it, buffered and streamed."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from installation import eventually
from samples import CREDENTIAL, EMAIL
from sdk_agents import TOOL
from standardwebhooks import Webhook
from wire import INPUT_TOKENS, OUTPUT_TOKENS, Turn

PERSONAL = {
    "EMAIL": EMAIL,
    "PHONE": "+44 20 7183 8750",
    "CARD": "4539 1488 0343 6467",
    "IBAN": "DE89 3704 0044 0532 0130 00",
    "IP_ADDRESS": "81.2.69.142",
}


def test_the_printed_curl_line_works_as_pasted(cordon):
    pasted = subprocess.run(f"curl {cordon.printed('curl')}", shell=True, check=True, capture_output=True, timeout=30)
    said = json.loads(pasted.stdout)["choices"][0]["message"]["content"]
    assert "ada@example.com" in said
    assert "EMAIL_1" in said


def test_the_provider_gets_placeholders_and_the_agent_real_values(cordon, agent, provider):
    real = ", ".join(PERSONAL.values())
    placeholders = ", ".join(f"<{kind}_1>" for kind in PERSONAL)
    provider.turn = Turn(f"Noted {placeholders}. Use {CREDENTIAL} now.", TOOL, {"customer": "<EMAIL_1>", "amount": 5})

    reply = agent.ask(f"Grüße! File {real} with {CREDENTIAL} today.", system=f"You serve {EMAIL}.")

    sent = provider.take()
    assert sent.json["messages"][-1]["content"] == f"Grüße! File {placeholders} with [REDACTED:API_KEY] today."
    assert "You serve <EMAIL_1>." in sent.text
    assert "provider-key" in str(sent.headers)
    assert agent.client.api_key not in str(sent.headers)
    assert reply == Turn(f"Noted {real}. Use [REDACTED:API_KEY] now.", TOOL, {"customer": EMAIL, "amount": 5})
    for value in [*PERSONAL.values(), CREDENTIAL, agent.client.api_key]:
        assert cordon.files_holding(value) == []


def test_a_reviewer_finds_the_call_without_its_values_or_its_reply(agent, provider, tenant):
    provider.turn = Turn("The marmalade is on its way.")
    agent.ask(f"Send the zeppelin to {EMAIL}. " + "Then wait. " * 500)

    trace = tenant.finished_trace("zeppelin")
    assert (trace["agent"], trace["decision"]) == ("support", "redacted")
    assert "Send the zeppelin to <EMAIL_1>." in trace["excerpt"]
    assert len(trace["excerpt"]) <= 4000
    result = trace["result"]
    assert (result["usage"]["input_tokens"], result["usage"]["output_tokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert result["stop_reason"] == agent.stop_reason
    assert EMAIL not in json.dumps(trace)
    assert "marmalade" not in json.dumps(trace)


def test_a_held_call_returns_once_a_person_approves(cordon, agent, provider, receiver, tenant):
    secret = tenant.admin("PUT", "/webhooks/desk", {"url": f"{receiver.url}/hook", "format": "standard"})["secret"]
    arguments = {"customer": "<EMAIL_1>", "amount": 900, "reason": "It broke. " * 40}
    provider.turn = Turn("Refunding.", TOOL, arguments)

    with ThreadPoolExecutor() as pool:
        call = pool.submit(agent.ask, f"Refund {EMAIL} in full.")
        delivery = receiver.take()
        approval = Webhook(secret).verify(delivery.text, delivery.headers)["data"]
        assert not call.done()
        decision = {"decision": "approve", "digest": approval["digest"]}
        tenant.approver("POST", f"/approvals/{approval['id']}/decision", decision)
        assert call.result() == Turn("Refunding.", TOOL, {**arguments, "customer": EMAIL})

    assert approval["summary"].startswith(TOOL)
    assert "<EMAIL_1>" in approval["summary"]
    assert len(approval["summary"].removeprefix(TOOL).lstrip()) <= 160
    assert EMAIL not in delivery.text
    assert provider.received.qsize() == 1
    assert cordon.files_holding(EMAIL) == []


def test_a_rejected_call_never_reaches_the_agent(agent, provider, tenant):
    provider.turn = Turn("Refunding.", TOOL, {"customer": "<EMAIL_1>", "amount": 900})

    with ThreadPoolExecutor() as pool:
        call = pool.submit(agent.ask, f"Refund {EMAIL} in full.")
        [approval] = eventually("the approval", lambda: tenant.approver("GET", "/approvals?status=pending")["items"])
        decision = {"decision": "reject", "digest": approval["digest"], "comment": "Smells odd."}
        tenant.approver("POST", f"/approvals/{approval['id']}/decision", decision)
        reply = call.result()

    assert reply.tool is None
    assert "Large refunds need a manager." in reply.text
    assert "Smells odd." not in reply.text


def test_refusals_arrive_as_the_sdks_own_errors(agent, provider, tenant):
    tenant.author("PUT", "/policies/cards", {"rules": [{"id": "no-cards", "data": ["CARD"], "action": "block"}]})
    agent.client.api_key = tenant.agent_key()
    with pytest.raises(agent.sdk.BadRequestError, match="no-cards") as refusal:
        agent.ask(f"Charge {PERSONAL['CARD']}.")
    assert refusal.value.response.headers["x-cordon-error"] == "policy_denied"
    assert PERSONAL["CARD"] not in refusal.value.response.text

    agent.client.api_key = "unknown"
    with pytest.raises(agent.sdk.AuthenticationError):
        agent.ask("Hello.")
    assert provider.received.empty()
