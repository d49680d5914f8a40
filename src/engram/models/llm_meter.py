"""The one way to call the LLM: clipped, counted against the daily cap beforehand, and paused after a failure."""

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from engram.domain.errors import LlmError, StoreUnavailable
from engram.domain.settings import LlmSettings
from engram.models.llm import Failure, LanguageModel, Prompt, Reply, open_model, parsed
from engram.store import spending
from engram.store.database import Connection, Database
from engram.text.secrets import redact_data
from engram.text.shape import count_tokens

CAPPED = "The LLM's daily cap is reached. Wait for midnight UTC, or raise llm.daily_tokens and llm.daily_calls."


@dataclass(frozen=True)
class Llm:
    """For one request. It writes to the store, so it must not be used inside a transaction."""

    database: Database
    settings: LlmSettings
    agent: str
    now: datetime
    deadline: float | None = None
    """With one, a call is tried once, waits for no lock, and its slowness pauses nothing."""
    despite_pause: bool = False

    def ask(self, purpose: str, instructions: str, material: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
        """An answer that fits the schema, or `LlmError`."""
        text = json.dumps(redact_data(material)[0], ensure_ascii=False)[: self.settings.input_chars]
        # Also for an answer of one word: a model's thinking counts against the same limit.
        prompt = Prompt(instructions, text, schema, self.settings.output_tokens)
        try:
            model = open_model(self.settings)
        except Failure as failure:
            self._note(failure, 0)
            raise
        for _ in range(0 if self.deadline else self.settings.retries):
            try:
                return self._try(model, prompt, purpose)
            except Failure as failure:
                wait = self.settings.retry_seconds if failure.wait_seconds is None else failure.wait_seconds
                if not failure.may_pass or wait > self.settings.retry_seconds:
                    self._pause(failure)
                    raise
                time.sleep(wait)
        try:
            return self._try(model, prompt, purpose)
        except Failure as failure:
            self._pause(failure)
            raise

    def _try(self, model: LanguageModel, prompt: Prompt, purpose: str) -> dict[str, Any]:
        reserved = count_tokens(prompt.briefing + prompt.material), prompt.most_tokens
        self._reserve(purpose, *reserved)
        used, failures = (reserved[0], 0), 1
        try:
            reply = _within(self.deadline or self.settings.seconds, model, prompt)
            used = _counted(reply.input_tokens, reserved[0]), _counted(reply.output_tokens, count_tokens(reply.text))
            answer, failures = parsed(reply, prompt.schema), 0
            return answer
        finally:
            # If the store is busy, the reservation stands.
            with suppress(StoreUnavailable), self._writing() as db:
                more = {"input_tokens": used[0] - reserved[0], "output_tokens": used[1] - reserved[1]}
                spending.add(db, self.agent, spending.day_of(self.now), purpose, failures=failures, **more)
                if not failures and (self.despite_pause or not spending.trouble(db, self.now)[1]):
                    spending.clear_trouble(db)

    def _reserve(self, purpose: str, read: int, written: int) -> None:
        day = spending.day_of(self.now)
        with self._writing() as db:
            problem, paused_until = spending.trouble(db, self.now)
            if paused_until and not self.despite_pause:
                raise LlmError(f"The LLM is paused until {paused_until:%H:%M} UTC. {problem}")
            calls, tokens = spending.total(db, day)
            if calls < self.settings.daily_calls and tokens + read + written <= self.settings.daily_tokens:
                spending.add(db, self.agent, day, purpose, calls=1, input_tokens=read, output_tokens=written)
                return
            spending.note_trouble(db, CAPPED, paused_until or self.now)
        raise LlmError(CAPPED)

    def _pause(self, failure: Failure) -> None:
        if failure.wait_seconds is not None:
            self._note(failure, min(failure.wait_seconds, spending.LONGEST_PAUSE_SECONDS))
        elif not self.deadline:
            self._note(failure, self.settings.pause_seconds)

    def _note(self, failure: Failure, seconds: float) -> None:
        with suppress(StoreUnavailable), self._writing() as db:
            until = self.now + timedelta(seconds=seconds)
            spending.note_trouble(db, str(failure), max(until, spending.trouble(db, self.now)[1] or until))

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self.database.write([spending.LOCK], wait=not self.deadline) as db:
            yield db

    def hurried(self, seconds: float) -> "Llm":
        return replace(self, deadline=seconds)


def _counted(reported: object, estimate: int) -> int:
    return reported if isinstance(reported, int) and 0 < reported < 2**31 else estimate


def _within(seconds: float, model: LanguageModel, prompt: Prompt) -> Reply:
    """A socket's timeout is for each read, so it would not end an answer that trickles in."""
    outcome: Future[Reply] = Future()

    def call() -> None:
        try:
            outcome.set_result(model.complete(prompt, seconds))
        except Exception as error:  # noqa: BLE001  # raised again in the caller's thread
            outcome.set_exception(error)

    threading.Thread(target=call, name="engram-llm", daemon=True).start()
    try:
        return outcome.result(seconds * 1.05)  # so that the model's own, more exact complaint comes first
    except TimeoutError:
        raise Failure(
            f"The LLM took more than {seconds:g} seconds. Raise llm.seconds, or use a faster model."
        ) from None
