"""An ordinary tool-using agent. All that it knows of Cordon is a URL, a key and a name for its conversation."""

import json
import uuid
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent
from openai import AsyncOpenAI

# Model APIs allow no dot in a name. Cordon reads `firewall__block_address` as `firewall.block_address`.
PREFIX = "firewall__"


async def ask(gateway: str, key: str, task: str) -> str:
    # The model's calls and the tool's calls name one conversation, so they share its placeholders.
    conversation = {"x-cordon-conversation": str(uuid.uuid4())}
    headers = {"authorization": f"Bearer {key}", **conversation}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=300, trust_env=False) as http,
        Client(streamable_http_client(f"{gateway}/mcp/firewall", http_client=http)) as firewall,
    ):
        model = AsyncOpenAI(base_url=f"{gateway}/v1", api_key=key, http_client=http)
        tools: list[Any] = [
            {"type": "function", "function": {"name": PREFIX + tool.name, "parameters": tool.input_schema}}
            for tool in (await firewall.list_tools()).tools
        ]
        messages: list[Any] = [{"role": "user", "content": task}]
        while True:
            completion = await model.chat.completions.create(model="scripted", messages=messages, tools=tools)
            reply = completion.choices[0].message
            calls = [call for call in reply.tool_calls or [] if call.type == "function"]
            if not calls:
                return reply.content or ""
            messages.append(reply)
            for call in calls:
                name, arguments = call.function.name.removeprefix(PREFIX), json.loads(call.function.arguments)
                print(f"agent     calls {name} with {arguments}")
                result = await firewall.call_tool(name, arguments)
                text = "".join(part.text for part in result.content if isinstance(part, TextContent))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
