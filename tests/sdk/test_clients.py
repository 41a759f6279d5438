"""The same conversations on every client, buffered and streamed."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tiktoken
from clients import CLIENTS, Job
from installation import eventually
from langchain_openai import OpenAIEmbeddings
from samples import COLLEAGUE, EMAIL
from sdk_agents import TOOL
from wire import VECTOR, Turn

PROMPT = f"Refund {EMAIL}, please."


@pytest.fixture(params=CLIENTS)
def client(request):
    return CLIENTS[request.param]


def refund(number, amount):
    placeholder = f"<EMAIL_{number}>"
    return Turn(f"Refunding {amount} to {placeholder}.", TOOL, {"customer": placeholder, "amount": amount})


def pending(tenant):
    return tenant.approver("GET", "/approvals?status=pending")["items"]


def approve(tenant, approval):
    decision = {"decision": "approve", "digest": approval["digest"]}
    tenant.approver("POST", f"/approvals/{approval['id']}/decision", decision)


def test_a_tool_loop_with_a_call_that_passes_one_that_waits_and_one_that_is_denied(client, streamed, provider, tenant):
    rule = {"id": "cap", "tool": TOOL, "when": "args.amount > 1000", "action": "deny", "message": "That is too much."}
    tenant.author("PUT", "/policies/cap", {"rules": [rule]})
    # The second address enters in a tool's result.
    provider.script = [refund(1, 5), refund(2, 900), refund(1, 5000)]
    job = Job(tenant.gateway, tenant.agent_key(), streamed, PROMPT)

    with ThreadPoolExecutor() as pool:
        loop = pool.submit(client, job)
        held = eventually("the approval", lambda: pending(tenant) or loop.done())
        assert not loop.done(), loop.result()
        assert provider.received.qsize() == 2
        assert {"customer": COLLEAGUE, "amount": 900} not in job.refunds
        approve(tenant, *held)
        said = loop.result()

    assert job.refunds == [{"customer": EMAIL, "amount": 5}, {"customer": COLLEAGUE, "amount": 900}]
    assert f"Refunding 5000 to {EMAIL}." in said
    assert "That is too much." in said
    first, second, third = sent = list(provider.received.queue)
    assert "Refund <EMAIL_1>, please." in first.text
    assert "A copy went to <EMAIL_2>." in second.text
    assert "A copy went to <EMAIL_2>." in third.text
    for request in sent:
        assert bool(request.json.get("stream") or "alt=sse" in request.path) == streamed
        assert [value for value in (EMAIL, COLLEAGUE, job.key) if value in repr(request)] == []


def test_the_same_call_resumes_after_approval_pending(client, streamed, provider, tenant):
    rule = {"id": "big-refunds", "tool": TOOL, "action": "approve", "approval": {"hold": "0s"}}
    tenant.author("PUT", "/policies/refunds", {"rules": [rule]})
    provider.script = [refund(1, 900), Turn("Told <EMAIL_1>.")]
    job = Job(tenant.gateway, tenant.agent_key(), streamed, PROMPT)

    with pytest.raises(Exception, match="big-refunds") as refusal:
        client(job)
    [approval] = pending(tenant)
    assert approval["id"] in str(refusal.value)
    assert job.refunds == []

    approve(tenant, approval)
    assert client(job).endswith(f"Told {EMAIL}.")
    assert job.refunds == [{"customer": EMAIL, "amount": 900}]
    assert provider.received.qsize() == 2, "the held turn must not be asked for again"


@pytest.mark.parametrize("as_tokens", [False, True], ids=["text", "tokens"])
def test_langchain_embeds_masked_text(as_tokens, monkeypatch, provider, tenant):
    # tiktoken would download its vocabulary. These are that vocabulary's first 256 tokens, one for each byte.
    in_order = sorted(range(256), key=lambda byte: byte == 32 or not chr(byte).isprintable())
    ranks = {bytes([byte]): rank for rank, byte in enumerate(in_order)}
    encoding = tiktoken.Encoding("bytes", pat_str=r"[\s\S]", mergeable_ranks=ranks, special_tokens={})
    monkeypatch.setattr(tiktoken, "encoding_for_model", lambda _: encoding)
    settings = {"base_url": f"{tenant.gateway}/v1", "api_key": tenant.agent_key()}
    embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=as_tokens, **settings)

    assert embeddings.embed_documents([PROMPT]) == [VECTOR]
    assert provider.take().json["input"] == ["Refund [REDACTED:EMAIL], please."]
