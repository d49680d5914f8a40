"""The job `embed`: after a change of encoder, it makes the vectors anew. Until then search goes by keywords."""

from engram.db.database import Corpus
from engram.jobs import Job, Reach, Work
from engram.language.source import find_model
from engram.runtime import Context
from engram.search import passages
from engram.search.index import embed_some

_AT_ONCE = 64


def is_due(ctx: Context) -> bool:
    if not ctx.runtime.encoders.enabled or not (files := find_model(ctx.settings.encoder)):
        return False
    with ctx.runtime.database.read() as db:
        return any(passages.has_vectors_of_another(db, each, ctx.caller.agent, files.identity) for each in Corpus)


def run(ctx: Context) -> Work:
    step = embed_some(ctx, _AT_ONCE)
    return Work({"passages embedded": step.done}, more=bool(step.done and step.left))


JOB = Job("embed", run, is_due=is_due, reach=Reach.NAMESPACES)
