"""What the files of an OpenClaw workspace mean: each one's part, its daily logs and its handoff."""

import hashlib
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from engram.core.errors import InvalidInput
from engram.core.handoffs import KEY_PREFIX
from engram.core.kinds import Kind
from engram.features.importing.claims import Claim, Problem, Reading
from engram.features.importing.dates import date_in_name
from engram.features.importing.markdown import read_markdown, read_whole
from engram.language.shape import make_key

_PARTS: dict[str, dict[str, Any]] = {
    "soul.md": {"kind": "identity"},
    "identity.md": {"kind": "identity"},
    "security.md": {"kind": "feedback", "importance": 0.9},
    "user.md": {"kind": "person"},
    # A workspace loads these two in its main session only, never in a group chat.
    "memory.md": {"personal": True},
    "friction-log.md": {"kind": "feedback", "personal": True},
}
_FOLDER_KINDS = {"people": "person", "customers": "person", "decisions": "decision", "procedures": "skill"}
_RULE_HEADING = re.compile(r"(?i)\bbehaviou?r(?:al)?\b|\bagent patterns\b")
_LASTING = (Kind.DECISION, Kind.FEEDBACK, Kind.PREFERENCE, Kind.PERSON)
_PENDING = (Kind.TASK, Kind.BLOCKER)
_RECENT_LOGS = 2
_TICKED = re.compile(r"^\[([ xX])\]\s++")
_TIME = re.compile(r"\b([01]?\d|2[0-3]):([0-5]\d)\b\s*+([ap]m\b)?", re.IGNORECASE)
_STATE = re.compile(r"(?i)\b(?:state|status|summary|tl;dr|where)\b")
_LONGEST_HANDOFF = 4000
# Further down, a state is that of some earlier work.
_OPENING_CLAIMS = 5


def read_workspace_file(path: Path, workspace: Path, text: str, subject: str) -> Reading:
    folders = [part.lower() for part in path.relative_to(workspace).parts[:-1]]
    kind = next((_FOLDER_KINDS[folder] for folder in folders if folder in _FOLDER_KINDS), None)
    reading = read_whole(text, subject) if kind == "skill" else read_markdown(text, subject)
    told = {} if folders else _PARTS.get(path.name.lower(), {})
    reading.defaults = told | ({"kind": kind} if kind else {}) | ({"personal": True} if "life" in folders else {})
    for claim in reading.claims:
        if told.get("kind") in ("identity", "feedback") and claim.fields.get("kind") in ("skill", "preference"):
            del claim.fields["kind"]  # the file's part says more than the shape of a passage
        elif "kind" not in reading.defaults and _RULE_HEADING.search(claim.context):
            claim.fields.setdefault("kind", "feedback")
        elif kind == "person" and subject and subject.lower() not in claim.text.lower():
            claim.fields["text"] = f"{subject}: {claim.text}"
    return reading


def read_daily_log(path: Path, text: str) -> Reading:
    """Every passage is a turn. Those under a heading that says they last are memories as well."""
    day = (date_in_name(path.stem) or "")[:10]
    reading, is_recent, seen = read_markdown(text), _is_recent(path, day), Counter[str]()
    passages, reading.claims = reading.claims, []
    for claim in passages:
        at, kind = f"{day}T{_time_in(claim.context)}", claim.fields.get("kind")
        heading = f"## {claim.context}\n\n" if claim.context else ""
        why = f"\nWhy: {claim.fields['why']}" if "why" in claim.fields else ""
        said = heading + claim.text + why
        # By the words as written, so that a turn is known however they are read.
        name = heading + _TICKED.sub(lambda box: "Done: " * (box[1] != " "), claim.written or claim.text) + why
        seen[name] += 1
        event = hashlib.sha256(f"{day}\n{seen[name]}\n{name}".encode()).hexdigest()[:32]
        turn = {"text": said, "session": f"daily/{day}", "role": "assistant", "at": at, "event": f"daily:{event}"}
        reading.turns.append(Claim(turn, claim.first_line, claim.last_line))
        if kind in _LASTING or (kind in _PENDING and is_recent):
            reading.claims.append(replace(claim, fields=claim.fields | {"at": at}))
        elif kind in _PENDING:
            reading.skipped.append(Problem(claim.first_line, "Later logs follow, so this to-do is in the log only."))
    reading.defaults = {"personal": True}
    return reading


def read_handoff(path: Path, text: str) -> Reading:
    """One handoff. A long one is a manual too, which has to outlast being picked up: only its state is the handoff."""
    reading = read_whole(text) if len(text) <= _LONGEST_HANDOFF else read_markdown(text)
    stating = [claim for claim in reading.claims[:_OPENING_CLAIMS] if _STATE.search(claim.context.rpartition(" > ")[2])]
    for claim in (stating or reading.claims)[:1]:
        claim.fields |= {"kind": "handoff", "key": KEY_PREFIX + make_key(path.parent.name)}
    return reading


def _time_in(heading: str) -> str:
    if not (found := _TIME.search(heading)):
        return "00:00"
    hour = int(found[1]) % 12 + 12 * (found[3].lower() == "pm") if found[3] else int(found[1])
    return f"{hour:02}:{found[2]}"


def _is_recent(path: Path, day: str) -> bool:
    """Whether it is one of the logs that the workspace's agent would read on waking."""
    later = set()
    for other in path.parent.glob("*.[mM][dD]"):
        with suppress(InvalidInput):
            if (its := (date_in_name(other.stem) or "")[:10]) > day:
                later.add(its)
    return len(later) < _RECENT_LOGS
