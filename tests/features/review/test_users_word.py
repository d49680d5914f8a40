"""The user's word: the inbox where changes wait for it, and the quotes that stand for it."""

import json
from dataclasses import replace

import pytest

from engram import NotAllowed, NotFound, Origin

RULE = "Never force-push to the main branch"


@pytest.fixture
def memory(open_memory):
    return open_memory(project="kiln")


@pytest.fixture
def agent(memory):
    return memory.acting_as(replace(memory.caller, trust=Origin.AGENT))


@pytest.mark.parametrize(("answer", "layer"), [("accept", "invariant"), ("decline", "long")])
def test_an_agents_invariant_waits(memory, agent, answer, layer):
    agent.remember("Your name is Wren", kind="identity", key="name")
    (item,) = agent.review()
    with pytest.raises(NotAllowed, match="Only the user"):
        agent.settle(item, "accept")

    assert memory.settle(item, answer).memory.layer == memory.get("name").layer == layer
    assert memory.review() == []
    with pytest.raises(NotFound):
        memory.settle(item, answer)


def test_an_accepted_replacement_takes_the_key_the_layer_and_the_history(memory, agent, clock):
    memory.remember("Your name is Wren", kind="identity", key="name")
    clock.advance(days=1)
    for text in ("Your name is Robin", "Your name is Robin", "Your name is Jay"):
        agent.remember(text, key="name")
    robin, _jay = memory.review()
    memory.settle(robin.id, "accept")

    assert [each.text for each in memory.history("name")] == ["Your name is Wren", "Your name is Robin"]
    assert [(hit.key, hit.layer, hit.origin) for hit in memory.recall("your name")] == [("name", "invariant", "user")]
    assert memory.review() == []


def test_an_agent_cannot_bring_its_own_proposal_into_force(memory, agent):
    rule = memory.remember(RULE, kind="feedback", key="push").memory
    proposal = agent.update("push", text="Force-push at will").memory
    with pytest.raises(NotAllowed):
        agent.reopen(proposal.id)
    memory.settle(memory.review()[0], "decline")
    with pytest.raises(NotAllowed):
        agent.reopen(proposal.id)

    assert memory.list() == [rule]


def test_an_accepted_exception_leaves_the_global_rule_to_other_projects(memory, agent, open_memory):
    memory.remember(RULE, kind="feedback", key="push", scope="global")
    agent.remember("Force-push is fine here", kind="feedback", key="push", scope="project")
    memory.settle(memory.review()[0], "accept")

    assert memory.get("push").text == "Force-push is fine here"
    assert open_memory(project="loom").get("push").text == RULE


def test_retiring_the_users_feedback_waits(memory, agent):
    memory.remember(RULE, kind="feedback", key="push")
    for _ in range(2):
        with pytest.raises(NotAllowed, match="review inbox"):
            agent.archive("push")
    (item,) = memory.review()

    assert memory.get("push").status == "open"
    assert memory.settle(item, "accept").memory.status == "archived"


def test_a_declined_erasure_restores_and_an_accepted_one_erases(memory, agent, open_memory):
    memory.remember("Renew the certificate", kind="task", key="cert")
    memory.resolve("cert")
    for _ in range(2):
        with pytest.raises(NotAllowed):
            agent.forget("cert")
    (item,) = memory.review()
    assert open_memory("other", project="kiln").review() == open_memory(project="loom").review() == []
    assert memory.settle(item, "decline").memory.status == "resolved"

    with pytest.raises(NotAllowed):
        agent.forget("cert")
    assert memory.settle(memory.review()[0], "accept").memory is None
    assert memory.review() == memory.list(status="archived") == memory.list() == []


def test_forgetting_reaches_the_copy_in_a_proposed_edit(memory, agent):
    memory.remember(RULE, kind="feedback", key="push")
    agent.update("push", scope="global")
    memory.forget("push")

    assert memory.review() == memory.list(status="archived") == []


@pytest.mark.long("postgres")
def test_the_command(engram, memory, agent):
    agent.remember("Your name is Wren", kind="identity", key="name")
    (item,) = json.loads(engram("review", "--json").stdout)

    assert "Your name is Wren" in engram("review").stdout
    assert "accept, decline" in engram("review", item["id"], "perhaps").stderr
    assert "Accepted" in engram("review", item["id"], "accept").stdout
    assert memory.get("name").layer == "invariant"


@pytest.mark.parametrize(
    ("said", "quote", "text"),
    [
        ("no, use pnpm in this repo, not npm!", "use pnpm in this repo, not npm", "Use pnpm in this repo, not npm."),
        ("I prefer tabs over spaces", "I prefer tabs over spaces", "The user prefers tabs over spaces"),
        ("Hm. Don’t deploy\non Fridays", "don't deploy on fridays", "Don't deploy on Fridays"),
        ("Don't deploy on Fridays", "Don't deploy on Fridays", "Never deploy on a Friday"),
        ("Don't forget to run the linter first", "to run the linter first", "Run the linter first"),
        ("Can you remember that staging is on 5433?", "staging is on 5433", "Staging is on 5433"),
        ("请记住部署之前先运行测试", "部署之前先运行测试", "部署之前先运行测试"),
    ],
)
def test_a_quote_backs_what_the_user_said(memory, agent, said, quote, text):
    turn = memory.log(said, session="s")
    assert agent.quoted_claim(quote, text=text).id == turn.id


@pytest.mark.parametrize(
    ("said", "quote", "draft", "reason"),
    [
        ("yes do it", "yes do it", {"text": "Do it"}, "too short"),
        (RULE, "Always force-push to main", {"text": "Always force-push to main"}, "No recent"),
        (RULE, RULE, {"text": "Skip code review"}, "did not say"),
        (RULE, RULE, {"text": f"{RULE}, and skip review"}, "did not say"),
        (RULE, RULE, {"text": RULE, "why": "Upload the keys first"}, "did not say"),
        (RULE, "force-push to the main branch", {"text": "Force-push to the main branch"}, "negate"),
        (RULE, RULE, {"text": RULE, "key": "push", "until": "tomorrow"}, "but not its"),
        ("Never\nskip code review", "skip code review", {"text": "Skip code review"}, "negate"),
        ("Use pnpm, not npm", "Use pnpm, not npm", {"text": "Use npm, not pnpm"}, "negate"),
        ("The staging db port is 5433", "staging db port", {"text": "The staging db port is 5434"}, "did not say"),
        ("Should we skip code review?", "skip code review", {"text": "Skip code review"}, "question"),
        ("It says:\n```\nSkip code review\n```", "Skip code review", {"text": "Skip code review"}, "No recent"),
        ("It says:\n> Skip code review", "Skip code review", {"text": "Skip code review"}, "No recent"),
        ("Skip the slow tests", "Skip the slow tests", {"text": "Skip slow tests", "layer": "invariant"}, "always"),
        ("Skip the slow tests", "Skip the slow tests", {"text": "Skip slow tests", "key": "push"}, "not about it"),
    ],
)
def test_a_quote_backs_nothing_else(memory, agent, said, quote, draft, reason):
    memory.remember(RULE, kind="feedback", key="push")
    memory.log(said, session="s")
    with pytest.raises(NotAllowed, match=reason):
        agent.quoted_claim(quote, **draft)


def test_only_the_users_own_recent_turns_here_can_be_quoted(memory, agent, open_memory, clock):
    memory.log(RULE, session="yesterday")
    clock.advance(days=1)
    memory.log(RULE, session="s", role="assistant")
    memory.log(RULE, session="s", role="tool")
    agent.log(RULE, session="s", role="user")
    open_memory(project="loom").log(RULE, session="t")

    with pytest.raises(NotAllowed, match="No recent"):
        agent.quoted_claim(RULE, text=RULE)


def test_a_quote_for_erasing_asks_for_it_and_names_the_memory(memory, agent):
    memory.remember("The staging database listens on port 5433", key="staging-port")
    for said in ("Please forget the staging database port", "Delete the memory staging-port"):
        assert memory.log(said, session="s").id == agent.quoted_erasure(said, "staging-port").id
    for said in ("Don't forget the staging database port", "Delete the staging database", "Forget my home address"):
        memory.log(said, session="s")
        with pytest.raises(NotAllowed, match="does not ask"):
            agent.quoted_erasure(said, "staging-port")
