"""The first page, the briefing, the stats and the projects."""

from engram.web.visit import SCREENFUL, Values, Visit, page


@page("", "home.html")
def home(visit: Visit) -> Values:
    return {"lately": visit.memory.list(limit=SCREENFUL)[::-1]}


@page("briefing", "briefing.html")
@page("briefing-text", "_briefing.html")
def briefing(visit: Visit) -> Values:
    task, audience = visit.optional("task"), visit.optional("audience") or "private"
    budget = visit.number("budget", visit.memory.settings.hooks.briefing_tokens)
    text = visit.memory.boot(task=task, budget=budget, audience=audience, preview=True)
    return {"briefing": text, "task": task, "budget": budget, "audience": audience}


@page("stats", "stats.html")
def stats(visit: Visit) -> Values:
    days = visit.number("days", 30)
    return {"stats": visit.memory.stats(days=days), "days": days}


@page("projects", "projects.html")
def projects(visit: Visit) -> Values:
    return {"projects": visit.memory.projects()}
