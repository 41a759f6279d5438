"""The conversations that are sent."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from formats import Turns

WORDS = (
    "the customer asked about an order that shipped late and wants to know whether a refund or a replacement is "
    "possible before Friday, since invoice 20418 lists 3 items at 49.90 each. Please check the account history."
)
CHINESE = "客户询问一笔延迟发货的订单 想知道周五之前能否退款或换货 发票上列有三件商品 注文の確認をお願いします"
CARDS = ("4539 1488 0343 6467", "5425 2334 3010 9903", "4916338506082832")
DOMAIN = "@northwind-traders.com"
# load.lua puts a new number here for each request, in every message and address, so that no cache can help.
SERIAL = "SERIAL"


def conversation(size: int, texts: Iterator[str] | None = None) -> Turns:
    """Turns of about `size` bytes, by default of prose. Every fourth turn has an address, and every eighth a card."""
    rng, words = random.Random(size), WORDS.split()
    messages: Turns = []
    length, turn = 0, 0
    while length < size - 350 or messages[-1]["role"] != "user":
        text = f"Note n{SERIAL}: " + (next(texts) if texts else " ".join(rng.choices(words, k=min(size // 64, 120))))
        if turn % 4 == 0:
            text += f" Write to buyer{turn % 40}.n{SERIAL}{DOMAIN} about it."
        if turn % 8 == 0:
            text += f" The card is {rng.choice(CARDS)}."
        messages.append({"role": "assistant" if turn % 2 else "user", "content": text})
        length, turn = length + len(json.dumps(messages[-1], ensure_ascii=False).encode()), turn + 1
    return messages


def source_code() -> Iterator[str]:
    """Python's own library."""
    for path in sorted(Path(json.__file__).parent.parent.glob("[a-z]*.py")):
        yield path.read_text().replace(SERIAL, "")[:8000]


def chinese() -> Iterator[str]:
    rng = random.Random(1)
    while True:
        yield "\N{FULLWIDTH COMMA}".join(rng.choices(CHINESE.split(), k=20)) + "。"


def access_log() -> Iterator[str]:
    rng = random.Random(1)

    def line() -> str:
        address = f"10.{rng.randrange(4)}.{rng.randrange(250)}.{rng.randrange(1, 250)}"
        when = f"02/Jan/2027:10:{rng.randrange(60):02}:{rng.randrange(60):02} +0000"
        return f'{address} - - [{when}] "GET /orders/{rng.randrange(10**6)} HTTP/1.1" 200 {rng.randrange(9000)}'

    while True:
        yield "\n".join(line() for _ in range(40))


def unusual() -> dict[str, Turns]:
    return {
        "source code": conversation(200 << 10, source_code()),
        "Chinese, Japanese": conversation(200 << 10, chinese()),
        "log of addresses": conversation(200 << 10, access_log()),
        "10,000 tiny messages": conversation(730 << 10, iter(lambda: "ok", None))[:10_001],
        "4 MB of prose": conversation(4 << 20),
    }
