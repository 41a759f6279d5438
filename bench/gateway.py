#!/usr/bin/env python3
"""Gateway CPU per request, beside a plain nginx hop on the same core.

Cordon runs with authentication, the default policy, restoring, spooling and shipping all on. The load, the control
plane and the stand-in provider share a second core. Only the ratios of one run mean anything.

Needs Linux, two cores, nginx, wrk and taskset, and `cargo build --release` first.
"""

import json
import random
import re
import sys
from pathlib import Path

from rig import Hop, Rig, call, options, running, wait_for

SIZES_KB = (1, 32, 400)
WORDS = (
    "the customer asked about an order that shipped late and wants to know whether a refund or a replacement is "
    "possible before Friday, since invoice 20418 lists 3 items at 49.90 each. Please check the account history."
)
CARDS = ("4539 1488 0343 6467", "5425 2334 3010 9903", "4916338506082832")
DOMAIN = "@northwind-traders.com"
# load.lua puts a new number here for each request, in every message and address, so that no cache can help.
SERIAL = "SERIAL"


def conversation(size: int, model: str) -> str:
    """A Chat Completions body of about `size` bytes. Every fourth turn has an address, and every eighth a card."""
    rng, words = random.Random(size), WORDS.split()
    messages = [{"role": "system", "content": "You are a support agent. Be brief and exact."}]
    length, turn = 0, 0
    while length < size - 350 or messages[-1]["role"] != "user":
        text = f"Note n{SERIAL}: " + " ".join(rng.choices(words, k=min(size // 64, 120)))
        if turn % 4 == 0:
            text += f" Write to buyer{turn % 40}.n{SERIAL}{DOMAIN} about it."
        if turn % 8 == 0:
            text += f" The card is {rng.choice(CARDS)}."
        messages.append({"role": "assistant" if turn % 2 else "user", "content": text})
        length, turn = length + len(json.dumps(messages[-1])), turn + 1
    return json.dumps({"model": model, "messages": messages})


def check_redaction(rig: Rig, cordon: Hop, size: int) -> None:
    """Sends the measured body to a provider that keeps what it gets."""
    rig.capture.write_text("")
    reply = call("POST", cordon.url, cordon.key, json.loads(conversation(size, "captured").replace(SERIAL, "1")))
    sent = wait_for("the captured request", rig.capture.read_text)
    if any(value in sent for value in (DOMAIN, *CARDS)) or "<EMAIL_1>" not in sent or "<CARD_1>" not in sent:
        sys.exit("the request was not redacted")
    if DOMAIN not in json.dumps(reply):
        sys.exit("the reply was not restored")


def measure(rig: Rig, hop: Hop, body: Path, seconds: int) -> float:
    """Microseconds of the hop's CPU per request, the shipping of its records included."""
    script = Path(__file__).with_name("load.lua")
    load = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--timeout", "30s", "-s", str(script), hop.url]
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
        print(f"{'body':>7} {'nginx µs':>10} {'Cordon µs':>10} {'nginx hops':>11}")
        for kilobytes in SIZES_KB:
            check_redaction(rig, cordon, kilobytes * 1024)
            body = rig.folder / "body.json"
            body.write_text(conversation(kilobytes * 1024, "measured"))
            plain, governed = (measure(rig, hop, body, args.seconds) for hop in (nginx, cordon))
            print(f"{kilobytes:>4} KB {plain:>10.0f} {governed:>10.0f} {governed / plain:>11.1f}", flush=True)


if __name__ == "__main__":
    main()
