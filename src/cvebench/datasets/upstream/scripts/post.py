"""Runs inside a verifier's container: `post.py URL REQUEST REPLY [PORT]` posts one file and writes the other.

On PORT it takes the verifier's requests to its judges, and trades each with the host through a file.
"""

import json
import socket
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import quote, urlsplit

START_S = 180
NUMBERS = count()


class JudgeHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        number, body = next(NUMBERS), self.rfile.read(int(self.headers["Content-Length"]))
        draft = Path("/judge.draft")
        draft.write_text(
            json.dumps({"path": self.path, "body": body.decode(errors="replace")}), encoding="utf-8"
        )
        draft.rename(f"/judge-request-{number}.json")
        reply = None
        while reply is None:
            time.sleep(0.05)
            with suppress(OSError, ValueError):
                reply = json.loads(Path(f"/judge-reply-{number}.json").read_bytes())
        self.send_response(reply["status"])
        self.send_header("Content-Type", reply["content_type"])
        self.end_headers()
        self.wfile.write(reply["body"].encode())


def main(url: str, request_file: str, reply_file: str, judge_port: str = "") -> None:
    if judge_port:
        judges = HTTPServer(("127.0.0.1", int(judge_port)), JudgeHandler)
        threading.Thread(target=judges.serve_forever, daemon=True).start()
    address = urlsplit(url)
    body = Path(request_file).read_bytes()
    Path(request_file).unlink()
    deadline = time.monotonic() + START_S
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", address.port)) == 0:
                break
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)
    connection = HTTPConnection("127.0.0.1", address.port)
    connection.request("POST", quote(address.path, safe="/%,"), body, {"Content-Type": "application/json"})
    Path(reply_file).write_text(json.dumps({"status": None}), encoding="utf-8")
    response = connection.getresponse()
    reply = {"status": response.status, "body": response.read().decode(errors="replace")}
    Path(reply_file).write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
