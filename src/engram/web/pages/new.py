"""Writing a new memory, and what reconciling made of it."""

from dataclasses import replace

from engram.core.corrections import ASKS_WHY, lacks_why
from engram.core.kinds import IN_USE, Action
from engram.features.moving import branch_paths
from engram.features.tree.changes import checked_path
from engram.web.editor import BLANK, draft_of
from engram.web.visit import Done, Notice, Values, Visit, action, page, told, url


@page("new", "new.html")
def new(visit: Visit) -> Values:
    """After saving, the address names what was stored, what it `replaced`, and what it `conflicts` with."""
    values = {"fields": BLANK, "branches": visit.memory.run(branch_paths), "saved": None}
    if not (name := visit.optional("id")):
        return values
    saved = visit.memory.get(name)
    named = {how: [visit.memory.get(each) for each in visit.fields.getlist(how)] for how in ("replaced", "conflicts")}
    return values | named | {"saved": saved, "did": Action.parse(visit.text("did")), "lacks_why": lacks_why(saved)}


@action("remember")
def remember(visit: Visit) -> Done:
    branch = checked_path(visit.text("branch"))  # first, so that a bad one stores nothing
    result = visit.memory.remember(**draft_of(visit.fields))
    saved = result.memory
    latest = visit.memory.activity(saved.id) if result.replaced else []
    entry = next((each.id for each in latest if each.action == result.action), None)
    if branch and saved.status in IN_USE:
        visit.memory.update(saved.id, branch="/".join(branch))
    others = {"replaced": [it.id for it in result.replaced], "conflicts": [it.id for it in result.conflicts]}
    warnings = [each for each in result.warnings if not each.startswith(ASKS_WHY)]
    said = told("Saved." if entry else "", replace(result, warnings=warnings)).strip()
    return Done(url("new", id=saved.id, did=result.action, **others), Notice(said, entry) if said else None)


@action("choose")
def choose(visit: Visit) -> Done:
    """Between a new memory and one that it conflicts with."""
    saved, other = visit.as_seen(), visit.as_seen(visit.text("other"))
    settled = visit.memory.settle(saved, visit.text("answer"), other)
    holding = other if visit.text("answer") == "old" else saved
    return Done(url("memory", id=holding.id), Notice("Settled.", settled.entry))
