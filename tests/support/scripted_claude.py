"""Anthropic's Messages API on loopback, answering from a script, for the real SDK to talk to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.platforms import IS_WINE

MODEL = "claude-sonnet-4-6"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        requests = self.server.requests
        requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        step = self.server.script.pop(0)
        if isinstance(step, str):
            block, reason = {"type": "text", "text": step}, "end_turn"
        else:
            block = {"type": "tool_use", "id": f"toolu_{len(requests)}", "name": "memory", "input": step}
            reason = "tool_use"
        message = {"id": f"msg_{len(requests)}", "type": "message", "role": "assistant", "model": MODEL}
        usage = {"input_tokens": 1, "output_tokens": 1}
        body = json.dumps({**message, "content": [block], "stop_reason": reason, "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ScriptedClaude(HTTPServer):
    """Each step of `script` is a reply's text, or the input of a call of the memory tool."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = [], []

    @property
    def tool_results(self):
        blocks = [each["messages"][-1]["content"] for each in self.requests]
        return [each[0] for each in blocks if isinstance(each, list) and each[0]["type"] == "tool_result"]


@pytest.fixture
def claude(monkeypatch):
    """Every client made during the test, in any process, talks to it."""
    if IS_WINE:
        pytest.skip("under Wine, the SDK's keep-alive options fail with WSAENOPROTOOPT")
    with ScriptedClaude() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
        yield server
        server.shutdown()
