"""What is done to many memories at once. Forgetting them goes through `erasing`."""

from engram.core.errors import InvalidInput
from engram.core.records import Memory
from engram.features.moving import branch_paths, move_many
from engram.language.shape import counted
from engram.web.visit import NO_PROJECT, Done, Notice, Values, Visit, action, page, url


@action("selected")
def selected(visit: Visit) -> Done:
    chosen, back = _chosen(visit), visit.back(url("search"))
    if visit.text("do") in ("move", "erase"):
        return Done(url(visit.text("do"), id=[each.id for each in chosen], back=back))
    if visit.text("do") != "archive":
        raise InvalidInput("That is nothing to do with a selection. Archive, move or forget it.")
    # An entry of the journal holds one namespace.
    groups = [[it for it in chosen if it.namespace == name] for name in {each.namespace for each in chosen}]
    entries = [entry.id for each in groups if (entry := visit.memory.archive_many(each))]
    return Done(back, Notice(f"Archived {counted(len(chosen), 'memory', 'memories')}.", " ".join(entries)))


@page("move", "move.html")
def move_form(visit: Visit) -> Values:
    chosen = _chosen(visit)
    back = visit.back(url("memory", id=chosen[0].id))
    return {"chosen": chosen, "homes": homes(visit), "branches": visit.memory.run(branch_paths), "back": back}


@action("move")
def move(visit: Visit) -> Done:
    chosen = _chosen(visit)
    where, entries = moved(visit, chosen)
    said = f"Moved {counted(len(chosen), 'memory', 'memories')} {where}." if entries else "Nothing had to move."
    return Done(visit.back(url("search")), Notice(said, " ".join(entries)))


def homes(visit: Visit) -> dict[str, str]:
    """Where the visitor may move memories to: the name for each `project` of a form."""
    reachable = [each for each in visit.memory.projects() if visit.memory.caller.holds_store or each.current]
    return {NO_PROJECT: "Every project"} | {each.id: f"Only {each.name}" for each in reachable}


def moved(visit: Visit, chosen: list[Memory]) -> tuple[str, list[str]]:
    """To the form's `project` and `branch`. Returns that place in words, and the journal's entries."""
    project, branch = visit.optional("project"), visit.optional("branch")
    if not project and not branch:
        raise InvalidInput("Nothing says where to. Choose a project, or type a branch.")
    target = "" if project == NO_PROJECT else project
    entries = visit.memory.run(move_many, [each.id for each in chosen], target, branch)
    home = visit.memory.get(chosen[0].id).project or "every project"
    return " and ".join([f"to {home}"] * bool(project) + [f"to the branch {branch}"] * bool(branch)), entries


def _chosen(visit: Visit) -> list[Memory]:
    if not (chosen := visit.all_as_seen()):
        raise InvalidInput("No memory is selected. Tick some first.")
    return list({each.id: each for each in chosen}.values())
