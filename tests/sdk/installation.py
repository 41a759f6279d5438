"""A running `cordon serve`, and its control API."""

import json
import re
import subprocess
import time
import urllib.error
import urllib.request

SERVE = ("serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")


def eventually(what, probe, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


class Api:
    def __init__(self, base, key):
        self.base, self.key = base, key

    def __call__(self, method, path, body=None):
        headers = {"authorization": f"Bearer {self.key}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(
            urllib.request.Request(self.base + path, data, headers, method=method), timeout=30
        ) as answer:
            return None if answer.status == 204 else json.load(answer)

    def status(self, *request):
        try:
            self(*request)
        except urllib.error.HTTPError as refusal:
            return refusal.code
        return 200


class Cordon:
    """A start in `folder`. All that the tests know of it is what it printed."""

    def __init__(self, binary, folder, env, flags=("--allow-egress", "127.0.0.1/32"), command=SERVE):
        self.folder = folder
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            command = [binary, *command, *flags]
            self.process = subprocess.Popen(command, cwd=folder, env=env, stdout=stdout, stderr=stderr)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            assert self.process.wait(timeout=40) == 0
        finally:
            self.process.kill()

    def printed(self, label):
        def find():
            assert self.process.poll() is None, (self.folder / "stderr").read_text()
            return re.search(rf"^{re.escape(label)} +(.+)\n", (self.folder / "stdout").read_text(), re.MULTILINE)

        return eventually(label, find)[1]

    def files_holding(self, value):
        def holds(path):
            try:
                return value.encode() in path.read_bytes()
            except (FileNotFoundError, IsADirectoryError):
                return False

        return [path for path in self.folder.rglob("*") if holds(path)]


class Tenant:
    def __init__(self, cordon, slug):
        operator = Api(
            cordon.printed("Control plane:") + "/api/v1", cordon.printed("Operator token (shown only once):")
        )
        self.gateway = cordon.printed("Gateway:")
        self.create(operator, slug)

    def create(self, operator, slug):
        operator("POST", "/tenants", {"slug": slug})
        self.slug = slug
        operator.base += f"/tenants/{slug}"
        self.admin, self.author, self.reviewer, self.approver, self.auditor = (
            Api(operator.base, operator("POST", "/keys", {"name": role, "role": role})["key"])
            for role in ("admin", "author", "reviewer", "approver", "auditor")
        )

    def agent_key(self):
        """Once the gateway knows the new key, it has every earlier change too."""
        key = self.admin("POST", "/keys", {"name": "support", "role": "agent"})["key"]
        # The key is checked before the body, and this body reaches no provider.
        eventually("the gateway to know the key", lambda: Api(self.gateway, key).status("POST", "/v1/messages") == 400)
        return key

    def finished_trace(self, word):
        [found] = eventually("the trace", lambda: self.reviewer("GET", f"/traces?q={word}")["items"])
        path = f"/traces/{found['id']}"
        eventually("the trace's result", lambda: self.reviewer("GET", path).get("result"))
        return self.reviewer("GET", path)
