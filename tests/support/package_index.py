"""A package index on loopback that dates its files."""

import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class PackageIndex:
    def __init__(self):
        self.files = {}
        self.pages = {}

    def add_source(self, name, version, day, tree):
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for path, data in tree.items():
                data = data.encode() if isinstance(data, str) else data
                member = tarfile.TarInfo(f"{name}-{version}/{path}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        self._add(name, f"{name}-{version}.tar.gz", day, content)

    def add_wheel(self, name, version, day, needs=()):
        stem, content = f"{name.replace('-', '_')}-{version}", io.BytesIO()
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {need}" for need in needs)]
        with zipfile.ZipFile(content, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(["Metadata-Version: 2.1", *headers, ""]))
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
        self._add(name, f"{stem}-py3-none-any.whl", day, content)

    def _add(self, name, filename, day, content):
        self.files[filename] = content.getvalue()
        entry = {"filename": filename, "url": f"/{filename}", "hashes": {}, "upload-time": f"{day}T12:00:00Z"}
        self.pages.setdefault(name, []).append(entry)

    @contextmanager
    def served(self):
        """Gives its address."""
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def do_HEAD(self):
                name, kind = self.path.strip("/"), "application/octet-stream"
                body = index.files.get(name, b"")
                if name in index.pages:
                    page = {"meta": {"api-version": "1.0"}, "name": name, "files": index.pages[name]}
                    body, kind = json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json"
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                return body

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/"
            finally:
                server.shutdown()
