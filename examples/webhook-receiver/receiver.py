"""Verifies Cordon's webhooks, and answers each new approval over the API. See README.md."""

import argparse
import json
import os
import urllib.error
import urllib.request
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

MAX_BODY = 1 << 20


def answer(approval: dict[str, Any], tools: list[str]) -> None:
    """Put your own judgement here, or open a ticket and answer later."""
    approve = approval["subject"] in tools and not approval["injected"]
    body = {"decision": "approve" if approve else "reject", "digest": approval["digest"]}
    headers = {"authorization": f"Bearer {os.environ['CORDON_APPROVER_KEY']}", "content-type": "application/json"}
    request = urllib.request.Request(f"{approval['url']}/decision", json.dumps(body).encode(), headers)
    try:
        urllib.request.urlopen(request, timeout=10).close()
    except urllib.error.HTTPError as error:
        # A message can come twice, or after somebody else has decided.
        if error.code != HTTPStatus.CONFLICT:
            raise


def serve(port: int, tools: list[str]) -> None:
    webhook = Webhook(os.environ["CORDON_WEBHOOK_SECRET"])

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            try:
                length = int(self.headers.get("content-length", 0))
                event = webhook.verify(self.rfile.read(max(0, min(length, MAX_BODY))), dict(self.headers))
            except (WebhookVerificationError, ValueError):
                self.send_error(HTTPStatus.UNAUTHORIZED)
                return
            if event["type"] == "approval.requested":
                answer(event["data"], tools)
            self.send_response(HTTPStatus.NO_CONTENT)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9000)
    parser.add_argument("--approve", action="append", default=[], metavar="TOOL", help="all others are rejected")
    arguments = parser.parse_args()
    for variable in ("CORDON_WEBHOOK_SECRET", "CORDON_APPROVER_KEY"):
        if not os.environ.get(variable):
            parser.error(f"set {variable}")
    serve(arguments.port, arguments.approve)
