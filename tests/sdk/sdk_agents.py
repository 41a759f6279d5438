"""An agent on each official SDK. Only the base URL and the key know of Cordon."""

import json

import anthropic
import openai
from wire import Turn

TOOL = "refund"
SCHEMA = {"type": "object", "properties": {"customer": {"type": "string"}, "amount": {"type": "number"}}}


class OpenAiAgent:
    sdk = openai
    stop_reason = "stop"

    def __init__(self, gateway, key, streamed):
        self.client = openai.OpenAI(base_url=f"{gateway}/v1", api_key=key, timeout=30)
        self.streamed = streamed

    def ask(self, text, system="Be brief."):
        request = {
            "model": "gpt-test",
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": text}],
            "tools": [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}],
        }
        if self.streamed:
            with self.client.chat.completions.stream(**request) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = self.client.chat.completions.create(**request).choices[0].message
        if not message.tool_calls:
            return Turn(message.content)
        [call] = message.tool_calls
        return Turn(message.content, call.function.name, json.loads(call.function.arguments))


class AnthropicAgent:
    sdk = anthropic
    stop_reason = "end_turn"

    def __init__(self, gateway, key, streamed):
        self.client = anthropic.Anthropic(base_url=gateway, api_key=key, timeout=30)
        self.streamed = streamed

    def ask(self, text, system="Be brief."):
        request = {
            "model": "claude-test",
            "max_tokens": 256,
            "system": system,
            "messages": [{"role": "user", "content": text}],
            "tools": [{"name": TOOL, "input_schema": SCHEMA}],
        }
        if self.streamed:
            with self.client.messages.stream(**request) as stream:
                blocks = stream.get_final_message().content
        else:
            blocks = self.client.messages.create(**request).content
        said = "".join(block.text for block in blocks if block.type == "text")
        calls = [block for block in blocks if block.type == "tool_use"]
        if not calls:
            return Turn(said)
        [call] = calls
        return Turn(said, call.name, call.input)
