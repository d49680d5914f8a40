"""The job that puts the inbox's conflicts to the optional LLM, each once. It may do less than an agent may."""

import json
from dataclasses import replace

from engram.curate.conflicts import KEEPS, settle_conflicts
from engram.curate.grounding import DATA_ONLY, shortened
from engram.curate.job import in_project
from engram.domain.curation import Work
from engram.domain.kinds import Answer, Origin, Topic
from engram.domain.records import Memory, ReviewItem
from engram.models.llm import choice, record
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import inbox
from engram.write.drafting import is_guarded
from engram.write.versions import Versions

_UNSURE = "unsure"
_ASKED = "llm"
_INSTRUCTIONS = (
    "Two stored notes may disagree. Answer `new` if the new one changes what the old one says about the same thing,"
    " `old` if it is the other way round, `both` if both can be true together, and `unsure` unless it is clear."
    f" {DATA_ONLY}"
)
_SCHEMA = record(keep=choice(*KEEPS, _UNSURE))


def is_due(ctx: Context) -> bool:
    return bool(ctx.llm and ctx.settings.llm.conflicts and _everywhere(ctx))


def settle_by_llm(ctx: Context) -> Work:
    if not (llm := ctx.llm):
        return Work()
    outcomes = []
    for there, item in _everywhere(ctx)[: llm.settings.conflicts]:
        material = {name: _shown(ctx, each) for name, each in zip(("new", "old"), item.memories, strict=True)}
        outcomes.append(_apply(there, item, llm.ask("conflict", _INSTRUCTIONS, material, _SCHEMA)["keep"]))
    return Work({"conflicts settled": sum(outcomes), "left to the user": outcomes.count(False)})


def _everywhere(ctx: Context) -> list[tuple[Context, ReviewItem]]:
    with ctx.runtime.database.read() as db:
        sql = "SELECT DISTINCT project FROM inbox WHERE namespace = ? AND answer IS NULL AND topic = ?"
        places = [in_project(ctx, project) for (project,) in db.rows(sql, [ctx.caller.agent, str(Topic.CONFLICT)])]
    return list({item.id: (there, item) for there in places for item in _waiting(there)}.values())


def _waiting(ctx: Context) -> list[ReviewItem]:
    with ctx.read() as (db, view):
        items = inbox.open_items(db, view)
    return [
        item
        for item in items
        if item.topic is Topic.CONFLICT
        and _ASKED not in item.details
        and len({each.project for each in item.memories}) == 1
        and all(_may_judge(ctx, each) for each in item.memories)
    ]


def _may_judge(ctx: Context, memory: Memory) -> bool:
    return memory.namespace == ctx.caller.agent and memory.origin is not Origin.UNTRUSTED and not is_guarded(memory)


def _shown(ctx: Context, memory: Memory) -> dict[str, str]:
    chars = min(ctx.settings.llm.turn_chars, ctx.settings.llm.input_chars // 3)
    return {"text": shortened(memory.text, chars), "said_on": memory.observed_at.date().isoformat()}


def _apply(ctx: Context, item: ReviewItem, keep: str) -> bool:
    ctx = replace(ctx, caller=replace(ctx.caller, trust=Origin.AGENT))
    winner, loser = reversed(item.memories) if keep == Answer.OLD else item.memories
    is_allowed = keep == Answer.BOTH or (keep != _UNSURE and winner.origin.trust >= loser.origin.trust)
    with ctx.write(shared=()) as (db, view):
        current = next((each for each in inbox.open_items(db, view) if each.id == item.id), None)
        if not current or not all(_may_judge(ctx, each) for each in current.memories):
            return False
        db.run("UPDATE inbox SET details = ? WHERE id = ?", [json.dumps({**item.details, _ASKED: keep}), item.id])
        if is_allowed:
            versions = Versions(db, view, Indexer(ctx, [], embed=False))
            settle_conflicts(ctx, db, versions, [current], Answer(keep), by="the LLM")
    return is_allowed
