// The tool loops of ../sdk/clients.py on the TypeScript SDKs. The argument names the loop, and the job comes on stdin.

import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

type Job = { gateway: string; key: string; streamed: boolean; prompt: string; receipt: string };

const job = (await json(process.stdin)) as Job;
const openai = new OpenAI({ baseURL: `${job.gateway}/v1`, apiKey: job.key, timeout: 30_000 });
const anthropic = new Anthropic({ baseURL: job.gateway, apiKey: job.key, timeout: 30_000 });
const question = { role: "user", content: job.prompt } as const;
const tool = { name: "refund", description: "Refunds a customer." };
const parameters = {
  type: "object",
  properties: { customer: { type: "string" }, amount: { type: "number" } },
} as const;

const refunds: unknown[] = [];
function refund(input: unknown): string {
  refunds.push(input);
  return job.receipt;
}

async function openaiChat() {
  const runnable = { ...tool, parameters, parse: JSON.parse, function: refund };
  const request = { model: "gpt-test", messages: [question], tools: [{ type: "function" as const, function: runnable }] };
  const { completions } = openai.chat;
  const runner = job.streamed ? completions.runTools({ ...request, stream: true }) : completions.runTools(request);
  return runner.finalContent();
}

// Stores nothing at the provider and resends the whole history, as Codex does.
async function openaiResponses() {
  const input: OpenAI.Responses.ResponseInput = [question];
  const tools = [{ type: "function" as const, ...tool, parameters, strict: false }];
  const request = { model: "gpt-test", input, tools, store: false };
  for (;;) {
    const response = await (job.streamed
      ? openai.responses.stream(request).finalResponse()
      : openai.responses.create(request));
    const output: OpenAI.Responses.ResponseOutputItem[] = response.output;
    const calls = output.filter((item) => item.type === "function_call");
    if (calls.length === 0) return response.output_text;
    input.push(...output.filter((item) => item.type === "message"));
    for (const call of calls) {
      input.push(call, { type: "function_call_output", call_id: call.call_id, output: refund(JSON.parse(call.arguments)) });
    }
  }
}

async function anthropicMessages() {
  const messages: Anthropic.MessageParam[] = [question];
  const request = { model: "claude-test", max_tokens: 256, messages, tools: [{ ...tool, input_schema: parameters }] };
  for (;;) {
    const reply: Anthropic.Message = await (job.streamed
      ? anthropic.messages.stream(request).finalMessage()
      : anthropic.messages.create(request));
    const { content } = reply;
    if (reply.stop_reason !== "tool_use") return content.map((block) => (block.type === "text" ? block.text : "")).join("");
    const results = content
      .filter((block) => block.type === "tool_use")
      .map((call) => ({ type: "tool_result" as const, tool_use_id: call.id, content: refund(call.input) }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
}

const loops: Record<string, () => Promise<string | null>> = { openaiChat, openaiResponses, anthropicMessages };
console.log(JSON.stringify({ text: await loops[process.argv[2]](), refunds }));
