#!/usr/bin/env python3
"""Starts Cordon, asks the firewall agent to block two addresses, and lets you approve."""

import argparse
import asyncio
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import uvicorn
from agent import ask
from services import Webhooks, application
from standardwebhooks import Webhook

TASKS = ["Someone is scanning us. Block 198.51.100.23", "Someone is scanning us. Block 203.0.113.77"]


@contextmanager
def cordon(binary: str, folder: Path, services_port: int, operator: str) -> Iterator[tuple[str, str]]:
    """Gives the URLs of the gateway and the control plane."""
    log = folder / "cordon.log"
    flags = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--data-dir", str(folder / "data")]
    command = [binary, "serve", *flags, "--log-level", "debug", "--allow-egress", f"127.0.0.1/32:{services_port}"]
    environment = {"CORDON_OPERATOR_TOKEN": operator}
    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
        try:
            while len(urls := dict(re.findall(r"^(Gateway|Control plane): +(.+)\n", log.read_text(), re.M))) < 2:
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            yield urls["Gateway"], urls["Control plane"]
        finally:
            process.terminate()


async def api(base: str, key: str, method: str, path: str, **body: Any) -> Any:
    async with httpx2.AsyncClient(headers={"authorization": f"Bearer {key}"}, trust_env=False) as http:
        return (await http.request(method, base + path, **body)).raise_for_status().json()


async def engineer(webhooks: Webhooks, secret: str, key: str) -> None:
    """The approver, who answers each webhook over the API."""
    while True:
        event = Webhook(secret).verify(*await webhooks.get())
        if event["type"] == "approval.requested":
            approval = event["data"]
            print(f"webhook   says: {approval['summary']}")
            revealed = await api(approval["url"], key, "POST", "/reveal")
            print(f"engineer  reveals {revealed['arguments']}. Approve? [y/N]", flush=True)
            answer = await asyncio.to_thread(sys.stdin.readline)
            decision = {"decision": "approve" if answer.strip() == "y" else "reject", "digest": approval["digest"]}
            await api(approval["url"], key, "POST", "/decision", json=decision)


async def story(binary: str, folder: Path, port: int, webhooks: Webhooks) -> None:
    operator = secrets.token_hex(24)
    services = f"http://127.0.0.1:{port}"
    with cordon(binary, folder, port, operator) as (gateway, control):
        await api(control, operator, "POST", "/api/v1/tenants", json={"slug": "netops"})
        admin = partial(api, f"{control}/api/v1/tenants/netops", operator)
        await admin("PUT", "/providers/scripted", json={"kind": "openai", "base_url": f"{services}/v1"})
        await admin("PUT", "/tool-servers/firewall", json={"url": f"{services}/mcp"})
        await admin("PUT", "/policies/firewall", content=Path(__file__).with_name("policy.yaml").read_bytes())
        desk = await admin("PUT", "/webhooks/desk", json={"url": f"{services}/desk"})
        approver = await admin("POST", "/keys", json={"name": "engineer", "role": "approver"})
        agent = await admin("POST", "/keys", json={"name": "firewall-agent", "role": "agent"})

        async with asyncio.TaskGroup() as group:
            approving = group.create_task(engineer(webhooks, desk["secret"], approver["key"]))
            for task in TASKS:
                print(f"\nuser      asks: {task}")
                print(f"agent     answers: {await ask(gateway, agent['key'], task)}")
            approving.cancel()


async def main(binary: str, folder: Path) -> None:
    webhooks: Webhooks = asyncio.Queue()
    server = uvicorn.Server(uvicorn.Config(application(folder, webhooks), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await story(binary, folder, listener.getsockname()[1], webhooks)
        finally:
            server.should_exit = True
            await serving
    print(f"\nCordon's data and log, and all that the model and the webhook received, are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="cordon", help="the Cordon binary")
    binary = shutil.which(parser.parse_args().binary) or sys.exit("cordon was not found: name it with --binary")
    asyncio.run(main(binary, Path(tempfile.mkdtemp(prefix="cordon-firewall-"))))
