"""A model hub on loopback that serves the cached default model, and records what it is asked."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engram.core.settings import DEFAULT_MODEL, EncoderSettings
from engram.language.source import find_model

TOKEN = "hf_notarealtoken"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
        named = re.fullmatch(rf"/{DEFAULT_MODEL}/resolve/([0-9a-f]{{40}})/(.+)", self.path)
        is_refused = self.server.needs_login and self.headers["Authorization"] != f"Bearer {TOKEN}"
        content = (self.server.folder / named[2]).read_bytes() if named and not is_refused else b""
        self.send_response(401 if is_refused else 200 if named else 404)
        self.send_header("Content-Length", str(len(content)))
        if content:
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", named[1])
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.folder = [], find_model(EncoderSettings()).tokenizer.parent
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
