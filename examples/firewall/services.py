"""What stands around Cordon: the firewall's MCP server, a scripted model, and a desk that receives webhooks."""

import asyncio
import json
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

# The body and the headers of each.
Webhooks = asyncio.Queue[tuple[bytes, dict[str, str]]]


def block_address(address: str) -> str:
    """Drop all traffic from an address."""
    print(f"firewall  blocks {address}")
    return f"Blocked {address}."


def scripted_turn(newest: dict[str, Any]) -> dict[str, Any]:
    """Proposes to block the last word of the task, and then reports the tool's result."""
    print(f"model     sees: {newest['content']}")
    if newest["role"] == "tool":
        return {"message": {"role": "assistant", "content": newest["content"]}, "finish_reason": "stop"}
    arguments = {"address": newest["content"].split()[-1]}
    function = {"name": "firewall__block_address", "arguments": json.dumps(arguments)}
    call = {"id": "call_1", "type": "function", "function": function}
    return {"message": {"role": "assistant", "content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}


def application(folder: Path, webhooks: Webhooks) -> Starlette:
    """All three on one port. What the model and the desk receive is kept in `folder`, to be looked at afterwards."""

    async def keep(name: str, request: Request) -> None:
        received = {"headers": dict(request.headers), "body": await request.json()}
        with (folder / name).open("a") as file:
            print(json.dumps(received), file=file)

    async def model(request: Request) -> Response:
        await keep("provider-requests.jsonl", request)
        choice = {"index": 0, **scripted_turn((await request.json())["messages"][-1])}
        return JSONResponse({"id": "1", "object": "chat.completion", "model": "scripted", "choices": [choice]})

    async def desk(request: Request) -> Response:
        await keep("webhooks.jsonl", request)
        webhooks.put_nowait((await request.body(), dict(request.headers)))
        return Response()

    firewall = MCPServer("firewall", log_level="WARNING")
    firewall.add_tool(block_address)
    app = firewall.streamable_http_app()
    app.add_route("/v1/chat/completions", model, ["POST"])
    app.add_route("/desk", desk, ["POST"])
    return app
