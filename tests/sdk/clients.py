"""A tool loop on each client. Only the base URL and the key know of Cordon.

Each takes a `Job`, runs the job's tool until the model stops calling it, and returns what the model said at the end.
"""

import asyncio
import json
import subprocess
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import agents
import anthropic
import openai
from google import genai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from samples import COLLEAGUE
from sdk_agents import SCHEMA, TOOL

RECEIPT = f"Done. A copy went to {COLLEAGUE}."


@dataclass
class Job:
    gateway: str
    key: str
    streamed: bool
    prompt: str
    refunds: list = field(default_factory=list)

    def tool(self):
        def refund(customer: str, amount: int) -> str:
            """Refunds a customer."""
            self.refunds.append({"customer": customer, "amount": amount})
            return RECEIPT

        return refund

    def openai_settings(self):
        return {"base_url": f"{self.gateway}/v1", "api_key": self.key, "timeout": 30}

    def messages(self):
        return [{"role": "user", "content": self.prompt}]


def openai_chat(job):
    tools = [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}]
    request = {"model": "gpt-test", "messages": job.messages(), "tools": tools}
    with openai.OpenAI(**job.openai_settings()) as client:
        while True:
            if job.streamed:
                with client.chat.completions.stream(**request) as stream:
                    message = stream.get_final_completion().choices[0].message
            else:
                message = client.chat.completions.create(**request).choices[0].message
            if not message.tool_calls:
                return message.content
            request["messages"].append(message)
            for call in message.tool_calls:
                result = job.tool()(**json.loads(call.function.arguments))
                request["messages"].append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_responses(job):
    """Chains its turns, so the provider holds the history and Cordon the vault."""
    request = {"model": "gpt-test", "input": job.prompt}
    tools = [{"type": "function", "name": TOOL, "parameters": SCHEMA}]
    with openai.OpenAI(**job.openai_settings()) as client:
        while True:
            if job.streamed:
                with client.responses.stream(**request, tools=tools) as stream:
                    response = stream.get_final_response()
            else:
                response = client.responses.create(**request, tools=tools)
            results = [
                {"type": "function_call_output", "call_id": c.call_id, "output": job.tool()(**json.loads(c.arguments))}
                for c in response.output
                if c.type == "function_call"
            ]
            if not results:
                return response.output_text
            request |= {"input": results, "previous_response_id": response.id}


def anthropic_messages(job):
    with anthropic.Anthropic(base_url=job.gateway, api_key=job.key, timeout=30) as client:
        tools = [anthropic.beta_tool(job.tool())]
        runner = client.beta.messages.tool_runner(
            model="claude-test", max_tokens=256, messages=job.messages(), tools=tools, stream=job.streamed
        )
        return "".join(block.text for block in runner.until_done().content)


def google_genai(job):
    options = {"base_url": job.gateway, "timeout": 30_000}
    with genai.Client(api_key=job.key, http_options=options) as client:
        chat = client.chats.create(model="gemini-test", config={"tools": [job.tool()]})
        chunks = chat.send_message_stream(job.prompt) if job.streamed else [chat.send_message(job.prompt)]
        return "".join(part.text or "" for chunk in chunks for part in chunk.parts or [])


def langchain(job):
    model = ChatOpenAI(model="gpt-test", streaming=job.streamed, **job.openai_settings())
    return create_agent(model, [job.tool()]).invoke({"messages": job.messages()})["messages"][-1].text


def openai_agents(job):
    async def run():
        async with openai.AsyncOpenAI(**job.openai_settings()) as client:
            model = agents.OpenAIResponsesModel("gpt-test", client)
            agent = agents.Agent(name="Support", model=model, tools=[agents.function_tool(job.tool())])
            if not job.streamed:
                return await agents.Runner.run(agent, job.prompt)
            result = agents.Runner.run_streamed(agent, job.prompt)
            async for _ in result.stream_events():
                pass
            return result

    agents.set_tracing_disabled(True)
    return agents.ItemHelpers.text_message_outputs(asyncio.run(run()).new_items)


def typescript(name, job):
    script = Path(__file__).parent.parent / "typescript/dist/clients.js"
    given = json.dumps({**vars(job), "receipt": RECEIPT})
    run = subprocess.run(["node", script, name], input=given, capture_output=True, text=True, timeout=60)
    if run.returncode:
        raise RuntimeError(run.stderr)
    outcome = json.loads(run.stdout)
    job.refunds += outcome["refunds"]
    return outcome["text"]


CLIENTS = {
    **{
        loop.__name__: loop
        for loop in (openai_chat, openai_responses, anthropic_messages, google_genai, langchain, openai_agents)
    },
    **{f"ts_{name}": partial(typescript, name) for name in ("openaiChat", "openaiResponses", "anthropicMessages")},
}
