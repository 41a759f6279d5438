#!/usr/bin/env python3
"""Gateway CPU per request, beside a plain nginx hop on the same core, and each format beside Chat Completions.

Cordon runs with authentication, the default policy, restoring, spooling and shipping all on. The load, the control
plane and the stand-in provider share a second core. Only the ratios of one run mean anything.

Needs Linux, two cores, nginx, wrk and taskset, and `cargo build --release` first.
"""

import json
import random
import re
import sys
from pathlib import Path
from urllib.parse import urljoin

from formats import CHAT, FORMATS, Format, Turns
from rig import Hop, Rig, call, options, running, wait_for

SIZES_KB = (1, 32, 400)
MOST_TIMES_CHAT = 1.3
WORDS = (
    "the customer asked about an order that shipped late and wants to know whether a refund or a replacement is "
    "possible before Friday, since invoice 20418 lists 3 items at 49.90 each. Please check the account history."
)
CARDS = ("4539 1488 0343 6467", "5425 2334 3010 9903", "4916338506082832")
DOMAIN = "@northwind-traders.com"
# load.lua puts a new number here for each request, in every message and address, so that no cache can help.
SERIAL = "SERIAL"


def conversation(size: int) -> Turns:
    """Turns of about `size` bytes. Every fourth turn has an address, and every eighth a card."""
    rng, words = random.Random(size), WORDS.split()
    messages: Turns = []
    length, turn = 0, 0
    while length < size - 350 or messages[-1]["role"] != "user":
        text = f"Note n{SERIAL}: " + " ".join(rng.choices(words, k=min(size // 64, 120)))
        if turn % 4 == 0:
            text += f" Write to buyer{turn % 40}.n{SERIAL}{DOMAIN} about it."
        if turn % 8 == 0:
            text += f" The card is {rng.choice(CARDS)}."
        messages.append({"role": "assistant" if turn % 2 else "user", "content": text})
        length, turn = length + len(json.dumps(messages[-1])), turn + 1
    return messages


def request(hop: Hop, wire: Format, model: str, turns: Turns) -> tuple[str, str]:
    return urljoin(hop.url, wire.path.format(model=model)), json.dumps(wire.body(model, turns))


def check_redaction(rig: Rig, cordon: Hop, wire: Format, turns: Turns) -> None:
    """Sends the measured body to a provider that keeps what it gets."""
    rig.capture.write_text("")
    url, body = request(cordon, wire, "captured", turns)
    reply = call("POST", url, cordon.key, json.loads(body.replace(SERIAL, "1")))
    sent = wait_for("the captured request", rig.capture.read_text)
    marks = ("<EMAIL_1>", "<CARD_1>") if wire.restores else ("[REDACTED:EMAIL]", "[REDACTED:CARD]")
    if any(value in sent for value in (DOMAIN, *CARDS)) or not all(mark in sent for mark in marks):
        sys.exit(f"{wire.name}: the request was not redacted")
    if wire.restores and DOMAIN not in json.dumps(reply):
        sys.exit(f"{wire.name}: the reply was not restored")


def measure(rig: Rig, hop: Hop, wire: Format, turns: Turns, seconds: int) -> float:
    """Microseconds of the hop's CPU per request, the shipping of its records included."""
    script, body = Path(__file__).with_name("load.lua"), rig.folder / "body.json"
    url, text = request(hop, wire, "measured", turns)
    body.write_text(text)
    load = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--timeout", "30s", "-s", str(script), url]
    cpu, recorded = hop.cpu_seconds(), rig.recorded()
    report = rig.run_load([*load, "--", str(body), hop.key])
    count = re.search(r"(\d+) requests in", report)
    if not count or count[1] == "0" or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"requests failed:\n{report}")
    requests = int(count[1])
    if hop.records:
        wait_for("every request to be recorded", lambda: rig.recorded() >= recorded + requests, pause=0.5)
    return (hop.cpu_seconds() - cpu) * 1e6 / requests


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seconds", type=int, default=5, help="length of each measurement")
    args = parser.parse_args()
    with running(args.binary, "wrk") as rig:
        nginx, cordon = rig.nginx_hop(), rig.cordon_hop()
        print(f"{'body':>7} {'format':<19} {'nginx µs':>9} {'Cordon µs':>10} {'nginx hops':>11} {'to Chat':>7}")
        for kilobytes in SIZES_KB:
            turns, costs = conversation(kilobytes * 1024), {}
            plain = measure(rig, nginx, CHAT, turns, args.seconds)
            for wire in FORMATS:
                check_redaction(rig, cordon, wire, turns)
                cost = costs[wire.name] = measure(rig, cordon, wire, turns, args.seconds)
                ratio = cost / costs[CHAT.name]
                verdict = f"goal {MOST_TIMES_CHAT}: {'met' if ratio <= MOST_TIMES_CHAT else 'missed'}"
                row = f"{kilobytes:>4} KB {wire.name:<19} {plain:>9.0f} {cost:>10.0f} {cost / plain:>11.1f}"
                print(row if wire is CHAT else f"{row} {ratio:>7.2f}  {verdict}", flush=True)


if __name__ == "__main__":
    main()
