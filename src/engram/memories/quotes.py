"""Whether the user really asked for what an agent wants to do, going by the words that it quotes.

A true quotation proves little, since any turn can be quoted. So the change has to say what the quoted sentences say.
A refusal costs little: the write keeps the agent's origin, or the user is asked.
"""

import re
from datetime import timedelta

from engram.core.checks import required_text
from engram.core.errors import NotAllowed
from engram.core.fields import WORDING
from engram.core.kinds import Kind, Layer
from engram.core.limits import QUERY_CHARS
from engram.core.records import Draft, Memory, Turn
from engram.core.times import to_micros
from engram.db import memories, turns
from engram.language.foreign import language_of, negations_in
from engram.language.secrets import redact
from engram.language.shape import sentences
from engram.language.typed import typed
from engram.language.words import content_terms, fold, tokens
from engram.memories.drafts import is_guarded
from engram.runtime import Context, operation
from engram.search.lookup import named

_TURNS_SEARCHED = 200
_FEWEST_WORDS, _FEWEST_TERMS = 3, 2
_REACH = ("kind", "layer", "scope", "until")
_WRAP = re.compile(r"(?<=[^\s.!?]) *\r?\n *(?=[a-z])")
_CLAUSE_BREAK = re.compile(r"[,;:]\s|\s[-–—]+\s|\b(?:and|but|because|so)\b")
_NEGATION = re.compile(r"\b(?:not|no(?=\s+\w)|never|dont|cannot|stop|avoid|without|instead of|rather than)\b|n't\b")
_DONT_FORGET = re.compile(r"\b(?:don'?t|do not|never) (?:ever )?forget\b")
_REQUEST = re.compile(r"\b(?:(?:can|could|would|will) you|please)\b")
_STANDING = re.compile(r"\b(?:always|never|ever|every\w*|from now on|invariant|your name|you are)\b")
_ERASING = re.compile(r"\b(?:forget|erase)\b|\b(?:delete|remove|wipe)\b(?=.{0,300}\b(?:memory|memories|note)\b)")
# Words with which an agent reports what was said, and which say nothing about the subject.
_FRAMING = content_terms("user prefers wants likes asked said use always never must should please remember instead")
_ERASING_TERMS = content_terms("forget erase delete remove wipe memory note rule fact told engram:forget engram-forget")
_QUOTE_SHARE = 0.7  # an agent's claim is the user's if the quote has this share of it


@operation(reads=True)
def quoted_claim(ctx: Context, quote: str, draft: Draft) -> Turn:
    """The turn in which the user said what the draft says, or `NotAllowed` with the reason."""
    limit = ctx.settings.store.max_text
    turn, said = _find(ctx, quote)
    text = redact(required_text(draft.text, "text", limit))[0]
    _check_covered(text, said)
    _check_polarity(text, said)
    for extra in (getattr(draft, name) for name in WORDING if name != "text"):
        if isinstance(extra, str) and extra.strip():
            _check_covered(redact(extra[:limit])[0], own_words(turn))
    layer = Layer.parse(draft.layer) if draft.layer else Kind.parse(draft.kind or Kind.FACT).default_layer
    if layer is Layer.INVARIANT and not _STANDING.search(_plain(said)):
        raise NotAllowed("The quote does not say that this always holds, as an invariant must.")
    for rule in filter(is_guarded, _replaced(ctx, draft)):
        if rule.guard:
            raise NotAllowed(f"{rule.key} is a guard, which no quote can change.")
        if turn.at < rule.observed_at or not _terms(said) & _terms(rule.text):
            raise NotAllowed(f"The quote is older than {rule.key}, or is not about it.")
        if any(getattr(draft, name) not in (None, getattr(rule, name)) for name in _REACH):
            raise NotAllowed(f"A quote can change what {rule.key} says, but not its {', '.join(_REACH)}.")
    return turn


@operation(reads=True)
def quoted_erasure(ctx: Context, quote: str, name: str) -> Turn:
    """The recent turn in which the user asked to erase this memory, or `NotAllowed` with the reason."""
    with ctx.read() as (db, view):
        memory = named(db, view, name)
    if memory.guard:
        raise NotAllowed(f"{memory.key} is a guard, which no quote can erase.")
    turn, said = _find(ctx, quote)
    for sentence in map(_plain, _sentences(said)):
        verb = _ERASING.search(sentence)
        asks = verb and not _NEGATION.search(sentence[: verb.start()])
        if asks and turn.at >= memory.recorded_at and _names(sentence, memory):
            return turn
    raise NotAllowed("The quote does not ask to forget this very memory.")


def _find(ctx: Context, quote: str) -> tuple[Turn, str]:
    """The latest turn with the quote, and the whole sentences around it, so that a "never" cannot be cut off."""
    quote = redact(required_text(quote, "quote", QUERY_CHARS))[0]
    if len(tokens(quote)) < _FEWEST_WORDS or len(content_terms(quote)) < _FEWEST_TERMS:
        raise NotAllowed("The quote is too short to show anything. Quote the user's whole sentence.")
    words = r"\W+".join(map(re.escape, re.findall(r"\w+", quote)))
    pattern = re.compile(rf"(?<![A-Za-z0-9]){words}(?![A-Za-z0-9])", re.IGNORECASE)
    since = to_micros(ctx.now - timedelta(hours=ctx.settings.write.quote_hours))
    with ctx.read() as (db, view):
        where = view.turns().also("t.role = 'user' AND t.origin = 'user' AND t.at >= ?", since)
        recent = turns.select(db, where, "t.at DESC, t.seq DESC", _TURNS_SEARCHED)
    for turn in recent:
        if match := pattern.search(text := own_words(turn)):
            around = [text[start:end] for start, end in sentences(text) if start < match.end() and end > match.start()]
            if stated := [each for each in around if not each.endswith(("?", "？")) or _REQUEST.search(_plain(each))]:
                return turn, "".join(stated)
            raise NotAllowed("The quote is from a question, which states nothing.")
    raise NotAllowed("No recent logged turn of the user has these words. Quote them exactly.")


def _check_covered(claim: str, said: str) -> None:
    """Clause by clause, so that nothing can ride along with what the user did say."""
    heard = _terms(said)
    if not _terms(claim):
        raise NotAllowed("The text says too little to compare with the quote.")
    for clause in _clauses(claim):
        missing = (terms := _terms(clause)) - heard
        # A number, a path or an address is the user's only if it is exact.
        if len(missing) > (1 - _QUOTE_SHARE) * len(terms) or not all(term.isalpha() for term in missing):
            added = dict.fromkeys(token.surface for token in tokens(clause) if token.term in missing)
            raise NotAllowed(f"The user did not say: {', '.join(list(added)[:8])}. Keep to their words.")


def _check_polarity(claim: str, said: str) -> None:
    (affirmed, denied), (user_affirmed, user_denied) = sides(claim), sides(said)
    differs = (affirmed - denied) & (user_denied - user_affirmed) or (denied - affirmed) & (user_affirmed - user_denied)
    if differs or (language_of(said) and negations_in(claim) != negations_in(said)):
        raise NotAllowed("The text and the quote differ in what they negate. Keep to the user's words.")


def sides(text: str) -> tuple[set[str], set[str]]:
    """The terms that stand before any negation in their clause, and those after one."""
    parts = [_NEGATION.split(_DONT_FORGET.sub("", clause), maxsplit=1) for clause in _clauses(text)]
    return _terms(" ".join(part[0] for part in parts)), _terms(" ".join(part[1] for part in parts if part[1:]))


def _names(sentence: str, memory: Memory) -> bool:
    if memory.id in sentence or ("-" in memory.key and fold(memory.key) in re.findall(r"[\w-]+", sentence)):
        return True
    described = _terms(sentence) - _ERASING_TERMS
    shared = described & _terms(f"{memory.title} {memory.text}")
    return len(shared) >= max(_FEWEST_TERMS, _QUOTE_SHARE * len(described))


def _replaced(ctx: Context, draft: Draft) -> list[Memory]:
    names = [draft.key, *(draft.replaces if isinstance(draft.replaces, list) else [draft.replaces])]
    with ctx.read() as (db, view):
        found = [memories.find(db, view, " ".join(required_text(name, "id or key").split())) for name in names if name]
        return [memories.latest_version(db, memory) for memory in found if memory]


def own_words(turn: Turn) -> str:
    return _WRAP.sub(" ", typed(turn.text, with_command=True))


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]


def _clauses(text: str) -> list[str]:
    return [clause for sentence in _sentences(text) for clause in _CLAUSE_BREAK.split(_plain(sentence))]


def _plain(text: str) -> str:
    return fold(text).replace("’", "'")


def _terms(text: str) -> set[str]:
    return content_terms(text) - _FRAMING
