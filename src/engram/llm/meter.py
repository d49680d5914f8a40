"""The one way to call the LLM: clipped, counted against the daily cap beforehand, and paused after a failure."""

import json
import threading
import time
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from engram.core.errors import LlmError, StoreUnavailable
from engram.core.settings import LlmSettings
from engram.core.times import from_micros, to_micros
from engram.db import meta
from engram.db.database import Connection, Database
from engram.db.holdings import Holding, Kept, declare
from engram.language.secrets import redact_data
from engram.language.shape import count_tokens
from engram.llm.headless import ClientModel
from engram.llm.model import Failure, LanguageModel, Prompt, Reply, parsed

LONGEST_PAUSE_SECONDS = 86_400
LOCK = "#llm"
"""What a write takes so that the cap holds between agents. No namespace can have this name."""
_COUNTS = ("calls", "failures", "input_tokens", "output_tokens")
_TROUBLE = "llm_trouble"
CAPPED = "The LLM's daily cap is reached. Wait for midnight UTC, or raise llm.daily_tokens and llm.daily_calls."
_RETRIES = 1  # after a failure that may pass
_RETRY_SECONDS = 2  # a longer Retry-After is a pause instead
_PAUSE_SECONDS = 900  # how long no call is made after a failure


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The calls of one day for one purpose. Tokens are the provider's count, or else an estimate."""

    day: str
    purpose: str
    calls: int
    failures: int
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True, kw_only=True)
class Spend:
    provider: str
    """Empty when no LLM is set."""
    model: str
    calls_today: int
    tokens_today: int
    """By every agent of the store, since midnight UTC."""
    daily_calls: int
    daily_tokens: int
    problem: str | None
    """Why the last call failed or was not made, unless one has worked since."""
    paused_until: datetime | None
    usage: list[Usage]
    """The latest day first."""
    terms: str = ""
    """For a coding client: whose quota it spends, and what its vendor says about that."""

    @property
    def headline(self) -> str:
        if not self.provider:
            return "No LLM is set, so none is called."
        return (
            f"{f'{self.provider} {self.model}'.strip()}: {self.calls_today:,} of {self.daily_calls:,} calls and"
            f" {self.tokens_today:,} of {self.daily_tokens:,} tokens today."
        )


def day_of(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def add(db: Connection, namespace: str, day: str, purpose: str, **counts: int) -> None:
    sums = ", ".join(f"{name} = llm_usage.{name} + excluded.{name}" for name in _COUNTS)
    db.run(
        f"INSERT INTO llm_usage (namespace, day, purpose, {', '.join(_COUNTS)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        f" ON CONFLICT (day, namespace, purpose) DO UPDATE SET {sums}",
        [namespace, day, purpose, *(counts.get(name, 0) for name in _COUNTS)],
    )


def total(db: Connection, day: str) -> tuple[int, int]:
    """Calls and tokens."""
    sql = "SELECT sum(calls), sum(input_tokens + output_tokens) FROM llm_usage WHERE day = ?"
    ((calls, tokens),) = db.rows(sql, [day])
    return int(calls or 0), int(tokens or 0)


def since(db: Connection, day: str, namespace: str | None) -> list[Usage]:
    rows = db.rows(
        f"SELECT day, purpose, {', '.join(f'sum({name})' for name in _COUNTS)} FROM llm_usage"
        " WHERE day >= ? AND namespace = coalesce(?, namespace) GROUP BY day, purpose ORDER BY day DESC, purpose",
        [day, namespace],
    )
    return [
        Usage(day=day, purpose=purpose, **dict(zip(_COUNTS, map(int, counts), strict=True)))
        for day, purpose, *counts in rows
    ]


def trouble(db: Connection, now: datetime) -> tuple[str | None, datetime | None]:
    """The last problem, and the end of the pause if one is on."""
    problem, until = json.loads(meta.get(db, _TROUBLE) or "[null, 0]")
    # One that ends further off than any lasts began under a wrong clock.
    return problem, from_micros(until) if 0 < until - to_micros(now) <= 2e6 * LONGEST_PAUSE_SECONDS else None


def _note_trouble(db: Connection, problem: str, until: datetime) -> None:
    meta.put(db, _TROUBLE, json.dumps([problem, to_micros(until)]))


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
            model = _open_model(self.settings)
        except Failure as failure:
            self._note(failure, 0)
            raise
        retries = 0 if self.deadline else _RETRIES
        while True:
            try:
                return self._try(model, prompt, purpose)
            except Failure as failure:
                wait = _RETRY_SECONDS if failure.wait_seconds is None else failure.wait_seconds
                if not (retries and failure.may_pass and wait <= _RETRY_SECONDS):
                    self._pause(failure)
                    raise
            retries -= 1
            time.sleep(wait)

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
                add(db, self.agent, day_of(self.now), purpose, failures=failures, **more)
                if not failures and (self.despite_pause or not trouble(db, self.now)[1]):
                    meta.drop(db, _TROUBLE)

    def _reserve(self, purpose: str, read: int, written: int) -> None:
        day = day_of(self.now)
        with self._writing() as db:
            problem, paused_until = trouble(db, self.now)
            if paused_until and not self.despite_pause:
                raise LlmError(f"The LLM is paused until {paused_until:%H:%M} UTC. {problem}")
            calls, tokens = total(db, day)
            if calls < self.settings.daily_calls and tokens + read + written <= self.settings.daily_tokens:
                add(db, self.agent, day, purpose, calls=1, input_tokens=read, output_tokens=written)
                return
            _note_trouble(db, CAPPED, paused_until or self.now)
        raise LlmError(CAPPED)

    def _pause(self, failure: Failure) -> None:
        if failure.wait_seconds is not None:
            self._note(failure, min(failure.wait_seconds, LONGEST_PAUSE_SECONDS))
        elif not self.deadline:
            self._note(failure, _PAUSE_SECONDS)

    def _note(self, failure: Failure, seconds: float) -> None:
        with suppress(StoreUnavailable), self._writing() as db:
            until = self.now + timedelta(seconds=seconds)
            _note_trouble(db, str(failure), max(until, trouble(db, self.now)[1] or until))

    def _writing(self) -> AbstractContextManager[Connection]:
        return self.database.write([LOCK], wait=not self.deadline)

    def hurried(self, seconds: float) -> "Llm":
        return replace(self, deadline=seconds)


def _counted(reported: object, estimate: int) -> int:
    return reported if isinstance(reported, int) and 0 < reported < 2**31 else estimate


def _open_model(settings: LlmSettings) -> LanguageModel:
    if settings.is_client:
        return ClientModel(settings)
    from engram.llm.http import ENDPOINTS  # its HTTP client is slow to import

    return ENDPOINTS[settings.provider](settings)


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


declare(Holding("llm_usage", Kept.LIVE))
