"""What Engram has noticed that the user keeps asking for."""

from engram.web.visit import Values, Visit, page


@page("habits", "habits.html")
def habits(visit: Visit) -> Values:
    return {}
