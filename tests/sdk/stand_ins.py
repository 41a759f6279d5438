"""A provider that speaks Chat Completions and Messages, and a webhook receiver."""

import json
import queue
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 21, 8


@dataclass
class Received:
    path: str
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclass
class Turn:
    """What the model says, and the tool that it calls."""

    text: str
    tool: str | None = None
    arguments: dict | None = None


class StandIn(ThreadingHTTPServer):
    """Records every POST. On a provider's path it answers with `turn`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turn = Turn("Done.")
        self.received = queue.Queue()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self):
        return self.received.get(timeout=30)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        request = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, text)
        self.server.received.put(request)
        whole, streamed = FORMATS.get(self.path.partition("?")[0], (lambda _: {}, None))
        if request.json.get("stream"):
            self.answer("text/event-stream", streamed(self.server.turn, request.json))
        else:
            self.answer("application/json", [json.dumps(whole(self.server.turn))])

    def answer(self, content_type, pieces):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode())

    def log_message(self, *_):
        pass


def fragments(text):
    """Small enough to cut every placeholder and credential."""
    return [text[start : start + 3] for start in range(0, len(text), 3)]


CHAT = {"id": "chatcmpl-1", "created": 1, "model": "gpt-test"}
CHAT_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def chat_call(name, arguments):
    return {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}


def chat(turn):
    message = {"role": "assistant", "content": turn.text}
    if turn.tool:
        message["tool_calls"] = [chat_call(turn.tool, json.dumps(turn.arguments))]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if turn.tool else "stop"}
    return {**CHAT, "object": "chat.completion", "choices": [choice], "usage": CHAT_USAGE}


def chat_stream(turn, request):
    def chunk(**fields):
        return f"data: {json.dumps({**CHAT, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def delta(finish_reason=None, **fields):
        return chunk(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])

    yield delta(role="assistant", content="")
    yield from (delta(content=piece) for piece in fragments(turn.text))
    if turn.tool:
        yield delta(tool_calls=[{"index": 0, **chat_call(turn.tool, "")}])
        for piece in fragments(json.dumps(turn.arguments)):
            yield delta(tool_calls=[{"index": 0, "function": {"arguments": piece}}])
    yield delta("tool_calls" if turn.tool else "stop")
    if request.get("stream_options", {}).get("include_usage"):
        yield chunk(choices=[], usage=CHAT_USAGE)
    yield "data: [DONE]\n\n"


def messages(turn):
    content = [{"type": "text", "text": turn.text}]
    if turn.tool:
        content.append({"type": "tool_use", "id": "toolu_1", "name": turn.tool, "input": turn.arguments})
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-test",
        "content": content,
        "stop_reason": "tool_use" if turn.tool else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def messages_stream(turn, _request):
    def event(name, **fields):
        return f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n"

    whole = messages(turn)
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    yield event("message_start", message={**whole, "content": [], "stop_reason": None, "usage": usage})
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in fragments(turn.text)]
        else:
            empty = {"input": {}}
            pieces = fragments(json.dumps(turn.arguments))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield event("content_block_start", index=index, content_block={**block, **empty})
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)
    end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=end, usage={"output_tokens": OUTPUT_TOKENS})
    yield event("message_stop")


FORMATS = {"/v1/chat/completions": (chat, chat_stream), "/v1/messages": (messages, messages_stream)}
