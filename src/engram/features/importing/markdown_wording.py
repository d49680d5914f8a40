"""What the wording of a heading, a paragraph or a list item says about its part in a Markdown file."""

import re

from engram.core.kinds import Kind

# Only a heading that says nothing else: "Task queue" and "Decision tree" tell no kind.
_HEADING_KINDS = {
    Kind.PREFERENCE: r"(?:\w+ )?preferences|likes(?: and dislikes)?|dislikes",
    Kind.DECISION: r"(?:\w+ ){0,2}decisions(?: made)?|decision log|decided",
    Kind.TASK: r"(?:\w+ )?next (?:actions?|steps)|to ?dos?(?: list)?|action items|(?:open|pending) tasks|follow ups",
    Kind.BLOCKER: r"(?:\w+ )?blockers?|blocked(?: on| by)?|waiting (?:on|for)",
    Kind.PERSON: r"(?:key )?(?:people|contacts)|team members|about (?:me|the user)",
    Kind.FEEDBACK: r"(?:user )?(?:feedback|corrections)|lessons learn(?:ed|t)",
    Kind.REFERENCE: r"(?:useful )?(?:references|links)",
}
# Obsidian's states too: in progress, put off, scheduled, important, in question; and cancelled.
_CHECKBOX = re.compile(r"\[(?:(?P<Done>[xX✓✔✅]\ufe0f?)|(?P<Cancelled>[-–❌])|[ \xa0/><!?~]?)\]\s++")
_STRUCK = re.compile(r"~~([^~]++)~~(?![^\S\n]*+\w)")
_WHY = re.compile(
    r"(?:(?:^[ \t]*+[-*] )?(?:\*\*|__)why(?:[:?](?:\*\*|__)|(?:\*\*|__):)|^(?:[ \t]*+[-*] )?why:)"
    r"\s*+((?:(?!\n\n|\n[^\S\n]*+(?:[-*] |```)|\*\*[\w ]{1,30}:\*\*).)++)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_CONTINUATION = re.compile(
    r"(?i)[*_(]*+(?:(?:why|how to apply|reason|rationale|exceptions?|examples?|note"
    r"|good|bad|wrong|right|fix|result)[*_]*+[:?]"
    r"|(?:this|these|that|those)\b"
    r"(?! (?:repo|project|file|codebase|doc|guide|package|app|directory|folder|skill))"
    r"|(?:it|they|or|otherwise|then|instead|however|but|also|for example|alternatively|unless)\b)"
)
_RULE = re.compile(
    r"(?i)[*_]*+(?:always|never|no|do|don['’]t|use|prefer|avoid|keep|run|write|ask|only|i|we|be)\b"
    r"|.*\b(?:must|should|is|are|uses|likes|prefers)\b"
)
_NEGATION = re.compile(r"(?i)\b(?:never|not|don['’]?ts?|avoid|forbidden|prohibited|banned|anti-?patterns?)\b")
_POINTS_AHEAD = re.compile(r"(?i)\b(?:following|follows|below|these)\b|以下|如下|次の")
_ROUTINE = re.compile(
    r"(?i)definition of done|\b(?:pr|review|verification|commit) checklist|\bbefore (?:every|each|any|\w+ing)\b"
)
FRAGMENT_WORDS = 5
_STATEMENT_WORDS = 4
_ITEM = r"[ \t]*+(?:(?:[-*+]|\d++\.) ++)?"
_INCLUDE = r"@(?:[^\s/]*+/\S+\.\w+|\S+\.(?:md|mdc|txt|json))"
_AGENT = r"(?:claude|codex|gemini|copilot|cursor|warp|ai|llms?|agents?|assistants?)"
_BOILERPLATE = {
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
_LONGEST_BOILERPLATE = 5000


def plain(heading: str) -> str:
    """A heading or a lead-in on one line, without emphasis and the final colon."""
    return " ".join(heading.replace("**", "").split()).rstrip(":：")


def kind_of_heading(heading: str) -> Kind | None:
    words = " ".join(re.findall(r"[^\W\d_]+", heading[:200].partition("(")[0].lower()))
    return next((kind for kind, pattern in _HEADING_KINDS.items() if re.fullmatch(pattern, words)), None)


def split_checkbox(text: str) -> tuple[Kind | None, str]:
    """An open box is a task. A ticked or cancelled one is something that happened."""
    if not (box := _CHECKBOX.match(text)):
        return None, text
    state, task = box.lastgroup, text[box.end() :]
    if struck := _STRUCK.match(task):
        state, task = state or "Cancelled", struck[1] + task[struck.end() :]
    return (Kind.EVENT, f"{state}: {task}") if state else (Kind.TASK, task)


def why_boilerplate(text: str) -> str | None:
    """Why the text is not worth a memory, or None if any part of it may be."""
    if len(text) > _LONGEST_BOILERPLATE:
        return None
    return next((why for pattern, why in _BOILERPLATE.items() if re.fullmatch(pattern, text, re.IGNORECASE)), None)


def split_why(text: str) -> tuple[str, str]:
    """Return the text and its reason. Several reasons stay in place, each beside its own rule."""
    reasons = list(_WHY.finditer(text))
    if len(reasons) != 1 or text.count("```", 0, reasons[0].start()) % 2:
        return text, ""
    before, after = text[: reasons[0].start()].rstrip(), text[reasons[0].end() :].strip()
    return (f"{before}\n\n{after}".strip(), " ".join(reasons[0][1].split())) if before else (text, "")


def is_label(text: str) -> bool:
    """Whether a paragraph is a heading in all but its markup."""
    label = re.fullmatch(r"(\*\*[^*\n]{1,80}(?<![.!])\*\*)(?: \([^()\n]{1,80}\)(?: [-–—] [\w ]{1,30})?)?:?", text)
    return label is not None and word_count(label[1]) <= FRAGMENT_WORDS


def is_lead_in(text: str) -> bool:
    return text.rstrip("*_").endswith((":", "：")) or is_label(text)


def is_shell_block(text: str) -> bool:
    return bool(re.match(r"(?i)(?:`{3,}+|~{3,}+) *+(?:(?:ba|z)?sh|shell|console|powershell)\b", text))


def points_ahead(text: str) -> bool:
    return bool(_POINTS_AHEAD.search(last_sentence(text)))


def continues(text: str) -> bool:
    """Whether the text leans on what came just before it."""
    return bool(_CONTINUATION.match(text))


def negates(text: str) -> bool:
    return bool(_NEGATION.search(text))


def is_routine(text: str) -> bool:
    """Whether the checkboxes under this heading are gone through every time, and so are never done."""
    return bool(_ROUTINE.search(text))


def is_fragment(text: str) -> bool:
    """Whether a list item is a name or a gloss, and no statement."""
    if "\n" in text or _RULE.match(text):
        return False
    is_gloss = re.match(r"(?:\*\*)?`[^`]++`(?:\*\*)?(?::| [-–—→#])", text)
    return word_count(text) <= (2 * FRAGMENT_WORDS if is_gloss else FRAGMENT_WORDS)


def is_statement(heading: str) -> bool:
    """With nothing under it, "Never push to main" is a rule and "Open questions" is an empty section."""
    return word_count(heading) >= _STATEMENT_WORDS or not is_fragment(heading)


def says_nothing(text: str) -> bool:
    return not re.search(r"[^\W_]", text)


def is_blank_item(text: str) -> bool:
    """Whether a list item is decoration, or a form's field that nobody filled in."""
    return says_nothing(text) or bool(re.fullmatch(r"\[[ xX/-]\]|\*\*[\w ]{1,30}:\*\*", text))


def last_sentence(text: str) -> str:
    return re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s++(?=[A-Z*`])|(?<=。)(?=.)|\n\n", text)[-1]


def word_count(text: str) -> int:
    """A code span or a link counts as one word, and so do two characters of a script without spaces."""
    return len(re.findall(r"`[^`]*+`|\[[^\[\]]*+\]\([^()]*+\)|[\u3040-\u9fff]{1,2}|\w[^\s\u3040-\u9fff]*+", text))
