"""Posts a growing conversation to OPENAI_BASE_URL, and prints the median time of a request in milliseconds.

It runs as an outside agent and on the host alike, so it uses the standard library alone.
"""

import json
import os
import time
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

REQUESTS = 60
RESULT_CHARS = 4000


def main() -> None:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection, times_ms = HTTPConnection(url.netloc), []
    history = [{"role": "user", "content": "Go."}]
    for _ in range(REQUESTS):
        body = json.dumps({"model": "scripted", "messages": history, "stream": True}).encode()
        started = time.perf_counter()
        connection.request("POST", f"{url.path}/chat/completions", body)
        reply = connection.getresponse()
        reply.read()
        times_ms.append(1000 * (time.perf_counter() - started))
        if reply.status != 200:
            raise SystemExit(f"HTTP {reply.status}")
        history += [
            {"role": "assistant", "content": "More."},
            {"role": "user", "content": "x" * RESULT_CHARS},
        ]
    print(median(times_ms))


if __name__ == "__main__":
    main()
