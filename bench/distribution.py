#!/usr/bin/env python3
"""How soon one tenant's change is live at a gateway among many tenants of 50 rules each, and what they cost it."""

import statistics
import time
import urllib.error
from functools import partial

from rig import Hop, Rig, call, options, running, wait_for

CHANGES = 20
IDLE_SECONDS = 5


def policy(tenant: str, denied: str) -> dict[str, object]:
    """Conditions and patterns differ between tenants, so nothing that is compiled can be shared."""
    rules: list[dict[str, object]] = [
        {"model": denied, "action": "deny"},
        {"data": ["CARD"], "action": "block"},
        {"pattern": rf"\b{tenant}-\d{{6}}\b", "kind": "BADGE", "action": "tokenize"},
        {"terms": [f"{tenant} project {n}" for n in range(5)], "action": "mask"},
    ]
    rules += [{"model": f"preview{n}-*", "action": "approve"} for n in range(6)]
    rules += [{"tool": f"server{n}.*", "action": "allow"} for n in range(30)]
    rules += [{"tool": f"server{n}.pay", "when": f"args.to != '{tenant}{n}'", "action": "approve"} for n in range(10)]
    return {"rules": [{"id": f"r{n}", **rule} for n, rule in enumerate(rules)]}


def is_denied(gateway: Hop, model: str) -> bool:
    try:
        call("POST", gateway.url, gateway.key, {"model": model, "messages": [{"role": "user", "content": "Hello"}]})
    except urllib.error.HTTPError as refusal:
        return bool(refusal.headers["x-cordon-error"] == "policy_denied")
    return False


def time_to_live(rig: Rig, gateway: Hop, path: str, document: object, denied: str) -> float:
    """From sending the change until a call is refused under it."""
    if is_denied(gateway, denied):
        raise SystemExit(f"{denied} is denied before the change")
    start = time.monotonic()
    rig.api("PUT", path, document)
    wait_for("the change", partial(is_denied, gateway, denied), pause=0.005)
    return time.monotonic() - start


def measure(rig: Rig, tenants: int) -> None:
    for slug in (f"t{n}" for n in range(tenants - 1)):
        rig.api("POST", "/tenants", {"slug": slug})
        rig.api("PUT", f"/tenants/{slug}/policies/default", policy(slug, "none"))
        rig.api("POST", f"/tenants/{slug}/keys", {"name": "bot", "role": "agent"})
    rig.api("PUT", "/tenants/bench/providers/echo", {"kind": "echo", "models": ["echo-*"]})
    start = time.monotonic()
    gateway = rig.cordon_hop()
    print(f"{tenants} tenants\n  first start: {time.monotonic() - start:.2f} s")

    path = "/tenants/bench/policies/default"
    times = [time_to_live(rig, gateway, path, policy("bench", f"echo-{n}"), f"echo-{n}") for n in range(CHANGES)]
    print(f"  one tenant's change: median {statistics.median(times) * 1e3:.0f} ms, worst {max(times) * 1e3:.0f} ms")
    print(f"  gateway's peak memory: {rig.peak_megabytes('gateway'):.0f} MB")

    planes = [gateway, Hop(rig.planes["control"], rig.control)]
    before = [plane.cpu_seconds() for plane in planes]
    time.sleep(IDLE_SECONDS)
    idle = [(plane.cpu_seconds() - used) / IDLE_SECONDS for plane, used in zip(planes, before, strict=True)]
    print(f"  idle, of a core: gateway {idle[0]:.1%}, control plane {idle[1]:.1%}")

    baseline = {"rules": [{"id": "all", "model": "echo-all", "action": "deny"}]}
    print(f"  a change of the baseline: {time_to_live(rig, gateway, '/baseline', baseline, 'echo-all'):.2f} s")
    print(f"  gateway's peak memory after that: {rig.peak_megabytes('gateway'):.0f} MB")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--tenants", type=int, nargs="+", default=[10, 1000])
    arguments = parser.parse_args()
    for tenants in arguments.tenants:
        with running(arguments.binary) as rig:
            measure(rig, tenants)


if __name__ == "__main__":
    main()
