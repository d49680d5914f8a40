"""One principle in place of several memories: the library, the command, and the whole story through MCP."""

from dataclasses import replace

import pytest
from mcp import types

from engram import InvalidInput, NotAllowed, NotFound, Origin
from tests.support.mcp_client import connections, id_in

SYMPTOM = "Ticket titles must describe the symptom that the customer sees"
GROWN = [
    f"{SYMPTOM}, except for chores, which have no symptom and are titled after the component",
    f"{SYMPTOM}, except for chores, which have no symptom and are titled after the component, unless a customer"
    " reported the chore, in which case the symptom goes first and the component follows in brackets",
]
CLASHING = "Ticket titles must not describe the symptom that the customer sees"
VERB = "Ticket titles must start with a verb that says what to do for the customer"
PRINCIPLE = "Ticket titles say who is better off once the ticket is closed"


@pytest.fixture
def rules(memory):
    return [memory.remember(text, kind="feedback", reconcile=False).memory for text in (SYMPTOM, VERB)]


def held(memory):
    return {each.text for each in memory.list(kind="feedback")}


def test_a_principle_keeps_its_sources_takes_exceptions_and_can_be_undone(memory, rules):
    plan = memory.consolidate(rules, PRINCIPLE, dry_run=True)
    assert (plan.entry, held(memory)) == (None, {SYMPTOM, VERB})
    done = memory.consolidate(rules, PRINCIPLE, key="titles")
    assert done.tokens_saved == plan.tokens_saved == done.tokens_before - done.tokens_after > 0
    assert [each.text for each in memory.history("titles")] == [SYMPTOM, VERB, PRINCIPLE]

    for _ in range(2):
        memory.add_exception("titles", "A security ticket names only the component")
    assert held(memory) == {f"{PRINCIPLE}\nException: A security ticket names only the component"}
    with pytest.raises(InvalidInput, match="changed since"):
        memory.undo(done.entry)
    memory.undo()
    memory.undo(done.entry)
    assert memory.list(kind="feedback") == rules


def test_a_principle_is_as_high_and_as_private_as_its_sources(memory, rules):
    private = memory.remember("Titles never name a customer", kind="feedback", layer="invariant", personal=True)
    principle = memory.consolidate([*rules, private.memory], PRINCIPLE).memory
    assert (principle.layer, principle.personal, principle.kind) == ("invariant", True, "feedback")


@pytest.mark.parametrize("is_undone", [False, True])
def test_forgetting_a_source_takes_back_what_it_gave_the_principle(memory, is_undone):
    secret, other = (
        memory.remember(text, kind="feedback", trigger=trigger, concerns=paths, reconcile=False).memory
        for text, trigger, paths in [(SYMPTOM, "filing for Zorblat", ["zorblat/", "a/"]), (VERB, "triage", ["a/"])]
    )
    principle = memory.consolidate([secret, other], PRINCIPLE).memory
    if is_undone:
        memory.undo()
    memory.forget(secret.id)
    left = memory.get(principle.id)
    assert (left.text, left.trigger, left.data["concerns"]) == (PRINCIPLE, "triage", ["a/"])
    assert memory.recall("Zorblat") == []


def test_bad_input_changes_nothing(open_memory, rules):
    memory = open_memory(project="kiln")
    local = memory.remember("Tickets go on the kiln board", kind="fact", key="board").memory
    shared = memory.remember("Tickets are triaged daily", kind="fact", namespace="shared").memory
    for names, principle, options, error in [
        ([], PRINCIPLE, {}, InvalidInput),
        (rules, " ", {}, InvalidInput),
        ([*rules, "absent"], PRINCIPLE, {}, NotFound),
        ([*rules, local], PRINCIPLE, {}, InvalidInput),
        ([*rules, shared], PRINCIPLE, {"scope": "global"}, InvalidInput),
        (rules, PRINCIPLE, {"key": "board", "scope": "project"}, InvalidInput),
    ]:
        with pytest.raises(error):
            memory.consolidate(names, principle, **options)
    assert held(memory) == {SYMPTOM, VERB}


def test_an_agent_only_proposes_a_principle(memory, rules):
    agent = memory.acting_as(replace(memory.caller, trust=Origin.AGENT))
    assert agent.consolidate(rules, PRINCIPLE).entry is None
    (item,) = memory.review()
    assert (held(memory), item.suggested) == ({SYMPTOM, VERB}, "accept")
    with pytest.raises(NotAllowed):
        agent.settle(item, "accept")
    settled = memory.settle(item, "accept")
    assert (held(memory), settled.memory.origin, len(settled.consolidated.replaced)) == ({PRINCIPLE}, "user", 2)
    with pytest.raises(NotAllowed):
        agent.settle(agent.ask_to_undo(settled.memory.id), "accept")


@pytest.mark.one_database
def test_the_command(engram, memory, rules):
    done = engram("consolidate", *(each.id for each in rules), "--principle", PRINCIPLE, "--key", "titles")
    assert "Replaced 2 memories" in done.stdout and "saved" in done.stdout
    assert "Exception: Spikes ask" in engram("consolidate", "titles", "--exception", "Spikes ask a question").stdout


@pytest.mark.one_database
@pytest.mark.parametrize(("mode", "way"), [("auto", "accepts"), ("legacy", "writes"), ("auto", "says")])
def test_ticket_title_rules_grow_clash_and_give_way_to_one_principle(store, open_memory, mode, way, model):
    memory, forms, filled = open_memory(clock=None), [], {"answer": "yes"}

    async def user(_context, params):
        forms.append(params.message)
        return types.ElicitResult(action="accept", content=filled)

    def told(text, **fields):
        memory.log(text, session="s")
        return call("remember", text=text, kind="feedback", quote=text, **fields)

    with connections(store) as connect:
        call = connect(mode=mode, elicitation_callback=user).call
        for text in (SYMPTOM, *GROWN):
            told(text, key="titles")
        told(VERB)
        told(CLASHING, key="no-symptoms")
        rules = held(memory)
        assert rules == {GROWN[-1], VERB, CLASHING}

        memory.curate(due_only=True)  # as the resident process does when it is idle
        before, inbox, item = call("boot"), call("review"), memory.review()[0]
        assert "Review inbox" in before and {each.text for each in item.memories} == rules
        assert f"item {item.id}: This rule keeps growing" in inbox and "Suggested: consolidate" in inbox

        if way == "writes":
            filled = {"answer": "consolidate", "principle": PRINCIPLE}
            done = call("review", item=item.id)
        elif way == "says":
            memory.log(PRINCIPLE, session="s")
            done = call("review", item=item.id, principle=PRINCIPLE, quote=PRINCIPLE)
        else:
            done = call("review", item=item.id, principle=PRINCIPLE)
        assert "saved" in done and [VERB in each for each in forms] == [True] * (way != "says")

        after = call("boot")
        assert len(after) < len(before) and PRINCIPLE in after and "Review inbox" not in after
        standing = after.partition("## Today")[0]  # the digest of the day quotes what was said, as history
        assert not [text for text in (SYMPTOM, VERB, CLASHING) if text in standing]
        assert call("review") == "Nothing waits."

        filled = {"answer": "yes"}
        assert "hold again" in call("review", item=id_in(done), keep="undo")
        restored = call("boot").partition("## Today")[0]
        assert held(memory) == rules and all(text in restored for text in (SYMPTOM, VERB, CLASHING))
        assert PRINCIPLE not in restored and PRINCIPLE not in call("review")
