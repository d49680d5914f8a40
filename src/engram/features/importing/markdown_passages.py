"""What the wording of a heading, a paragraph or a list item says about its part in a Markdown file."""

import re
from dataclasses import dataclass
from itertools import pairwise

from engram.core.kinds import Kind
from engram.features.importing.markdown_blocks import Block, Shape
from engram.language.wrapping import unwrapped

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


# Groups the blocks under one heading into passages that each make one claim.

# A longer list is split even when its items are short: one memory has to fit in a briefing.
_MAX_GROUP_CHARACTERS = 1500
# The rest of a longer lead-in is in the lead-in's own memory.
_MAX_LEAD_IN_CHARACTERS = 300


@dataclass
class Passage:
    blocks: list[Block]
    lead_in: str = ""
    kind: Kind | None = None
    option: str = ""
    """The label or opening words of a paragraph above that names an option, as a heading would."""

    @property
    def written(self) -> str:
        return self._joined([block.text for block in self.blocks])

    @property
    def text(self) -> str:
        texts = [
            each.text if each.shape is Shape.CODE else unwrapped(each.text, is_item=each.is_item)
            for each in self.blocks
        ]
        if self.blocks[0].is_item:
            texts[0] = split_checkbox(texts[0])[1]
        return self._joined(texts).replace("\xa0", " ")

    def _joined(self, texts: list[str]) -> str:
        gaps = ("\n" if block.first_line <= before.last_line + 1 else "\n\n" for before, block in pairwise(self.blocks))
        return "".join(gap + text for gap, text in zip(["", *gaps], texts, strict=True))

    @property
    def is_bare(self) -> bool:
        """Whether it opens with code or a list, so that only its heading says what it is."""
        return self.blocks[0].shape is not Shape.PROSE

    @property
    def is_commands(self) -> bool:
        """Whether it is a block of shell commands, with at most a lead-in before it."""
        first = self.blocks[0]
        is_introduced = len(self.blocks) > 1 and first.shape is Shape.PROSE and is_lead_in(first.text)
        return is_shell_block((self.blocks[1] if is_introduced else first).text)


def group_passages(blocks: list[Block], heading: str, kind: Kind | None) -> list[Passage]:
    """`kind` is what the headings tell. Under such headings each list item is a memory, however short."""
    grouping = _Grouping(heading, kind)
    for block in blocks:
        grouping.add(block)
    return grouping.passages


class _Grouping:
    def __init__(self, heading: str, kind: Kind | None) -> None:
        self.passages: list[Passage] = []
        self._heading = heading
        self._kind = kind
        self._open: Passage | None = None  # The passage that the next block may join.
        self._option = self._last_option = ""

    def add(self, block: Block) -> None:
        if block.shape is Shape.BREAK:
            self._open, self._option, self._last_option = None, "", ""
        elif block.shape is Shape.CODE or _resumes_steps(block, self._open):
            self._place(block, join=True)
        elif block.shape is not Shape.PROSE:
            self._add_list(block)
        elif not says_nothing(block.text):
            self._note_option(block.text)
            self._place(block, join=continues(block.text) or is_lead_in(self._paragraph_before()))
            if self._open and self._option:
                self._open.option = self._option

    def _note_option(self, paragraph: str) -> None:
        """It holds for the pros and cons that follow, and for a list right under it."""
        label = plain(paragraph.partition("\n")[0][:_MAX_LEAD_IN_CHARACTERS])
        if is_pros_or_cons(label.partition(":")[0]):
            self._option = self._last_option
        elif names_option(label):
            self._option = self._last_option = label
        else:
            self._option = ""

    def _place(self, block: Block, *, join: bool, lead_in: str = "", kind: Kind | None = None) -> None:
        if join and self._open:
            self._open.blocks.append(block)
        else:
            self._open = Passage([block], lead_in, kind or self._kind, self._option)
            self.passages.append(self._open)

    def _paragraph_before(self) -> str:
        last = self._open.blocks[-1] if self._open else None
        return last.text if last and last.shape is Shape.PROSE else ""

    def _label_above(self) -> str:
        first = self._open.blocks[0].text if self._open else ""
        return plain(first) if is_label(first) else ""

    def _add_list(self, block: Block) -> None:
        items = [item for item in block.parts if not is_blank_item(item.text)]
        if not items:
            return
        paragraph = self._paragraph_before()
        introduced = is_lead_in(paragraph) or points_ahead(paragraph)
        lead_in = plain(last_sentence(paragraph)) if introduced else ""
        kind = kind_of_heading(lead_in) or self._kind
        if _stays_whole(block, items, lead_in, self._heading, kind):
            self._place(block, join=bool(paragraph))
            return
        label = self._label_above()
        if lead_in:
            self._retire_lead_in(paragraph, lead_in)
        context = " > ".join(dict.fromkeys(filter(None, [label, lead_in[-_MAX_LEAD_IN_CHARACTERS:]])))
        self._open = None
        for item in items:
            box_kind = split_checkbox(item.text)[0]
            leans = box_kind is None and continues(item.text)
            self._place(item, join=leans, lead_in=context, kind=box_kind or kind_of_subtasks(item.text) or kind)
        if not is_lead_in(items[-1].text):
            self._open = None  # What follows a list is about all of it, not about its last item.

    def _retire_lead_in(self, paragraph: str, lead_in: str) -> None:
        """A paragraph that only introduces a list lives on as its items' context."""
        if plain(paragraph) == lead_in and len(lead_in) <= _MAX_LEAD_IN_CHARACTERS:
            self.passages[-1].blocks.pop()
            if not self.passages[-1].blocks:
                self.passages.pop()


def _resumes_steps(block: Block, passage: Passage | None) -> bool:
    """Code that is not indented under its step ends the list for the parser, but not for the reader."""
    follows_code = passage is not None and passage.blocks[-1].shape is Shape.CODE
    return follows_code and block.shape is Shape.STEPS and not block.text.startswith(("1.", "1)"))


def _stays_whole(block: Block, items: list[Block], lead_in: str, heading: str, kind: Kind | None) -> bool:
    if block.shape is Shape.TABLE:
        return False
    if any(split_checkbox(item.text)[0] for item in items):
        return kind is None and is_routine(f"{heading} {lead_in}")
    if block.shape is Shape.STEPS:
        return kind is None
    if len(block.text) > _MAX_GROUP_CHARACTERS:
        return False
    # Under "Never:", an item on its own would say the opposite of what was meant.
    if negates(lead_in or heading) and not all(negates(item.text) for item in items):
        return True
    if continues(lead_in):
        return True
    if kind not in (None, Kind.REFERENCE):
        return False
    fragments = sum(is_fragment(item.text) or (bool(lead_in) and item.text[0].islower()) for item in items)
    return fragments * 2 > len(items) or (len(items) == 1 and bool(lead_in))
