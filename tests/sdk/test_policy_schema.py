"""The published JSON Schema, read by a validator of the kind that editors use."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

POLICY = Path(__file__).parents[2] / "policy"
SCHEMA = json.loads((POLICY / "policy.schema.json").read_text())
PRESETS = [path.read_text() for path in sorted(POLICY.glob("presets/*.yaml")) if not path.stem.endswith(".test")]
LOOSE = ["excerpt: off", "mode: Shadow\nagents: a", "rules: [{ id: a, injection: { from: user }, action: FLAG }]"]
FAULTY = ["agnets: a", "mode: loud", "rules: [{ tool: x }]", "rules: [{ id: a, tool: x, action: stop }]"]


def test_the_schema_is_well_formed():
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("text", PRESETS + LOOSE)
def test_a_policy_is_accepted(text):
    Draft202012Validator(SCHEMA).validate(yaml.safe_load(text))


@pytest.mark.parametrize("text", FAULTY)
def test_a_fault_is_marked(text):
    assert not Draft202012Validator(SCHEMA).is_valid(yaml.safe_load(text))
