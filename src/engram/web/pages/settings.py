"""What a user chooses."""

from engram.web.visit import Values, Visit, page


@page("settings", "settings.html")
def settings(visit: Visit) -> Values:
    return {}
