"""Control planes and gateways as separate processes. Each comes back on the same port with the same folder."""

import base64
import json
import secrets
import subprocess
import urllib.error
import urllib.request
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from email.message import Message

import installation
from engines import Server
from installation import Api, eventually


@dataclass
class Answer:
    status: int
    headers: Message
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def error(self):
        return self.headers["x-cordon-error"]


class Plane(Server):
    def __init__(self, binary, folder, flags, env):
        super().__init__(folder)
        folder.mkdir()
        self.binary, self.flags, self.env = binary, list(flags), env
        self.url = f"http://127.0.0.1:{self.port}"

    def spawn(self, **streams):
        common = [self.listen_flag, f"127.0.0.1:{self.port}", "--allow-egress", "127.0.0.1/32"]
        return subprocess.Popen([self.binary, self.command, *common, *self.flags], env=self.env, **streams)

    def answers(self):
        return self.request("GET", "/readyz").status == 200

    def request(self, method, path, key="", body=None, headers=None):
        """The answer, whatever its status."""
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json", **(headers or {})}
        data = None if body is None else json.dumps(body).encode()
        try:
            answer = urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers, method=method), None, 90
            )
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return Answer(answer.status, answer.headers, answer.read().decode())


class Control(Plane):
    command, listen_flag = "control", "--admin-listen"


class Gateway(Plane):
    command, listen_flag = "gateway", "--listen"

    def chat(self, key, text, headers=None, **fields):
        body = {"model": "gpt-test", "messages": [{"role": "user", "content": text}], **fields}
        return self.request("POST", "/v1/chat/completions", key, body, headers)

    def knows(self, key):
        # The key is checked before the body, and this body reaches no provider.
        return self.request("POST", "/v1/messages", key).status == 400


class Fleet(ExitStack):
    """The planes of one installation. The operator's calls go to the first control plane."""

    def __init__(self, binary, folder):
        super().__init__()
        self.binary, self.folder, self.controls, self.gateways = binary, folder, [], []
        self.secrets = {
            "CORDON_OPERATOR_TOKEN": secrets.token_hex(24),
            "CORDON_MASTER_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
        }

    @property
    def operator(self):
        return Api(f"{self.controls[0].url}/api/v1", self.secrets["CORDON_OPERATOR_TOKEN"])

    def control(self, *flags, env=None, wait=True):
        folder = self.folder / f"control-{len(self.controls)}"
        self.controls.append(Control(self.binary, folder, flags, {**self.secrets, **(env or {})}))
        return self.launch(self.controls[-1], wait)

    def gateway(self, *flags, control=None, env=None, wait=True):
        name = f"gateway-{len(self.gateways)}"
        env = {"CORDON_GATEWAY_TOKEN": self.operator("POST", "/gateways", {"name": name})["token"], **(env or {})}
        flags = ["--control-url", (control or self.controls[0]).url, *flags]
        self.gateways.append(Gateway(self.binary, self.folder / name, flags, env))
        return self.launch(self.gateways[-1], wait)

    def launch(self, plane, wait):
        self.callback(plane.kill)
        plane.start(wait)
        return plane

    def tenant(self, provider):
        """A new tenant, whose `gpt-*` models are at the stand-in `provider`."""
        tenant = Tenant(self, f"t-{uuid.uuid4().hex[:8]}")
        settings = {"kind": "openai", "base_url": f"{provider.url}/v1", "api_key": "provider-key", "models": ["gpt-*"]}
        tenant.admin("PUT", "/providers/openai", settings)
        return tenant


class Tenant(installation.Tenant):
    def __init__(self, fleet, slug):
        self.fleet = fleet
        self.create(fleet.operator, slug)

    def agent_key(self, name="support", **fields):
        """Once every running gateway knows the new key, each has every earlier change too."""
        key = self.admin("POST", "/keys", {"name": name, "role": "agent", **fields})["key"]
        running = [gateway for gateway in self.fleet.gateways if gateway.running]
        eventually("the gateways to know the key", lambda: all(gateway.knows(key) for gateway in running))
        return key

    def at(self, control, role):
        """A role's API at another control plane, as in `tenant.at(second, "reviewer")`."""
        return Api(f"{control.url}/api/v1/tenants/{self.slug}", getattr(self, role).key)
