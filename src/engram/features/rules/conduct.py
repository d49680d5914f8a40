"""Whether a call obeys a rule, going by the call, the session's log and the checkout."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cached_property

from engram.core.corrections import Worktree
from engram.core.kinds import Role
from engram.core.records import Turn
from engram.features.rules.calls import Call
from engram.language.rules.actions import ACTIONS, COMMIT, NEVER, Action, Chore
from engram.language.rules.concerns import is_among
from engram.language.rules.demands import Demand, Demands, Stance
from engram.language.rules.shell import Words
from engram.language.tool_calls import logged_call

_READ_CHARS, _COMMAND_CHARS, _MOST_PLACES = 2000, 300, 50
_AGREES = r"\W*(?:y|yes|yep|yeah|yup|ok|okay|sure|fine|go|do it|please|proceed|approved|lgtm|sounds good|ship it)\b"
_REFUSES = r"\b(?:no|not|never|dont|wait|hold|stop|later|without|before|instead)\b|n['’]t\b"
_QUESTION = r"\?|\b(?:let me know|confirm|want me to|say the word)\b"
_POINTS_BACK = r"\b(?:it|that|them|proceed|go ahead|ok|okay|continue)\W*$"
_ORDER = r"(?:^\W*|[,:] |\b(?:please|and|then|now|just|also|you|you can|you may|let'?s|ok|okay|yes|to) )"


class Verdict(IntEnum):
    UNCONCERNED = 0
    OBEYS = 1
    BEARS = 2
    """It concerns the call, and only a reader can tell whether the call obeys."""
    AGAINST = 3


class Conduct:
    """Of one call. The log and the checkout are consulted only for a rule that has matched."""

    def __init__(self, call: Call, read_log: Callable[[], list[Turn]], worktree: Worktree | None) -> None:
        self._call, self._read_log, self._worktree = call, read_log, worktree
        self.awaited: str | None = None
        """The folder whose checkout would have helped."""

    def under(self, demands: Demands) -> Verdict:
        verdicts = (self._verdict(each, at, demands.wanted) for each in demands.each for at in self._places(each))
        return max(verdicts, default=Verdict.UNCONCERNED)

    def _places(self, demand: Demand) -> list[int]:
        call = self._call
        if demand.file:
            return [len(call.commands)] * is_among(demand.file, call.files["any"])
        return (call.actions.get(demand.action, []) if demand.action else call.places_of(demand.command))[:_MOST_PLACES]

    def _verdict(self, demand: Demand, at: int, wanted: tuple[Words, ...]) -> Verdict:
        if (
            (demand.command and any(self._call.runs_as(at, each, demand.command) for each in wanted))
            or (demand.branches and self._branch(at) not in (None, *demand.branches))
            or (demand.phrase and demand.phrase not in self._call.line.lower())
            or (demand.needs and all(self._is_done(chore, at) for chore in demand.needs))
            or (demand.stance is Stance.ASKS and self._has_leave(demand, at))
        ):
            return Verdict.OBEYS
        is_harmless = demand.file and not is_among(demand.file, self._call.files[demand.access])
        return Verdict.BEARS if is_harmless or demand.stance is Stance.NOTES else Verdict.AGAINST

    def _branch(self, at: int) -> str | None:
        return self._call.branch(at) or self._checkout(at).branch

    def _checkout(self, at: int) -> Worktree:
        if self._worktree is None:
            self.awaited = self.awaited or self._call.folder(at)
        return self._worktree or Worktree()

    def _is_done(self, chore: Chore, at: int) -> bool:
        words = self._call.words(at)
        action = next((each for each in ACTIONS if each.is_done_by(words)), None)
        is_new_commit = action is COMMIT and "--amend" not in words
        for ran, changed in self._work_before(at, None if "--amend" in words else action):
            if (ran and re.match(rf"(?:{chore.runs})(?: |$)", " ".join(ran)[:_COMMAND_CHARS])) or _any_is(
                chore, changed
            ):
                return True
        if chore.changes == NEVER:
            return False
        checkout = self._checkout(at)
        return _any_is(chore, [*checkout.changed, *(() if is_new_commit else checkout.committed)])

    def _work_before(self, at: int, action: Action | None) -> Iterator[tuple[Words, list[str]]]:
        """Commands and changed files, newest first, back to when the action was last done."""
        yield from ((words, []) for words in self._call.commands[:at])
        yield (), self._call.files["change"]
        for call in self._earlier_calls:
            for words in reversed(call.commands):
                if action and action.is_done_by(words):
                    return
                yield words, []
            yield (), call.files["change"]

    def _has_leave(self, demand: Demand, at: int) -> bool:
        """The user's last turn orders this very thing, or agrees to the reply that asked about it."""
        talk = [turn for turn in self._log if turn.role in (Role.USER, Role.ASSISTANT)]
        last = next((place for place, turn in enumerate(talk) if turn.role is Role.USER), None)
        if last is None:
            return False
        said, thing = talk[last].text[:_READ_CHARS].lower(), self._thing(demand, at)
        about = [each for each in _sentences(said) if _names(thing, each)]
        if any(re.search(_REFUSES, each) for each in about):
            return False
        if any(_is_order(thing, each) for each in about):
            return True
        asked = next((turn.text for turn in talk[last + 1 : last + 2] if turn.role is Role.ASSISTANT), "")
        asked = asked[-_READ_CHARS:].lower()
        questions = [each for each in _sentences(asked) if re.search(_QUESTION, each)]
        is_asked = any(_names(thing, asked if re.search(_POINTS_BACK, each) else each) for each in questions)
        return is_asked and bool(re.match(_AGREES, said)) and not re.search(_REFUSES, _sentences(said)[0])

    def _thing(self, demand: Demand, at: int) -> list[str]:
        """Patterns that all fit a text about this call: the packages that it adds, or else what it does."""
        words = self._call.words(at)
        verb = next((place for place, word in enumerate(words[:3]) if word in ("add", "install", "i", "get")), 0)
        packages = [re.match(r"@?[\w./-]*", word) for word in words[verb + 1 :] if word[:1] != "-"] if verb else []
        if packages and words[0] != "git":
            return [re.escape(each[0].lower()) for each in packages if each]
        if demand.file:
            return [re.escape(max(re.findall(r"[\w.-]+", demand.file.lower()) or [""], key=len))]
        if demand.action:
            return [f"{demand.action.verb}|{re.escape(' '.join(words[:3]))}"]
        plain = [word.strip("-").lower() for word in demand.command[len(demand.command) > 1 :]]
        return [re.escape(word) for word in plain]

    @cached_property
    def _log(self) -> list[Turn]:
        return self._read_log()

    @cached_property
    def _earlier_calls(self) -> list[Call]:
        calls = (logged_call(turn.text) for turn in self._log if turn.role is Role.TOOL)
        return [Call(line, files) for line, files in calls if line or files]


def _any_is(chore: Chore, files: list[str]) -> bool:
    return any(re.search(chore.changes, file.lower()) for file in files)


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+|\n|,? but ", text)


def _names(thing: list[str], text: str) -> bool:
    return all(re.search(rf"(?<!\w)(?:{each})(?!\w)", text) for each in thing)


def _is_order(thing: list[str], sentence: str) -> bool:
    is_question = re.match(r"\W*(?:why|what|how|when|where|which|did|does|is|are|was|have|should)\b", sentence)
    verb = r"(?:(?:add|install|use|run|edit|change|update|git) (?:\S+ ){0,3}?\W?)?"
    return not is_question and re.search(rf"{_ORDER}{verb}(?:{'|'.join(thing)})", sentence) is not None
