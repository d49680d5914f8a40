"""Puts other tools' JSON entries into the argument names of `remember`. One entry may hold several claims."""

from collections.abc import Callable
from typing import Any

from engram.core.errors import InvalidInput
from engram.core.limits import NAME_CHARS
from engram.features.importing.claims import SHARED_CHARS

Entry = dict[str, Any]
_PEOPLE = ("person", "people", "user", "human", "contact")


def translated(entry: Entry) -> list[Entry]:
    """An entry of no known shape is taken to use those names already."""
    fields = {name.strip().lower(): value for name, value in entry.items()}
    sort = str(fields.get("type", "")).strip().lower()
    if "conversations_memory" in fields:
        raise InvalidInput(
            "This is what claude.ai wrote about you, which is not read. Import the export's conversations, or save"
            " what you want to keep as Markdown and import that."
        )
    if sort == "entity" or {"name", "observations"} <= fields.keys():
        return _entity(fields)
    for ends in (("from", "relationtype", "to"), *(("source", "relationship", to) for to in ("target", "destination"))):
        if fields.keys() >= set(ends):
            return [{"text": " ".join(_text(fields, name).replace("_", " ") for name in ends), "kind": "fact"}]
    if sort in _TYPED and not any(fields.get(name) for name in ("text", "content", "memory")):
        return _TYPED[sort](fields)
    if "memory" in fields and (owner := fields.get("user_id") or fields.get("agent_id")):
        return [entry | {"context": str(owner)}]
    return [entry]


def _entity(fields: Entry) -> list[Entry]:
    """The reference MCP server's. An observation means nothing without its entity's name."""
    name, sort = _name(fields, "name"), _name(fields, "entitytype") if _flat(fields.get("entitytype") or "") else ""
    common = {"context": f"{name} ({sort})" if sort else name} | ({"kind": "person"} if sort.lower() in _PEOPLE else {})
    observations = _listed(fields.get("observations")) or [sort or "an entity"]
    return [common | {"text": f"{name}: {each}"} for each in observations]


def _episodic(fields: Entry) -> list[Entry]:
    outcome = f"\nOutcome: {_flat(fields['outcome'])}" if fields.get("outcome") else ""
    said = {"text": _text(fields, "event") + outcome, "why": _flat(fields.get("context") or "")}
    kind = "decision" if said["text"].lower().startswith(("decided", "chose", "we decided", "we chose")) else "event"
    return [{"kind": kind} | _without(fields, "event", "context") | said]


def _semantic(fields: Entry) -> list[Entry]:
    return [{"kind": "fact"} | _without(fields, "fact") | {"text": _text(fields, "fact")}]


def _procedural(fields: Entry) -> list[Entry]:
    task = _text(fields, "task")
    said = {"text": task, "steps": _listed(fields.get("steps")), "why": _flat(fields.get("learned_from") or "")}
    return [{"kind": "skill", "trigger": task} | _without(fields, "task", "learned_from") | said]


def _relational(fields: Entry) -> list[Entry]:
    name, rest = _name(fields, "person"), _without(fields, "person", "preferences", "history")
    said = [("preference", each) for each in _listed(fields.get("preferences"))]
    said += [("person", each) for each in _listed(fields.get("history"))]
    first, *others = (
        {"context": name, "text": f"{name}: {each}", "kind": kind} for kind, each in said or [("person", _flat(rest))]
    )
    shared = rest if len(_flat(rest)) <= SHARED_CHARS else {}
    return [rest | first, *(shared | each for each in others)]


_TYPED: dict[str, Callable[[Entry], list[Entry]]] = {
    "episodic": _episodic,
    "semantic": _semantic,
    "procedural": _procedural,
    "relational": _relational,
}


def _text(fields: Entry, name: str) -> str:
    if not (text := _flat(fields.get(name) or "")):
        raise InvalidInput(f'This entry has no "{name}". Add one, or remove the entry.')
    return text


def _name(fields: Entry, name: str) -> str:
    """It opens every claim of its entry, so its length multiplies."""
    if len(text := _text(fields, name)) > NAME_CHARS:
        raise InvalidInput(f'The "{name}" of this entry is longer than {NAME_CHARS} characters. Shorten it.')
    return text


def _without(fields: Entry, *names: str) -> Entry:
    return {name: value for name, value in fields.items() if name not in (*names, "type")}


def _listed(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{str(name).replace('_', ' ')}: {_flat(each)}" for name, each in value.items()]
    return [
        text for each in (value if isinstance(value, list) else [value]) if each is not None and (text := _flat(each))
    ]


def _flat(value: object) -> str:
    return "; ".join(_listed(value)) if isinstance(value, dict | list) else str(value).strip()
