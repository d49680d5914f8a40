"""The inbox, and making one principle of several rules."""

from engram.core.errors import InvalidInput
from engram.core.kinds import Answer
from engram.core.records import ReviewItem
from engram.features.review.waiting import Pile, still_waiting, waiting
from engram.language.shape import count_tokens
from engram.web.exhibits import exhibits_of
from engram.web.visit import SCREENFUL, Done, Notice, Values, Visit, action, fingerprint, page, told, url


@page("inbox", "inbox.html")
def inbox(visit: Visit) -> Values:
    pile, at = Pile.parse(visit.optional("pile") or Pile.NOW), visit.number("at", 0)
    found = visit.memory.run(waiting, pile, at=at, size=SCREENFUL)
    return {
        "pile": pile,
        "waiting": found,
        "cards": [(item, exhibits_of(item), _seen(item)) for item in found.items],
        "at": min(at, found.start + len(found.items) - 1),
        "size": SCREENFUL,
    }


@page("inbox-count", "_count.html")
def inbox_count(visit: Visit) -> Values:
    """Looking for new questions can take a second after a large import, so the inbox asks for it once it is shown."""
    return {"count": len(visit.memory.review(catch_up="look" in visit.fields))}


@action("settle")
def settle(visit: Visit) -> Done:
    other, back = visit.optional("other"), visit.back(url("inbox"))
    item = visit.memory.run(still_waiting, visit.text("item"), other)
    if not item or visit.text("seen") != _seen(item):
        raise InvalidInput("This question was answered or has changed since the page was loaded. Reload it.")
    if (answer := Answer.parse(visit.text("answer"))) is Answer.ACCEPT and item.topic.erases_if_accepted:
        return Done(url("erase", id=item.memories[0].id, back=back))
    settled = visit.memory.settle(item.id, answer, other)
    label = next((each.label for each in item.answers if each.value is settled.answer), settled.answer)
    return Done(back, Notice(f"Answered: {label}.", settled.entry))


def _seen(item: ReviewItem) -> str:
    return fingerprint(item.memories, item.topic)


@page("consolidate", "consolidate.html")
@page("consolidate-others", "_others.html")
def consolidate(visit: Visit) -> Values:
    named = [visit.memory.history(name)[-1] for name in visit.fields.getlist("id") or [""]]
    chosen = {each.id: each for each in named}
    query = visit.optional("q")
    found = visit.memory.search(query or named[0].text[:500], limit=8 + len(chosen))
    others = [hit for hit in found if hit.id not in chosen]
    tokens = {each.id: count_tokens(each.text + (each.why or "")) for each in (*named, *others)}
    return {"chosen": list(chosen.values()), "others": others, "tokens": tokens, "query": query or ""}


@action("consolidate")
def replace_by_principle(visit: Visit) -> Done:
    if not (names := [each.id for each in visit.all_as_seen()]):
        raise InvalidInput("No memory is ticked. Tick those that the principle replaces.")
    done = visit.memory.consolidate(names, visit.text("text"), why=visit.optional("why"), scope=visit.optional("scope"))
    outcome = f"One principle replaced {len(done.replaced)}: {done.tokens_before} tokens became {done.tokens_after}."
    return Done(url("memory", id=done.memory.id), Notice(told(outcome, done), done.entry))
