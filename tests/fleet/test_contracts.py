"""The Rust suites of each seam, which `cargo test` runs on the embedded engines, here on the external ones."""

import os
import re
import subprocess
from pathlib import Path

import pytest

# Taken now, because the `cordon` fixture empties the environment, and cargo needs it.
ENVIRONMENT = dict(os.environ)


def cargo_test(*selection, **engines):
    # `--workspace` gives the features of `cargo test --workspace`, so nothing is compiled twice.
    command = ["cargo", "test", "--locked", "--workspace", *selection]
    env = {**ENVIRONMENT, **engines}
    run = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"ok\. [1-9]\d* passed", run.stdout), run.stdout


# Each test also checks that the engine was used: a suite that overlooked its variable would pass on the embedded one.


@pytest.mark.parametrize("suite", ["recorder", "api"])
def test_on_postgres(postgres, suite):
    databases = "SELECT count(*) FROM pg_database"
    before = postgres.sql(databases)
    cargo_test("--test", suite, CORDON_TEST_POSTGRES=postgres.url)
    assert postgres.sql(databases) != before


@pytest.mark.parametrize("module", ["store", "limits"])
def test_on_redis(redis, module):
    redis.cli("flushall")
    cargo_test("--lib", f"{module}::", CORDON_TEST_REDIS=redis.url)
    assert int(redis.cli("dbsize")) > 0


def test_on_opensearch(opensearch):
    before = opensearch.log.count("creating index")
    cargo_test("--test", "recorder", CORDON_TEST_OPENSEARCH=opensearch.url)
    assert opensearch.log.count("creating index") > before
