"""The forms in which the MCP server puts an item of the inbox to the user."""

from collections.abc import Mapping
from typing import Any

from engram.domain.kinds import Answer
from engram.domain.records import ReviewItem

_WORDS = {Answer.ACCEPT: "yes", Answer.DECLINE: "no"}
_ANSWERS = {_WORDS.get(each, str(each)): each for each in Answer}


def form_for(item: ReviewItem) -> dict[str, Any]:
    """The answer is required and has no default, so that a client which accepts forms unseen has not said yes."""
    choices = [word_for(each.value) for each in item.answers]
    fields: dict[str, Any] = {"answer": {"type": "string", "title": "Your answer", "enum": choices}}
    if any(each.needs_principle for each in item.answers):
        fields["principle"] = {"type": "string", "title": "To consolidate: the principle that replaces them"}
    return {"type": "object", "properties": fields, "required": ["answer"]}


def word_for(answer: Answer) -> str:
    return _WORDS.get(answer, str(answer))


def answer_in(filled: Mapping[str, Any]) -> tuple[Answer, str | None] | None:
    """The answer and its principle, if the form holds a whole one."""
    answer, principle = _ANSWERS.get(str(filled.get("answer"))), str(filled.get("principle") or "").strip()
    if answer is Answer.CONSOLIDATE:
        return (answer, principle) if principle else None
    return (answer, None) if answer else None
