"""What the wording of a heading, a paragraph or a list item says about its part in a Markdown file."""

import re

from engram.domain.kinds import Kind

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
_CHOICE = r"(?:option|alternative|approach|idea|proposal|design|solution|plan|candidate|attempt)s?"
_DROPPED = (
    r"(?:rejected|discarded|abandoned|declined|dismissed|dropped|ruled out|withdrawn|not (?:chosen|taken|adopted))"
)
_OUTDATED = r"(?:deprecated|superseded|obsolete|outdated|no longer \w+)"
# As a label or a verdict. "Rejected payments" is a subject like any other.
_VERDICT = r"(?:^[\W\d]*+|[(\[:,–—-] ?){0}(?: by [^()]*+| in favou?r of [^()]*+)?(?:\W*+$| ?[:)\]–—]| - )"
_WEIGHED = re.compile(
    rf"(?i){_VERDICT.format(_DROPPED)}|\b(?:{_DROPPED}|considered|failed) {_CHOICE}\b"
    r"|\bother (?:approaches|alternatives)\b"
    rf"|\b{_CHOICE} (?:(?:that )?(?:we|were) )?(?:{_DROPPED}|considered|tried|evaluated)\b"
    r"|^[\W\d]*+(?:alternatives\W*+$|why not\b|why we (?:rejected|dropped|did(?: not|n['’]t))"
    r"|(?:what|things) (?:we (?:tried|rejected)|(?:that )?did(?: not|n['’]t) work))"
)
_SIDE = r"(?:pros?|cons?|(?:dis)?advantages|drawbacks|[du]\w{1,3}sides|strengths|weaknesses|arguments (?:for|against))"
_PROS_AND_CONS = re.compile(rf"(?i)[\W\d]*+{_SIDE}(?: ?(?:and|&|/) ?{_SIDE})?(?: of .*+)?\W*+")
_SET_APART = re.compile(
    rf"(?i){_VERDICT.format(_OUTDATED)}"
    r"|^[\W\d]*+(?:(?:option|alternative|approach) #?(?:\d++|[a-z])\b|(?:option|alternative):"
    rf"|(?:{_OUTDATED}|old|previous|former) (?:{_CHOICE}|rules?|way|process|workflow)\b)"
)
_CHOSEN = re.compile(r"(?i)(?<!not )\b(?:chosen|accepted|selected|adopted|recommended|preferred)\b")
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
_FRAGMENT_WORDS = 5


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


def kind_of_subtasks(item: str) -> Kind | None:
    """For an item that only heads the checkboxes under it."""
    head, *lines = item.split("\n")
    kinds = {split_checkbox(line.lstrip(" \t-*+"))[0] for line in lines if line.strip()}
    if not kinds or None in kinds or is_routine(head) or not is_fragment(head):
        return None
    return Kind.TASK if Kind.TASK in kinds else Kind.EVENT


def is_weighed(heading: str) -> bool:
    """Whether what stands under it describes a choice, and so is no rule however it is worded."""
    return bool(_WEIGHED.search(heading)) or is_pros_or_cons(heading)


def is_pros_or_cons(heading: str) -> bool:
    return bool(_PROS_AND_CONS.fullmatch(heading))


def is_set_apart(heading: str) -> bool:
    """Whether what stands under it holds for one option only, or held once."""
    return bool(_SET_APART.search(heading)) and not is_chosen(heading)


def names_option(line: str) -> bool:
    """Whether a paragraph or an item opens as "Rejected option: cron" does."""
    label = re.split(r"[:：]| [-–—] ", plain(line[:200]), maxsplit=1)[0]
    return word_count(label) <= _FRAGMENT_WORDS and is_fragment(label) and (is_weighed(label) or is_set_apart(label))


def is_chosen(heading: str) -> bool:
    return bool(_CHOSEN.search(heading))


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
    return label is not None and word_count(label[1]) <= _FRAGMENT_WORDS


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
    return word_count(text) <= (2 * _FRAGMENT_WORDS if is_gloss else _FRAGMENT_WORDS)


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
