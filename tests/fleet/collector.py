"""An OTLP/HTTP collector that keeps what it gets. The field numbers are those of OpenTelemetry's trace.proto."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO


def varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (varint(stream) << 7)


def fields(message):
    """A protobuf message's values, by field number."""
    found, stream = defaultdict(list), BytesIO(message)
    while stream.tell() < len(message):
        number, kind = divmod(varint(stream), 8)
        found[number].append(varint(stream) if kind == 0 else stream.read({1: 8, 5: 4}.get(kind) or varint(stream)))
    return found


def any_value(message):
    [(kind, [value])] = fields(message).items()
    if kind == 5:
        return [any_value(item) for item in fields(value)[1]]
    return value.decode() if kind == 1 else value


def attributes(pairs):
    return {pair[1][0].decode(): any_value(pair[2][0]) for pair in map(fields, pairs)}


@dataclass
class Span:
    trace: str
    parent: str
    name: str
    attributes: dict
    failed: bool
    resource: dict


def spans_in(request):
    for group in map(fields, fields(request)[1]):
        resource = attributes(fields(group[1][0])[1])
        for span in (fields(span) for scope in group[2] for span in fields(scope)[2]):
            failed = fields(b"".join(span[15]))[3] == [2]
            parent = b"".join(span[4]).hex()
            yield Span(span[1][0].hex(), parent, span[5][0].decode(), attributes(span[9]), failed, resource)


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.seen, self.status = [], set(), 200
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def spans(self):
        return [span for body in self.bodies for span in spans_in(body)]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.add((self.path, self.headers["authorization"]))
        self.send_response(self.server.status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
