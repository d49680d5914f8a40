"""Recognises the parts of a Markdown file that are about the file itself and tell an agent nothing."""

import re

_ITEM = r"[ \t]*+(?:(?:[-*+]|\d++\.) ++)?"
_INCLUDE = r"@(?:[^\s/]*+/\S+\.\w+|\S+\.(?:md|mdc|txt|json))"
_AGENT = r"(?:claude|codex|gemini|copilot|cursor|warp|ai|llms?|agents?|assistants?)"
_REASONS = {
    rf"(?:{_ITEM}{_INCLUDE}\s*+)++": "It only names another file.",
    # One clause only: whatever follows a stop, a comma or a colon may be a rule.
    r"this (?:file|document) (?:provides|contains|gives) (?:guidance|instructions|context) (?:to|for) "
    rf"(?:\w+ )?{_AGENT}\b(?: code| cli| coding| agents?| assistants?| \([^()]*+\))*+"
    r"(?:\s+(?:when |while )?working\s+(?:with|in|on)\s[\w\s-]{1,60})?\.?": "It only says what the file is for.",
    rf"(?:[\w ]{{1,30}}:\n)?(?:{_ITEM}\[[^\[\]]++\]\(#[^()]*+\)\s*+)++": "It is a table of contents.",
    r"(?:\[!\[[^\[\]]*+\]\([^()]*+\)\]\([^()]*+\)\s*+)++": "It is only badges.",
    r"(?:!\[\](?:\([^()]*+\)|\[[^\[\]]*+\])\s*+|!\[\[[^\[\]]++\]\]\s*+)++": "It is only a picture or an embedded file.",
    r"~~(?:[^~]|~(?!~))++~~\.?": "It is struck out.",
}
_LONGEST = 5000


def why_boilerplate(text: str) -> str | None:
    """Why the text is not worth a memory, or None if any part of it may be."""
    if len(text) > _LONGEST:
        return None
    return next((why for pattern, why in _REASONS.items() if re.fullmatch(pattern, text, re.IGNORECASE)), None)
