"""A scripted model that speaks the APIs of Anthropic, OpenAI (Responses) and Gemini, and records what it is sent."""

import json
import threading
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# What a request that offers no tools, or comes after the script's end, is told. Compaction asks for a summary.
SUMMARY = "<summary>The work so far, in short.</summary>"


@dataclass
class Step:
    """One answer: `text`, or a call of `tool`. `tokens` is the size that the model reports for the request."""

    text: str = ""
    tool: str | None = None
    arguments: dict = field(default_factory=dict)
    namespace: str | None = None
    tokens: int = 100


@dataclass
class Request:
    body: dict
    step: Step | None = None

    @property
    def text(self):
        """All that the model reads, apart from the tools' definitions."""
        return "\n".join(_strings({key: value for key, value in self.body.items() if key != "tools"}))

    @property
    def tools(self):
        return "\n".join(_strings(self.body.get("tools")))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def anthropic_events(step):
    if step.tool:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    usage = {"input_tokens": step.tokens, "output_tokens": 1}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if step.tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_events(step):
    if step.tool:
        item = {"type": "function_call", "call_id": _new_id("call"), "name": step.tool}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
    else:
        item = {"type": "message", "role": "assistant", "id": _new_id("msg")}
        item |= {"content": [{"type": "output_text", "text": step.text}]}
    response = {"id": _new_id("resp")}
    usage = {"input_tokens": step.tokens, "output_tokens": 1, "total_tokens": step.tokens + 1}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def gemini_events(step):
    part = {"functionCall": {"name": step.tool, "args": step.arguments}} if step.tool else {"text": step.text}
    usage = {"promptTokenCount": step.tokens, "candidatesTokenCount": 1, "totalTokenCount": step.tokens + 1}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_STREAMS = {"/messages": anthropic_events, "/responses": openai_events, ":streamGenerateContent": gemini_events}


def _frame(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if events := next((events for ending, events in _STREAMS.items() if path.endswith(ending)), None):
            self._send("text/event-stream", "".join(map(_frame, events(self.server.answer(body)))))
        elif path.endswith(":generateContent"):
            self._send("application/json", json.dumps(gemini_events(self.server.answer(body))[0]))
        else:
            self.send_error(404)

    def _send(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class MockModel(ThreadingHTTPServer):
    """Serves on `listener` until closed. A request that offers tools takes the next step of `script`."""

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.script, self.requests = deque(), []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, body):
        step = self.script.popleft() if body.get("tools") and self.script else None
        self.requests.append(Request(body, step))
        return step or Step(SUMMARY)

    def close(self):
        self.shutdown()
        self.server_close()
