"""Pages and their forms' actions, by subject. No page changes a memory, or reads more than a screenful."""

from engram.web.pages import erasing, habits, inbox, memory, new, overview, search, selection, settings, timeline, tree
from engram.web.visit import ACTIONS, PAGES

__all__ = [
    "ACTIONS",
    "PAGES",
    "erasing",
    "habits",
    "inbox",
    "memory",
    "new",
    "overview",
    "search",
    "selection",
    "settings",
    "timeline",
    "tree",
]
