"""Runs examples/firewall as a person would, and then looks for the real addresses in all that it left behind."""

import json
import subprocess
import sys
from pathlib import Path

from installation import Api, Cordon, eventually

EXAMPLE = Path(__file__).parents[2] / "examples/firewall/run.py"
OWN, ATTACKER = "198.51.100.23", "203.0.113.77"


def run_example(binary, tmp_path, answer):
    command, environment = [sys.executable, EXAMPLE, "--binary", binary], {"TMPDIR": str(tmp_path)}
    run = subprocess.run(command, input=answer, env=environment, capture_output=True, text=True, timeout=90)
    assert run.returncode == 0, run.stdout + run.stderr
    [folder] = tmp_path.iterdir()
    return run.stdout, folder


def lines_of(actor, output):
    return [line.removeprefix(actor).strip() for line in output.splitlines() if line.startswith(actor)]


def test_only_the_firewall_and_the_approver_see_the_real_address(binary, tmp_path):
    output, folder = run_example(binary, tmp_path, "y\n")

    task = "sees: Someone is scanning us. Block <IP_ADDRESS_1>"
    assert lines_of("model", output) == [task, task, "sees: Blocked <IP_ADDRESS_1>."]
    denial, call, report = lines_of("agent", output)
    assert "That address belongs to the company." in denial
    assert call == "calls block_address with {'address': '<IP_ADDRESS_1>'}"
    assert report == "answers: Blocked <IP_ADDRESS_1>."
    [question] = lines_of("engineer", output)
    assert ATTACKER in question
    assert lines_of("firewall", output) == [f"blocks {ATTACKER}"]
    for received in ["provider-requests.jsonl", "webhooks.jsonl"]:
        assert "<IP_ADDRESS_1>" in (folder / received).read_text()

    # The traces are read from a second start on the example's data.
    operator = "operator-of-the-tests"
    with Cordon(binary, folder, {"CORDON_DATA_DIR": "data", "CORDON_OPERATOR_TOKEN": operator}) as cordon:
        api = Api(cordon.printed("Control plane:") + "/api/v1/tenants/netops", operator)
        eventually("the model's three calls", lambda: api("GET", "/traces?q=scripted")["total"] == 3)
        traces = [api("GET", f"/traces/{item['id']}") for item in api("GET", "/traces")["items"]]
        [approval] = api("GET", "/approvals")["items"]
        records = json.dumps([traces, api("GET", f"/approvals/{approval['id']}"), api("GET", "/audit")])
    assert approval["status"] == "used"
    assert any(trace.get("tool") == "firewall.block_address" for trace in traces)
    for address in (OWN, ATTACKER):
        assert address not in records
        assert cordon.files_holding(address) == []


def test_a_rejected_block_never_reaches_the_firewall(binary, tmp_path):
    output, _ = run_example(binary, tmp_path, "n\n")
    assert "rejected" in lines_of("agent", output)[-1]
    assert lines_of("firewall", output) == []
