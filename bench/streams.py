"""Streams, with this process as both the agents and the provider, so that each event travels on its own."""

import itertools
import json
import resource
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from bodies import SERIAL, WORDS, conversation
from formats import CHAT
from rig import Hop, Rig, verdict

PROSE = [f" {word}" for word in WORDS.split()]
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
Stream = tuple[socket.socket, socket.socket]


def event(text: str) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "logprobs": None, "finish_reason": None}
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
    data = f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


@contextmanager
def opened(hop: Hop, provider: socket.socket, count: int) -> Iterator[list[Stream]]:
    """The agent's and the provider's end of each stream, which has had its first words."""
    url, turns, streams = urlsplit(hop.url), conversation(1024), []
    template = json.dumps({**CHAT.body("streamed", turns), "stream": True})
    with ExitStack() as sockets:
        for number in range(count):
            body = template.replace(SERIAL, str(number))
            head = f"POST {url.path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {hop.key}\r\n"
            agent = sockets.enter_context(socket.create_connection((url.hostname, url.port or 0), timeout=30))
            agent.sendall(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
            upstream = sockets.enter_context(provider.accept()[0])
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not upstream.recv(1 << 16).endswith(b"}"):
                pass
            upstream.sendall(HEAD + event("Hello, I wrote to <EMAIL_1>, and"))
            if not agent.recv(1 << 16).startswith(b"HTTP/1.1 200"):
                sys.exit("a stream was refused")
            agent.setblocking(False)
            streams.append((agent, upstream))
        yield streams
        # First, or the hop would report each stream as broken off.
        for agent, _ in streams:
            agent.close()
        time.sleep(0.1)


def arrived(agent: socket.socket) -> bytes:
    with suppress(BlockingIOError):
        return agent.recv(1 << 20)
    return b""


def event_cost(hop: Hop, provider: socket.socket, seconds: int) -> float:
    with opened(hop, provider, 100) as streams:
        cpu, end, events = hop.cpu_seconds(), time.monotonic() + seconds, 0
        for word in itertools.cycle(map(event, PROSE)):
            for _, upstream in streams:
                upstream.sendall(word)
            time.sleep(0.002)
            for agent, _ in streams:
                arrived(agent)
            events += len(streams)
            if time.monotonic() > end:
                break
        return (hop.cpu_seconds() - cpu) * 1e6 / events


def words_held(hop: Hop, provider: socket.socket) -> list[int]:
    """After each word of the provider's, how many the agent still lacks."""
    with opened(hop, provider, 1) as [(agent, upstream)]:
        time.sleep(0.05)
        arrived(agent)
        said, held = "", []
        for sent, word in enumerate(PROSE, 1):
            upstream.sendall(event(word))
            time.sleep(0.02)
            for line in arrived(agent).decode().splitlines():
                if line.startswith("data: "):
                    said += json.loads(line[6:])["choices"][0]["delta"]["content"]
            held.append(sent - len(said.removeprefix("and").split()))
        return held


def measure(rig: Rig, seconds: int) -> None:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as provider:
        provider.settimeout(30)
        address = f"127.0.0.1:{provider.getsockname()[1]}"
        rig.add_provider("openai", "streamed", f"http://{address}/v1")
        nginx, cordon = rig.nginx_hop(address, "proxy_buffering off;"), rig.cordon_hop()
        plain, ours = event_cost(nginx, provider, seconds), event_cost(cordon, provider, seconds)
        print(f"an event: nginx {plain:.1f} µs, Cordon {ours:.1f} µs; {verdict(ours - plain, 5, ' µs more')}")
        held = words_held(cordon, provider)
        print(f"words held back: {sum(held) / len(held):.1f} on average; at most {verdict(max(held), 1)}")
        with opened(cordon, provider, 5000):
            print(f"5,000 open streams: {verdict(rig.peak_megabytes('gateway'), 300, ' MB')}")
