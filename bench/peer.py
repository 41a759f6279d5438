"""agentgateway as a hop, from a binary that somebody built elsewhere."""

import json
import socket
import sys
from pathlib import Path

from formats import CHAT
from rig import Hop, Rig, free_address, wait_for

MASKS = {
    "regex": {"action": "mask", "rules": [{"builtin": "email"}, {"builtin": "creditCard"}]},
    "scope": ["systemPrompt", "messages", "toolOutput", "toolInput"],
}


def check_isolation() -> None:
    """It has no setting for the address that it listens on, so there must be none but loopback."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("with --agentgateway, run under: unshare --net sh -c 'ip link set lo up && bench/gateway.py ...'")


def hop(rig: Rig, binary: Path, provider: str, masks: bool) -> Hop:
    address = free_address()
    host, port = address.split(":")
    backend = {"name": "openai", "provider": {"openAI": {}}, "hostOverride": provider}
    route = {"backends": [{"ai": backend}], "policies": {"ai": {"promptGuard": {"request": [MASKS]}} if masks else {}}}
    listeners = {name: free_address() for name in ("adminAddr", "statsAddr", "readinessAddr")}
    config = rig.folder / f"agentgateway-{port}.yaml"
    settings = {**listeners, "workerThreads": 1, "enableIpv6": False, "logging": {"level": "warn"}}
    binds = [{"port": int(port), "listeners": [{"routes": [route]}]}]
    config.write_text(json.dumps({"config": settings, "binds": binds}))
    pid = rig.start(rig.measured_core, [str(binary.resolve()), "-f", str(config)], {})
    wait_for("agentgateway", lambda: socket.create_connection((host, int(port)))).close()
    return Hop(pid, f"http://{address}{CHAT.path}")
