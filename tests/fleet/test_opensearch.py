"""Control planes on one OpenSearch index: a slow one, an outage, a lost index, and an index that is not theirs."""

import base64
import secrets
import signal
import threading
import urllib.error
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from installation import Api, eventually


class Relay(BaseHTTPRequestHandler):
    """Stands before OpenSearch, and holds the word `marsh` back until `release`."""

    def relay(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        server.logins.add(self.headers["authorization"])
        is_held = "/_bulk" in self.path and b"marsh" in body
        if is_held:
            server.held.set()
            server.release.wait(60)
        headers = {"content-type": self.headers.get("content-type", "application/json")}
        request = urllib.request.Request(server.target + self.path, body or None, headers, method=self.command)
        try:
            answer = urllib.request.urlopen(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(answer.read())
        if is_held:
            server.delivered.set()

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(opensearch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.logins = opensearch.url, set()
        server.held, server.release, server.delivered = (threading.Event() for _ in range(3))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def search(control, tenant, q):
    return control.request("GET", f"/api/v1/tenants/{tenant.slug}/traces?q={q}", tenant.reviewer.key)


def finds(control, tenant, q, total):
    def settled():
        answer = search(control, tenant, q)
        return answer.status == 200 and (answer.json["total"], answer.json["unindexed"]) == (total, 0)

    eventually(f"{total} matches of {q}", settled)


def test_a_slow_replica_does_not_bring_back_what_was_erased(fleet, postgres, opensearch, relay, provider):
    index, password, database = uuid.uuid4().hex, secrets.token_hex(8), ("--database-url", postgres.new_database())
    url = f"http://cordon:{password}%40@127.0.0.1:{relay.server_port}/{index}"
    slow = fleet.control(*database, env={"CORDON_SEARCH_URL": url})
    tenant, gateway = fleet.tenant(provider), fleet.gateway()
    gateway.chat(tenant.agent_key(), "a parcel for marsh")
    assert relay.held.wait(30)

    quick = fleet.control(*database, "--search-url", f"{opensearch.url}/{index}")
    finds(slow, tenant, "marsh", 1)
    erasure = (f"/api/v1/tenants/{tenant.slug}/erasures", tenant.admin.key, {"q": "marsh"})
    erasing = threading.Thread(target=quick.request, args=("POST", *erasure))
    erasing.start()
    finds(quick, tenant, "marsh", 0)
    relay.release.set()
    assert relay.delivered.wait(30)
    Api(opensearch.url, "")("POST", f"/{index}/_refresh")
    for control in (slow, quick):
        assert [search(control, tenant, q).json["total"] for q in ("marsh", "model:gpt-test")] == [0, 1]
    erasing.join()

    def purged():
        shards = Api(opensearch.url, "")("GET", f"/{index}/_segments")["indices"][index]["shards"].values()
        assert len(shards) > 1
        return not any(segment["deleted_docs"] for [copy] in shards for segment in copy["segments"].values())

    eventually("the replaced document to leave the segments", purged, 90)

    assert relay.logins == {"Basic " + base64.b64encode(f"cordon:{password}@".encode()).decode()}
    assert password not in slow.log


def test_anothers_index_is_left_alone_and_a_deleted_one_is_rebuilt(fleet, opensearch, provider):
    index, server = uuid.uuid4().hex, Api(opensearch.url, "")
    server("PUT", f"/{index}/_doc/1", {"theirs": True})
    control = fleet.control("--search-url", f"{opensearch.url}/{index}")
    tenant, gateway = fleet.tenant(provider), fleet.gateway()
    gateway.chat(tenant.agent_key(), "a parcel")
    eventually("the log to name the cause", lambda: "is not Cordon's" in control.log)
    assert search(control, tenant, "parcel").status == 503
    assert server("GET", f"/{index}/_doc/1")["found"]

    for lost in (index, index, f"{index}.progress"):
        server("DELETE", f"/{lost}")
        finds(control, tenant, "parcel", 1)


def test_a_control_plane_starts_and_records_while_opensearch_is_frozen(fleet, opensearch, provider):
    opensearch.process.send_signal(signal.SIGSTOP)
    try:
        control = fleet.control("--search-url", f"{opensearch.url}/{uuid.uuid4().hex}")
        tenant, gateway = fleet.tenant(provider), fleet.gateway()
        trace = gateway.chat(tenant.agent_key(), "a parcel").headers["x-cordon-trace"]
        eventually("the trace", lambda: tenant.reviewer.status("GET", f"/traces/{trace}") == 200)
        refusal = search(control, tenant, "parcel")
        assert refusal.status == 503
        assert "OpenSearch does not answer" in refusal.json["detail"]
    finally:
        opensearch.process.send_signal(signal.SIGCONT)
    finds(control, tenant, "parcel", 1)
