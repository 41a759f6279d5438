"""Agents that keep calling a fleet, and what they and their provider saw. Each request holds a mark of its own."""

import itertools
import json
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException

import wire
from fleet import Answer, Gateway
from installation import eventually
from samples import CREDENTIAL
from stand_ins import Handler, StandIn

DOMAIN = "navy-mail.org"
BUDGET_TOKENS = 400
CUT_OFF = (OSError, HTTPException)
PAUSE = 0.25


def mark_in(text):
    return re.search(r"mark\d+", text)[0]


class Provider(StandIn):
    """Repeats the request. It proposes a refund if asked to, and stops halfway at `Stall`, until `resume` is set."""

    request_queue_size = 128

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = Repeater
        self.requests, self.resume = [], threading.Event()

    def calls(self):
        return Counter(map(mark_in, list(self.requests)))


class Repeater(Handler):
    def do_POST(self):
        with suppress(*CUT_OFF, json.JSONDecodeError):
            text = self.rfile.read(int(self.headers["content-length"])).decode()
            request = json.loads(text)
            self.server.requests.append(text)
            said = request["messages"][-1]["content"]
            turn = wire.Turn(said, "refund", {"order": mark_in(said)}) if "Refund" in said else wire.Turn(said)
            if request.get("stream"):
                self.answer("text/event-stream", self.paced(said, list(wire.chat_stream(turn, request))))
            else:
                self.answer("application/json", self.paced(said, [json.dumps(wire.chat(turn))]))

    def paced(self, said, pieces):
        yield from pieces[: len(pieces) // 2]
        if "Stall" in said:
            self.server.resume.wait(120)
        yield from pieces[len(pieces) // 2 :]


def streamed_text(stream):
    chunks = [json.loads(line.removeprefix("data: ")) for line in stream.splitlines() if line.startswith("data: {")]
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk.get("choices", []))


@dataclass
class Call:
    kind: str
    gateway: Gateway
    key: str
    mark: str
    to_a_ready_gateway: bool
    answer: Answer | None = None

    @property
    def ending(self):
        if not self.answer:
            return "cut off"
        return self.answer.error or ("ok" if self.answer.status == 200 else str(self.answer.status))

    @property
    def released(self):
        return self.ending == "ok" and (self.kind == "held request" or "tool_calls" in self.answer.text)


class Load:
    def __init__(self, fleet, tenant, spenders):
        self.fleet, self.tenant = fleet, tenant
        budget = {"id": "spend", "budget": {"tokens": BUDGET_TOKENS, "per": "month"}}
        tenant.author("PUT", "/policies/budget", {"agents": ["spender-*"], "rules": [budget]})
        held = [{"id": "refunds", "tool": "refund"}, {"id": "models", "model": "gpt-held"}]
        rules = [{**rule, "action": "approve", "approval": {"hold": "1s"}} for rule in held]
        tenant.author("PUT", "/policies/approvals", {"agents": ["clerk"], "rules": rules})
        self.support, self.clerk = tenant.agent_key("support"), tenant.agent_key("clerk")
        self.spenders = [tenant.agent_key(f"spender-{number}") for number in range(spenders)]
        # The one whose budget is being used up.
        self.spender = 0
        # What is down, or not ready again yet.
        self.down = set()
        self.calls, self.numbers, self.ended = [], itertools.count(), threading.Event()

    def __enter__(self):
        self.pool = ThreadPoolExecutor(32)
        steps = itertools.product((self.plain, self.named, self.spend, self.approve), self.fleet.gateways)
        self.agents = [self.pool.submit(self.repeat, *step) for step in steps]
        return self

    def __exit__(self, *_):
        self.ended.set()
        for agent in self.agents:
            agent.result()
        self.pool.shutdown()

    def repeat(self, step, gateway):
        while not self.ended.wait(PAUSE):
            step(gateway)

    def new_mark(self):
        return f"mark{next(self.numbers)}"

    def send(self, kind, gateway, key, verb="Write", mark=None, **fields):
        call = Call(kind, gateway, key, mark or self.new_mark(), to_a_ready_gateway=gateway not in self.down)
        self.calls.append(call)
        text = f"{verb} {call.mark} to {call.mark}@{DOMAIN} with {CREDENTIAL}"
        with suppress(*CUT_OFF):
            call.answer = gateway.chat(key, text, max_tokens=wire.OUTPUT_TOKENS, **fields)
        return call

    def plain(self, gateway):
        return self.send("plain", gateway, self.support, stream=random.random() < 0.5)

    def named(self, gateway):
        return self.send("named", gateway, self.support, headers={"x-cordon-conversation": "shared"})

    def spend(self, gateway, key=None):
        return self.send("budget", gateway, key or self.spenders[self.spender])

    def hold(self, kind, gateway, mark=None):
        fields = {"model": "gpt-held"} if kind == "held request" else {"verb": "Refund"}
        return self.send(kind, gateway, self.clerk, mark=mark, **fields)

    def approve(self, gateway):
        """Gets one approval for a call, and then races for it at every gateway."""
        first = self.hold(random.choice(["held request", "held reply"]), gateway)
        if first.ending != "approval_pending":
            return
        path = f"/approvals/{first.answer.headers['x-cordon-approval']}"
        approver = self.tenant.at(random.choice([plane for plane in self.fleet.controls if plane.running]), "approver")
        with suppress(*CUT_OFF):
            approver("POST", f"{path}/decision", {"decision": "approve", "digest": approver("GET", path)["digest"]})
        list(self.pool.map(lambda racer: self.hold(first.kind, racer, first.mark), self.fleet.gateways * 2))

    def wait_for(self, what, happened):
        """Waits until `happened` is true of the calls that begin from now on."""
        start = len(self.calls)

        def probe():
            for agent in self.agents:
                assert not agent.done(), agent.result()
            return happened(self.calls[start:])

        try:
            eventually(what, probe, seconds=90)
        except AssertionError as failure:
            failure.add_note(str(Counter((call.kind, call.gateway.port, call.ending) for call in self.calls[start:])))
            raise

    def goes_on(self, *kinds):
        """Waits until every running gateway has served each kind of call, and an approval is used if one is asked."""
        gateways = [gateway for gateway in self.fleet.gateways if gateway.running]
        wanted = {(kind, gateway) for kind in kinds if kind != "approval" for gateway in gateways}

        def served(calls):
            answered = {(call.kind, call.gateway) for call in calls if call.ending in ("ok", "budget_exceeded")}
            return wanted <= answered and ("approval" not in kinds or any(call.released for call in calls))

        self.wait_for(f"calls to go on: {', '.join(kinds)}", served)
