"""What Engram asks of a language model."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from engram.core.errors import LlmError


@dataclass(frozen=True)
class Prompt:
    instructions: str
    material: str
    schema: dict[str, Any]
    """The JSON schema of the answer."""
    most_tokens: int

    @property
    def briefing(self) -> str:
        """The instructions with the schema, for a model that cannot be held to one."""
        return f"{self.instructions}\nAnswer with one JSON object of this schema, only:\n{json.dumps(self.schema)}"


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    stop_reason: object = None
    """In the provider's own word."""


class Failure(LlmError):
    """One call failed. The message never quotes the model's side, which may echo a key or the user's text."""

    def __init__(self, message: str, *, may_pass: bool = False, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.may_pass, self.wait_seconds = may_pass, wait_seconds


class LanguageModel(Protocol):
    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        """One call with no retry, or `Failure`."""


def record(**fields: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these fields."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def listing(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def choice(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": [str(value) for value in values]}


TEXT, NUMBER, WHOLE = {"type": "string"}, {"type": "number"}, {"type": "integer"}
_TYPES: dict[str, Any] = {"object": dict, "array": list, "string": str, "number": int | float, "integer": int}


def parsed(reply: Reply, schema: dict[str, Any]) -> dict[str, Any]:
    """The object in a reply, whatever stands around it. An answer that is cut short is a failure, never "nothing"."""
    if reply.stop_reason in ("refusal", "content_filter"):
        raise Failure("The LLM refused to answer. If this recurs, try another llm.model.")
    text = reply.text.rpartition("</think>")[2]
    try:
        answer: dict[str, Any] = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        answer = {}
    if _fits(answer, schema):
        return answer
    if reply.stop_reason in ("length", "max_tokens", "model_context_window_exceeded"):
        raise Failure("The LLM's answer was cut short. Raise llm.output_tokens, which its thinking counts against too.")
    raise Failure("The LLM's answer was cut short or not the JSON asked for. Try a more capable llm.model.")


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    if not isinstance(value, _TYPES[schema["type"]]) or value not in schema.get("enum", [value]):
        return False
    if "items" in schema:
        return all(_fits(item, schema["items"]) for item in value)
    return all(name in value and _fits(value[name], part) for name, part in schema.get("properties", {}).items())
