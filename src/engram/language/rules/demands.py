"""What a rule demands of a tool call: where it applies, and what it takes to obey it. English only."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from engram.language.rules.actions import ACTIONS, BRANCH_FIRST, CHORES, COMMIT, NEVER, UPDATE, Action, Chore
from engram.language.rules.concerns import SPAN, commands_at, concerns_of, globs_in, only_looks, paths_named, stem
from engram.language.rules.shell import Words, commands_in, plain_words

TRUNK = frozenset({"main", "master"})
_MOST_CHARS, _MOST, _NEAR = 4000, 40, 200
_SENTENCE_END = r"(?<!e\.g)(?<!i\.e)[.!?](?=\s|$)|[\n;“”]"
_VERBS = r"(?:re-?)?run|running|use|using|call|calling|pass|passing|prefer|do|execute"
_FILE_VERBS = r"edit|chang|modify|touch|updat|delet|remov|writ|overwrit|read|open|print|access|add|stag"
_FILLER = (
    r"§+|you|we|i|an?|the|any|each|every|final|ever|directly|manually|auto|automatically|plain|bare|git|both|files?"
    r"|anything|in|under|to|please|hand|[/-]|or|nor"
)
_NEGATION = (
    r"(?<!does )(?<!did )(?<!is )(?<!are )(?<!will )\b(?:not|no)|\b(?:never|don'?t|mustn't|shouldn't|stop|avoid"
    r"|instead of|rather than|only (?:the user|i))"
)
_TIME = r"\b(?:before|when(?:ever)?(?: asked)?|while|prior|until|(?:on|for|with|at) (?:each|every|any))"
_ASK = r"(?:ask|check with|confirm|get (?:\w+ )?(?:approval|permission))"
_LEAVE = (
    rf"\b{_ASK}(?: \w+){{0,3}} (?:before|first)|\bwithout (?:\w+ ){{0,2}}(?:asking|asked|permission|approval|ok)\b"
    r"|\b(?:unless|until|only (?:\w+ ){0,3}(?:when|if|after)) (?:\w+ ){0,3}"
    r"(?:ask|told|tell|say|request|instruct|approv)"
    r"|\b(?:needs?|requires?) (?:\S+ ){0,2}(?:ok|approval|permission|go-ahead)\b"
)
_BRANCH = r"\b(?:to|on|onto|into|from) (?:the )?(?:origin[/ ])?(main|master|develop|trunk|production|staging)\b"
_WHOLE = (
    r"(?: (?:anything|changes|code|work|directly|straight|yourself|automatically|here|again|ever"
    r"|manually|by hand|on your own|by yourself|in this \w+))* *(?:$|[,:/(—–]|- "
    r"|(?:or|and \w+ without|unless|without|before|until|because"
    rf"|since|when|if|needs?|requires?|only|first)\b|{_BRANCH})"
)


class Stance(Enum):
    NOTES = "cannot be judged from a call"
    BANS = "forbids it, unless its needs are met"
    ASKS = "wants the user's leave first"


class Demand(NamedTuple):
    """A call is concerned if it fits all of the action, the command, the file and the branches that are set."""

    stance: Stance
    action: Action | None = None
    command: Words = ()
    file: str = ""
    access: str = "any"
    """Of the file: any, change or commit."""
    branches: frozenset[str] = frozenset()
    phrase: str = ""
    """What the command line must hold to go against it."""
    needs: tuple[Chore, ...] = ()


_ON_A_BRANCH = Demand(Stance.BANS, COMMIT, branches=TRUNK)


class Demands(NamedTuple):
    each: tuple[Demand, ...]
    wanted: tuple[Words, ...]
    """The commands that it says to run."""

    @property
    def can_stop(self) -> bool:
        return any(demand.stance is not Stance.NOTES for demand in self.each)


class _Mention(NamedTuple):
    what: Demand
    start: int
    end: int


@lru_cache(4096)
def demands_of(text: str, trigger: str | None = None, given: tuple[str, ...] = ()) -> Demands:
    """Commands and files that were `given` take the place of those that the text names."""
    text = (f"when {trigger.rstrip('. ')}: {text}" if trigger else text)[:_MOST_CHARS]
    text = " ".join(re.split(r"[^\S\n]+", _with_flags_joined(text.replace("’", "'").replace("**", ""))))
    cuts = [0, *(end.end() for end in re.finditer(_SENTENCE_END, SPAN.sub(lambda span: "§" * len(span[0]), text)))]
    parts = (text[start:end].strip(" .!?;“”\n") for start, end in zip(cuts, [*cuts[1:], None], strict=True))
    read = [_Sentence(part) for part in dict.fromkeys(parts) if part][:_MOST]
    demands = [demand for each in read for demand in (each.about(given) if given else each.demands())]
    demands += [Demand(Stance.NOTES, file=glob) for glob in ([] if given else globs_in(trigger or ""))]
    if given:  # the sentence that says most about them decides
        demands = [each for each in demands if each.stance is Stance.ASKS or each.needs or each.branches] or demands
    if any(each.action is COMMIT and each.stance is Stance.ASKS for each in demands):  # the user may say otherwise
        demands = [each for each in demands if each != _ON_A_BRANCH]
    wanted = tuple(words for each in read for words in each.wanted)
    # "Use `git push --force-with-lease`, not `git push --force`" says nothing against a plain push.
    varied = {stem(each.command) for each in demands if each.command != stem(each.command)} & {*map(stem, wanted)}
    kept = (each for each in demands if each.command not in varied or each.needs or given)
    return Demands(tuple(dict.fromkeys(kept)), wanted)


def _with_flags_joined(text: str) -> str:
    """So that a command and the option that it must or must not have are one span."""
    text = re.sub(r"(?i)\b(?:never|don't|do not)( \w+ `[^`\n]{1,80})` without `(?=-)", r"always\1 ", text)
    text = re.sub(r"(?i)\b(never|don't|not) (commit|push|merge|rebase) with `(?=-)", r"\1 `git \2 ", text)
    return re.sub(r"` with `(?=-)", " ", text)


class _Sentence:
    def __init__(self, text: str) -> None:
        self._text, self._plain = text, "".join(char.lower()[0] for char in text.replace("`", " "))
        self._mentions = self._named()
        self._masked = self._plain
        for start, end in (*(each[1:] for each in self._mentions), *(span.span() for span in SPAN.finditer(text))):
            self._masked = self._masked[:start] + "§" * (end - start) + self._masked[end:]
        prose = _without_commands(text).replace("`", " ").lower()
        self._asks = re.search(_LEAVE, self._plain) is not None
        self.wanted = [each.what.command for each in self._mentions if self._is_wanted(each)]
        self._chores = [
            chore
            for chore in CHORES
            if (said := re.search(rf"\b(?:{chore.said})\b", prose)) and self._lead(said.start()) in ("", "do")
        ]
        updated = [each.what.file for each in self._mentions if self._is_updated(each)]
        self._needs = (
            *(chore for chore in self._chores if not (self.wanted and chore.changes == NEVER)),
            *(Chore("", runs=".* ".join(map(re.escape, _as_run(words)))) for words in self.wanted),
            *(Chore("", changes=re.escape(file.lower().lstrip("./").rpartition("*")[2])) for file in updated),
        )

    def demands(self) -> Iterator[Demand]:
        found = [demand for each in self._mentions for demand in self._demanded(each)]
        judged = {each.action for each in found if each.stance is not Stance.NOTES}
        for action in ACTIONS:
            if re.search(rf"(?<!\w)(?:{action.topic})\b", self._plain) and action not in judged:
                needs = self._needs if re.search(r"\bsame\b|^\W*(?:an? )?release", self._plain) else ()
                banned = [Demand(Stance.BANS, action, phrase=each) for each in self._banned_phrases()]
                found += banned or [Demand(Stance.BANS if needs else Stance.NOTES, action, needs=needs)]
        # "Run the tests with …" tells how, not when.
        is_how = re.search(r"\bonly run|\brun [\w ]{0,30}(?:from|using|with|via|if)\b", self._plain)
        if self._chores and not is_how and not any(each.action or each.needs for each in found):
            found.append(Demand(Stance.BANS, COMMIT, needs=self._needs))
        said = re.search(rf"\b(?:{BRANCH_FIRST})\b", self._plain)
        if said and (self._lead(said.start()) == "not") == said[0].startswith("work"):
            found = [*(each for each in found if each.stance is not Stance.NOTES or not each.action), _ON_A_BRANCH]
        return iter(found)

    def about(self, given: tuple[str, ...]) -> Iterator[Demand]:
        concerns, stance = concerns_of("", given), Stance.ASKS if self._asks else Stance.BANS
        needs = self._needs if re.search(r"\b(?:before|without|until|unless|first)\b", self._plain) else ()
        branches = _branches(self._plain) if re.search(_NEGATION, self._plain) else frozenset()
        demand = Demand(stance, needs=needs, branches=branches)
        yield from (demand._replace(command=words) for words in concerns.commands)
        yield from (demand._replace(file=file, access=_access(self._plain)) for file in concerns.files)

    def _named(self) -> list[_Mention]:
        note, text = Demand(Stance.NOTES), self._text
        found = [_Mention(note._replace(command=words), *at) for words, at in commands_at(text)][:_MOST]
        for file in paths_named(_without_commands(text))[:_MOST]:
            if at := re.search(rf"[`@]?(?<![\w/]){re.escape(file)}`?", text.replace("\\", "/")):
                found.append(_Mention(note._replace(file=file), *at.span()))
        taken = [*(each[1:] for each in found), *(span.span() for span in SPAN.finditer(text))]
        verbs = [
            _Mention(note._replace(action=action), *at.span())
            for action in ACTIONS
            for at in list(re.finditer(rf"(?<![\w./-])(?:auto-)?(?:{action.verb})(?![\w-])", self._plain))[:3]
        ]
        for verb in sorted(verbs, key=lambda each: each.start):
            if not any(start <= verb.start < end for start, end in taken):
                found.append(verb)
                taken.append(verb[1:])
        return found

    def _lead(self, start: int) -> str:
        """What governs the words at `start`: "not", "when", "after", "do" (an order to use it), or nothing."""
        words, has_verb = re.findall(r"[\w']+|§+|\S", self._masked[max(0, start - _NEAR) : start]), False
        while words:
            if re.fullmatch(rf"{_VERBS}|(?:{_FILE_VERBS})(?:e|ing)?", words[-1]):
                has_verb = True
            elif not (re.fullmatch(_FILLER, words[-1]) or (words[-1] in (",", "and") and not has_verb)):
                break
            if re.fullmatch(r"only i|(?:on|for|with|at) (?:each|every|any)", " ".join(words[-2:])):
                break
            words.pop()
        before = " ".join(words[-4:])
        if re.search(rf"(?:{_NEGATION})$", before):
            return "not"
        if re.search(r"\b(?:after|once)$", before):
            return "after"
        return "when" if re.search(rf"{_TIME}$", before) else "do" if has_verb else ""

    def _around(self, mention: _Mention) -> tuple[str, str]:
        return self._masked[: mention.start][-_NEAR:], self._masked[mention.end :][:_NEAR]

    def _is_wanted(self, mention: _Mention) -> bool:
        before, after = self._around(mention)
        if not mention.what.command or only_looks(mention.what.command):
            return False
        is_ordered = re.search(r"\b(?:run|running|use|prefer|pass|always|via)(?: and| or| the| both|[ ,§])*$", before)
        is_means = re.search(r"\b(?:with|through) $", before) and not re.search(_NEGATION, before)
        lead = self._lead(mention.start)
        return bool(re.match(r" instead(?! of)", after) or is_means or (is_ordered and lead == "do"))

    def _is_updated(self, mention: _Mention) -> bool:
        is_ordered = re.search(rf"\b{UPDATE}(?: and| the| both|[ ,§])*$", self._around(mention)[0])
        return bool(mention.what.file and is_ordered) and self._lead(mention.start) == "do"

    def _demanded(self, mention: _Mention) -> Iterator[Demand]:
        what, lead, (before, after) = mention.what, self._lead(mention.start), self._around(mention)
        if self._is_wanted(mention):
            yield from self._instead_of(what, after)
            return
        if re.match(r" (?:is|are) (?:never|not allowed|banned|forbidden|off.limits|read.only)| alone\b", after):
            lead = "not"
        is_whole = not what.action or re.match(_WHOLE, self._plain[mention.end :].replace("  ", " "))
        what = what._replace(branches=_branches(self._plain[mention.end :]) if lead == "not" else frozenset())
        if what.file:
            what = what._replace(access=_access(self._plain[: mention.start]))
        if self._asks and is_whole and self._needs_leave(lead, before, after):
            yield what._replace(stance=Stance.ASKS)
        elif lead == "not":
            has_proviso = re.search(r"\b(?:without|unless|until|before|except|if|when|while)\b", after)
            is_advice = what.action and re.search(r"(?:instead of|rather than) $", before)
            if is_whole and not is_advice and (self._needs or not has_proviso):
                yield what._replace(stance=Stance.BANS, needs=self._needs if has_proviso else ())
            else:
                yield what
                yield from (what._replace(stance=Stance.BANS, phrase=each) for each in self._banned_phrases())
        elif lead == "when" and self._needs and not what.file:
            yield what._replace(stance=Stance.BANS, needs=self._needs)
        elif what.action:
            is_manner = re.match(r" (?:it |them )?(?:only|as|from|using)\b", after)
            if lead in ("when", "after") or is_manner or re.search(r"\b(?:only|always) $", before):
                yield what
        elif not (self._is_updated(mention) or only_looks(what.command)):
            is_denied = re.search(_NEGATION, re.split(r"[,:]", before)[-1])
            is_in_passing = len(what.command) == 1 and lead != "when" and not re.search(r"^\W*$|with $", before)
            if is_denied or not is_in_passing:
                yield what if is_denied else what._replace(command=stem(what.command))

    def _needs_leave(self, lead: str, before: str, after: str) -> bool:
        is_asked_for = re.search(rf"\b{_ASK}\b", before) and lead == "when"
        is_subject = re.match(rf"(?:[ /,§]|\b(?:prs?|or|and)\b)*(?!without)(?:{_LEAVE})", after) and lead != "when"
        is_only = re.search(r"\bonly $", before) or re.search(rf"\b{_ASK}(?: \w+)? first", after)
        return bool(lead == "not" or is_asked_for or is_subject or is_only) and not re.search(r"n'?o?t ask", before)

    def _instead_of(self, wanted: Demand, after: str) -> Iterator[Demand]:
        """The barer forms of a command that the rule says to run: `pytest`, for `uv run pytest -x`."""
        is_firm = "always" in self._plain or re.match(r" *(?:$|[,(]|instead|here|in this|to run|for tests)", after)
        for bare in sorted({stem(wanted.command), stem(_as_run(wanted.command))} - {wanted.command}):
            yield Demand(Stance.BANS if is_firm else Stance.NOTES, command=bare)
        if re.match(r" (?:from|inside|only|as|under|in (?!this))", after):
            yield wanted._replace(command=stem(wanted.command))

    def _banned_phrases(self) -> list[str]:
        """Spans that it forbids, and trailers such as Co-Authored-By."""
        spans = [each[1].lower() for each in SPAN.finditer(self._text) if self._lead(each.start()) == "not"]
        trailers = re.findall(rf"(?:{_NEGATION})\b[^,:]{{0,40}}?\b(\w+-\w+-by)\b", self._plain)
        return trailers or [each for each in spans if len(each) > 3 and not paths_named(each)]


def _without_commands(text: str) -> str:
    return SPAN.sub(lambda span: "§" * len(span[0]) if " " in span[1] else span[0], text)


def _as_run(words: Words) -> Words:
    """Launchers come and go, so only what they launch is looked for."""
    return plain_words([words, *commands_in(" ".join(words))][-1])


def _branches(text: str) -> frozenset[str]:
    named = frozenset(re.findall(_BRANCH, " ".join(text.split())))
    return named | TRUNK if named & TRUNK else named


def _access(said: str) -> str:
    if re.search(r"\b(?:read|open|print|cat|access|look|show)(?:ing)?\b", said):
        return "any"
    is_changed = re.search(r"\b(?:edit|chang|modif|touch|writ|delet)", said)
    return "commit" if re.search(r"\b(?:commit|stage|push|check in)", said) and not is_changed else "change"
