"""Who acted: the user, an agent, an import or a job. The journal's actor is the same for a user and their agent."""

from dataclasses import dataclass

from engram.core import limits
from engram.core.caller import is_shared
from engram.core.checks import checked_list, required_text
from engram.core.handoffs import is_automatic
from engram.core.kinds import Action, Choice, Origin, Topic
from engram.core.memory_marks import is_captured, is_from_file
from engram.core.records import Activity, Memory
from engram.db import inbox, journal, memories
from engram.db.database import Connection, chunks, marks
from engram.db.view import Where
from engram.features.review.principles import CONSOLIDATED
from engram.runtime import Context, operation


class Sort(Choice):
    USER = "user"
    AGENT = "agent"
    IMPORT = "import"
    JOB = "job"
    UNKNOWN = "unknown"
    """The user or an agent. Earlier releases did not always record which."""


@dataclass(frozen=True)
class Actor:
    sort: Sort
    name: str
    """The job's, or else that of the agent whose memory was used."""


_JOBS = ("capture", "skills", "summaries", "tree", "upkeep", "verify")
_SUBJECTS = {"the user ": Sort.USER, "an agent ": Sort.AGENT}
_ADDING = tuple(map(str, (*Action, CONSOLIDATED, journal.SETTLED, "captured", "handed off", "proposed", "reviewed")))
MADE_IT = Where(f"j.at = m.recorded_at AND j.action IN {marks(_ADDING)}", _ADDING)
"""That the entry `j` tells how its first memory `m` came to be. A plain addition has no entry."""
_DEEDS = {
    str(Action.SUPERSEDED): "replaced a memory",
    str(Action.MERGED): "added to a memory",
    str(Action.DUPLICATE): "repeated a memory",
    str(Topic.CONFLICT): "contradicted a memory",
    CONSOLIDATED: "wrote a principle",
    "amended": "changed a part of a memory",
    "captured": "learned something",
    "faded": "dropped a habit",
    "handed off": "left a handoff",
    "linked by names": "linked memories",
    "marked": "changed a status",
    "sorted": "sorted memories",
}


@operation(reads=True)
def makers(ctx: Context, ids: list[str]) -> dict[str, Actor]:
    """Who wrote each of these versions."""
    wanted = [required_text(each, "id") for each in checked_list(ids, "memories", limits.BATCH_ITEMS)]
    with ctx.read() as (db, view):
        found = (memories.select(db, memories.with_ids(some).tested(view.any_memory())) for some in chunks(wanted))
        return {each.id: maker_of(db, each) for some in found for each in some}


def maker_of(db: Connection, memory: Memory) -> Actor:
    if is_proposal(db, memory):  # accepting it gives it the user's origin
        return _by_its_marks(memory, Origin.AGENT)
    making = journal.concerning([memory.id]).also(f"m.id = ? AND {MADE_IT.sql}", memory.id, *MADE_IT.parameters)
    entries = journal.select(db, making, 1)
    return actor_of(entries[0]) if entries else _by_its_marks(memory, memory.origin)


def is_proposal(db: Connection, memory: Memory) -> bool:
    return any(inbox.answers_about(db, topic, memory) for topic in (Topic.REPLACE, Topic.INVARIANT))


def actor_of(entry: Activity) -> Actor:
    subject = entry.memories[0]
    if entry.reason.startswith("the LLM "):
        return Actor(Sort.JOB, "conflicts")
    if is_shared(entry.actor):
        return Actor(Sort.JOB, "upkeep")
    if entry.actor in _JOBS and entry.actor != subject.author:
        return Actor(Sort.JOB, entry.actor)
    if sort := next((sort for words, sort in _SUBJECTS.items() if entry.reason.startswith(words)), None):
        return Actor(sort, entry.actor)
    if entry.action in (CONSOLIDATED, journal.REHOMED):
        return Actor(Sort.USER, entry.actor)
    if "its file" in entry.reason:
        return Actor(Sort.IMPORT, entry.actor)
    if subject.recorded_at == entry.at and not entry.reason.startswith("asked to "):
        return _by_its_marks(subject, subject.origin)
    return Actor(Sort.UNKNOWN, entry.actor)


def deed_of(entry: Activity) -> tuple[str, str]:
    """The words that follow the actor's name, and the reason if they are not that already."""
    said = next((entry.reason.removeprefix(words) for words in _SUBJECTS if entry.reason.startswith(words)), None)
    return (said, "") if said else (_DEEDS.get(entry.action, entry.action), entry.reason)


def _by_its_marks(memory: Memory, origin: Origin) -> Actor:
    is_from_turn = (memory.source or "").startswith("turn:")
    if is_automatic(memory):
        return Actor(Sort.JOB, "summaries")
    if is_captured(memory) or (is_from_turn and origin is Origin.IMPORT):
        return Actor(Sort.JOB, "capture")
    if is_from_file(memory):
        return Actor(Sort.IMPORT, memory.author)
    # An agent that quotes the user writes with their origin.
    return Actor(Sort.USER if origin is Origin.USER and not is_from_turn else Sort.AGENT, memory.author)
