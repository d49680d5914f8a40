"""The first page, the briefing, the stats and the projects."""

from dataclasses import replace

from engram.core.errors import InvalidInput
from engram.features import stats as counting
from engram.features.projects.projects import place
from engram.web.visit import Values, Visit, page


@page("", "home.html")
def home(visit: Visit) -> Values:
    overview = visit.memory.run(counting.overview)
    is_bare = not visit.project or not overview.lately
    others = [each for each in visit.memory.projects() if not each.current] if is_bare else []
    return {"overview": overview, "projects": others, "failing": [job for job in visit.memory.jobs() if job.failures]}


@page("briefing", "briefing.html")
@page("briefing-text", "_briefing.html")
def briefing(visit: Visit) -> Values:
    """Which handoff it holds goes by the checkout, as for `engram boot`."""
    task, audience = visit.optional("task"), visit.optional("audience") or "private"
    budget = visit.number("budget", visit.memory.settings.hooks.briefing_tokens)
    checkouts = visit.memory.run(place, visit.project).worktrees
    checkout = visit.optional("checkout") or visit.memory.caller.worktree
    if checkout and checkout not in checkouts:
        raise InvalidInput("No work is known in that checkout any more. Open the briefing again from the first page.")
    there = visit.memory.acting_as(replace(visit.memory.caller, worktree=checkout))
    text = there.boot(task=task, budget=budget, audience=audience, preview=True)
    chosen = {"task": task, "budget": budget, "audience": audience, "checkout": checkout}
    return chosen | {"briefing": text, "checkouts": sorted(checkouts)}


@page("stats", "stats.html")
def stats(visit: Visit) -> Values:
    days = visit.number("days", 30)
    return {"stats": visit.memory.stats(days=days), "days": days}


@page("projects", "projects.html")
def projects(visit: Visit) -> Values:
    return {"projects": visit.memory.projects()}
