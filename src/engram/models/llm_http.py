"""Language models behind HTTP: an OpenAI-compatible endpoint, and Anthropic's API."""

import json
import os
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from engram.domain.settings import LlmSettings
from engram.domain.times import system_clock
from engram.models.llm import Failure, Prompt, Reply

_URLS = {
    "openai": "https://api.openai.com/v1",
    "ollama": "http://127.0.0.1:11434/v1",
    "anthropic": "https://api.anthropic.com/v1",
}
# Read only for the vendor's own address, so that its key never goes to another by default.
_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_RATE_LIMIT_SECONDS = 60.0
_REMEDIES = {
    400: "Check that llm.model supports JSON schemas.",
    401: "Check the key in the variable that llm.key_variable names.",
    403: "Check that the key may use llm.model.",
    404: "Check llm.model, and that llm.url ends in /v1.",
}


class _Endpoint:
    def __init__(self, settings: LlmSettings) -> None:
        if not settings.model:
            raise Failure("No model is named. Set llm.model.")
        self._model, self._url = settings.model, _checked_url(settings.url or _URLS[settings.provider])
        self._is_vendor = not settings.url and settings.provider in _KEY_VARIABLES
        self._variable = settings.key_variable or (_KEY_VARIABLES[settings.provider] if self._is_vendor else "")
        self._key()

    def _key(self) -> str:
        key = os.environ.get(self._variable, "").strip()
        if self._variable and not re.fullmatch(r"[!-~]+", key):
            # What stands in the setting may be the key itself, so only a likely name is repeated.
            name = self._variable if re.fullmatch(r"[A-Z_]{1,40}", self._variable) else "named by llm.key_variable"
            raise Failure(f"The variable {name} holds no key. Set it where Engram runs, then run `engram stop`.")
        return key

    def _post(self, path: str, headers: dict[str, str], body: dict[str, Any], seconds: float) -> Any:
        url, host = f"{str(self._url).rstrip('/')}/{path}", self._url.host
        try:
            with httpx2.Client(timeout=seconds, trust_env=host not in _LOOPBACK) as client:
                response = client.post(url, headers=headers, json={"model": self._model, **body})
        except httpx2.RequestError as error:
            cause = f"The LLM at {host} did not answer ({type(error).__name__})."
            raise Failure(f"{cause} Check llm.url, and that it is running.", may_pass=True) from None
        if (status := response.status_code) != httpx2.codes.OK:
            remedy = _REMEDIES.get(status, "Engram tries again later.")
            may_pass = status in (408, 429) or response.is_server_error
            raise Failure(
                f"The LLM at {host} answered {status}. {remedy}", may_pass=may_pass, wait_seconds=_wait(response)
            )
        return response.json()


class OpenAi(_Endpoint):
    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        body = {
            "messages": [{"role": "system", "content": prompt.briefing}, {"role": "user", "content": prompt.material}],
            "response_format": {"type": "json_schema", "json_schema": schema},
            # OpenAI's newer models refuse the name that the compatible servers know.
            "max_completion_tokens" if self._is_vendor else "max_tokens": prompt.most_tokens,
        }
        headers = {"Authorization": f"Bearer {key}"} if (key := self._key()) else {}
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = self._post("chat/completions", headers, body, seconds)
            usage, text = answer.get("usage") or {}, answer["choices"][0]["message"]["content"]
            return Reply(str(text), usage.get("prompt_tokens"), usage.get("completion_tokens"))
        raise Failure("The answer is not that of an OpenAI-compatible endpoint. Check llm.url and llm.provider.")


class Anthropic(_Endpoint):
    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        body = {
            "system": prompt.briefing,
            "messages": [{"role": "user", "content": prompt.material}],
            "tools": [{"name": "answer", "description": "Give the answer.", "input_schema": prompt.schema}],
            "tool_choice": {"type": "tool", "name": "answer"},
            "max_tokens": prompt.most_tokens,
        }
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if (key := self._key()) else {})
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = self._post("messages", headers, body, seconds)
            usage, blocks = answer.get("usage") or {}, answer["content"]
            calls = [json.dumps(block["input"]) for block in blocks if "input" in block]
            text = calls[0] if calls else "".join(block.get("text", "") for block in blocks)
            return Reply(text, usage.get("input_tokens"), usage.get("output_tokens"))
        raise Failure("The answer is not that of Anthropic's API. Check llm.url and llm.provider.")


def _checked_url(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, UnicodeError):
        if (url := httpx2.URL(address)).scheme in ("http", "https") and url.host:
            return url
    raise Failure("llm.url is not an address. Give one such as http://127.0.0.1:11434/v1.")


def _wait(response: httpx2.Response) -> float | None:
    """Retry-After is a number of seconds or a date."""
    asked = response.headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", asked):
        return float(asked)
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(asked) - system_clock()).total_seconds(), 0)
    return _RATE_LIMIT_SECONDS if response.status_code == httpx2.codes.TOO_MANY_REQUESTS else None
