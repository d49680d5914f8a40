"""Language models behind HTTP: an OpenAI-compatible endpoint, Ollama, and Anthropic's API."""

import os
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from engram.core.http_client import client_for
from engram.core.settings import LlmSettings
from engram.core.times import system_clock
from engram.llm.model import Failure, Prompt, Reply

_URLS = {
    "openai": "https://api.openai.com/v1",
    "ollama": "http://127.0.0.1:11434/v1",
    "anthropic": "https://api.anthropic.com/v1",
}
# Read only for the vendor's own address, so that its key never goes to another by default.
_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
_RATE_LIMIT_SECONDS = 60.0
_INSTRUCTION_TOKENS = 1000
_REMEDIES = {
    400: "Check that llm.model supports JSON schemas, and has room for llm.input_chars and llm.output_tokens.",
    401: "Check the key in the variable that llm.key_variable names.",
    402: "Check the account's credit.",
    403: "Check that the key may use llm.model.",
    404: "Check llm.model, and that llm.url ends in /v1.",
    429: "Engram tries again later. If this recurs, check the account's credit and limits.",
}


class _Endpoint:
    def __init__(self, settings: LlmSettings) -> None:
        if not settings.model:
            raise Failure("No model is named. Set llm.model.")
        self._model, self._url = settings.model, _checked_url(settings.url or _URLS[settings.provider])
        self._variable = settings.key_variable or ("" if settings.url else _KEY_VARIABLES.get(settings.provider, ""))
        self._key()

    def _key(self) -> str:
        key = os.environ.get(self._variable, "").strip()
        if self._variable and not re.fullmatch(r"[!-~]+", key):
            # What stands in the setting may be the key itself, so only a likely name is repeated.
            name = self._variable if re.fullmatch(r"[A-Z_]{1,40}", self._variable) else "named by llm.key_variable"
            raise Failure(f"The variable {name} holds no key. Set it where Engram runs, then run `engram stop`.")
        return key

    def _bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if (key := self._key()) else {}

    def _post(self, path: str, headers: dict[str, str], body: dict[str, Any], seconds: float) -> Any:
        url, host = f"{str(self._url).rstrip('/')}/{path}", self._url.host
        try:
            with client_for(self._url, Failure, timeout=seconds) as client:
                response = client.post(url, headers=headers, json={"model": self._model, **body})
        except httpx2.ReadTimeout:
            cause = f"The LLM at {host} took more than {seconds:g} seconds."
            raise Failure(f"{cause} Raise llm.seconds, or use a faster model.", may_pass=True) from None
        except httpx2.RequestError as error:
            cause = f"The LLM at {host} did not answer ({type(error).__name__})."
            raise Failure(f"{cause} Check llm.url, and that it is running.", may_pass=True) from None
        if (status := _status(response)) != httpx2.codes.OK:
            remedy = _REMEDIES.get(status, "Engram tries again later.")
            may_pass = status in (408, 429) or httpx2.codes.is_server_error(status)
            raise Failure(
                f"The LLM at {host} answered {status}. {remedy}",
                may_pass=may_pass,
                wait_seconds=_wait(response, status),
            )
        return response.json()


class OpenAi(_Endpoint):
    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        body = {
            "messages": _messages(prompt),
            "response_format": {"type": "json_schema", "json_schema": schema},
            # OpenAI's newer models refuse the name that the compatible servers know.
            "max_completion_tokens" if self._url.host.endswith(_OPENAI_HOSTS) else "max_tokens": prompt.most_tokens,
        }
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = self._post("chat/completions", self._bearer(), body, seconds)
            usage, choice = answer.get("usage") or {}, answer["choices"][0]
            text = _text_of(choice["message"].get("content") or "")
            stop = "refusal" if choice["message"].get("refusal") else choice.get("finish_reason")
            return Reply(text, usage.get("prompt_tokens"), usage.get("completion_tokens"), stop)
        raise Failure("The answer is not that of an OpenAI-compatible endpoint. Check llm.url and llm.provider.")


class Ollama(_Endpoint):
    """By its own API. Its OpenAI-compatible one cannot size the context, and silently drops what does not fit."""

    def __init__(self, settings: LlmSettings) -> None:
        super().__init__(settings)
        self._url = self._url.copy_with(path=self._url.path.rstrip("/").removesuffix("/v1") or "/")
        # The same for every call, since a change makes Ollama load the model again.
        self._context = _INSTRUCTION_TOKENS + settings.input_chars // 2 + settings.output_tokens

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        options = {"num_ctx": self._context, "num_predict": prompt.most_tokens}
        body: dict[str, Any] = {"messages": _messages(prompt), "format": prompt.schema, "options": options}
        body |= {"stream": False, "think": False, "truncate": False}
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = self._post("api/chat", self._bearer(), body, seconds)
            text, stop = str(answer["message"]["content"]), answer.get("done_reason")
            return Reply(text, answer.get("prompt_eval_count"), answer.get("eval_count"), stop)
        raise Failure("The answer is not Ollama's. Check llm.url and llm.provider.")


class Anthropic(_Endpoint):
    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        body = {
            "system": prompt.briefing,
            "messages": [{"role": "user", "content": prompt.material}],
            # Not a forced tool call, which the newer models refuse.
            "output_config": {"format": {"type": "json_schema", "schema": prompt.schema}},
            "max_tokens": prompt.most_tokens,
        }
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if (key := self._key()) else {})
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = self._post("messages", headers, body, seconds)
            usage, text = answer.get("usage") or {}, _text_of(answer["content"])
            return Reply(text, usage.get("input_tokens"), usage.get("output_tokens"), answer.get("stop_reason"))
        raise Failure("The answer is not that of Anthropic's API. Check llm.url and llm.provider.")


ENDPOINTS: dict[str, type[OpenAi | Ollama | Anthropic]] = {"openai": OpenAi, "ollama": Ollama, "anthropic": Anthropic}


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    return [{"role": "system", "content": prompt.briefing}, {"role": "user", "content": prompt.material}]


def _text_of(content: Any) -> str:
    """A text, or a list of blocks, of which those with the model's thinking are left out."""
    return content if isinstance(content, str) else "".join(each["text"] for each in content if each["type"] == "text")


def _status(response: httpx2.Response) -> int:
    """A gateway that has already sent 200 puts its upstream's fault in the body, or in the choice."""
    if response.status_code == httpx2.codes.OK:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = response.json()
            if error := answer.get("error") or answer["choices"][0]["error"]:
                code = error.get("code") if isinstance(error, dict) else None
                return code if isinstance(code, int) and httpx2.codes.is_error(code) else int(httpx2.codes.BAD_GATEWAY)
    return response.status_code


def _checked_url(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, UnicodeError):
        if (url := httpx2.URL(address)).scheme in ("http", "https") and url.host:
            return url
    raise Failure("llm.url is not an address. Give one such as http://127.0.0.1:11434/v1.")


def _wait(response: httpx2.Response, status: int) -> float | None:
    """Retry-After is a number of seconds or a date."""
    asked = response.headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", asked):
        return float(asked)
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(asked) - system_clock()).total_seconds(), 0)
    return _RATE_LIMIT_SECONDS if status == httpx2.codes.TOO_MANY_REQUESTS else None
