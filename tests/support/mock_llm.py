"""A scripted LLM on loopback that speaks the APIs of OpenAI, Ollama and Anthropic, and records what it is sent."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Refusal(NamedTuple):
    status: int
    retry_after: str | None = None


class Stopped(NamedTuple):
    """No text, for this reason."""

    reason: str


class Body(NamedTuple):
    """The whole of a successful response."""

    json: dict


class Received(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def material(self):
        return self.body["messages"][-1]["content"]

    @property
    def subject(self):
        """The one field of the answer that is asked for."""
        if self.path.endswith("/messages"):
            return self.body["output_config"]["format"]["schema"]["required"][0]
        return (self.body.get("format") or self.body["response_format"]["json_schema"]["schema"])["required"][0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        answer = self.server.answers.get(request.subject, self.server.otherwise)
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Body):
            return self._send(200, answer.json)
        if isinstance(answer, Refusal):
            # Real providers quote the key and the input in their errors.
            return self._send(answer.status, {"error": request}, answer.retry_after)
        text = answer if isinstance(answer, str) else json.dumps(answer)
        text, stop = ("", answer.reason) if isinstance(answer, Stopped) else (text, "stop")
        if self.path.endswith("/messages"):
            content = [{"type": "thinking", "thinking": "{"}, {"type": "text", "text": text}]
            usage = {"input_tokens": 100, "output_tokens": 20}
            return self._send(200, {"content": content, "stop_reason": stop, "usage": usage})
        if self.path == "/api/chat":
            usage = {"prompt_eval_count": 100, "eval_count": 20}
            return self._send(200, {"message": {"content": text}, "done_reason": stop, **usage})
        choice = {"message": {"content": text or None}, "finish_reason": stop}
        if stop == "refusal":
            choice = {"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}
        return self._send(200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}})

    def _send(self, status, body, retry_after=None):
        data = json.dumps(body).encode()
        with suppress(OSError):  # the caller may have given up
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class MockLlm(ThreadingHTTPServer):
    """`answers` go by the field asked for. Each is a dict, raw text, a `Refusal`, or a function that gives one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.otherwise = [], Refusal(500)
        self.answers = {"ready": {"ready": "yes"}}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def asked_for(self, subject):
        return [each for each in self.requests if each.subject == subject]

    def close(self):
        self.shutdown()
        self.server_close()
