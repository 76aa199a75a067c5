"""Runs inside a verifier's container: `post.py URL REQUEST REPLY` posts one file and writes the other."""

import json
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

START_S = 180


def main(url: str, request_file: str, reply_file: str) -> None:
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
