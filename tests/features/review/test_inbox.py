"""What the review inbox raises unasked, how much of it, and what each answer does."""

from dataclasses import replace

import pytest

from engram import InvalidInput, NotAllowed
from engram.core.kinds import Origin

SHORT = "Keep commit subjects short"
LONGER = f"{SHORT}, unless the commit is a revert, which quotes the subject that it takes back"
LONGEST = f"{LONGER}, or a merge, which names both branches, or a release, which gives the version and the date"
OVERLAPPING = [
    "Pull request descriptions should explain the motivation",
    "Pull request descriptions should list the tests that were run",
    "Pull request descriptions should link to the design notes",
]
SERVICES = ["billing", "search", "mailer", "ledger", "gateway", "archive", "scheduler"]

pytestmark = pytest.mark.usefixtures("model")


def rule(memory, text, **fields):
    return memory.remember(text, kind="feedback", reconcile=False, **fields).memory


def noticed(memory):
    assert memory.curate(only="review").failed == []
    return memory.review()


def grow(memory, key="subjects"):
    return [rule(memory, text, key=key) for text in (SHORT, LONGER, LONGEST)][-1]


def clash(memory):
    memory.remember("The staging DB port is 5432")
    return memory.remember("The staging DB port is 5434", key="port")


def test_a_growing_rule_is_raised_once_and_a_dismissal_outlives_edits(memory):
    rule(memory, "Run the linter before pushing")
    grown = grow(memory)
    (item,) = noticed(memory)
    assert (item.topic, item.memories, item.suggested) == ("growing", [grown], "consolidate")
    assert "3 wordings" in item.evidence[0] and SHORT in item.evidence[1]
    assert [(each.value, each.key) for each in item.answers] == [("consolidate", "c"), ("dismiss", "d")]

    edited = rule(memory, f"{LONGEST}, or a fixup", key="subjects")
    assert [(each.id, each.memories) for each in noticed(memory)] == [(item.id, [edited])]
    for wrong in ("accept", "consolidate", "new"):
        with pytest.raises(InvalidInput):
            memory.settle(item, wrong)
    memory.settle(item, "dismiss")
    rule(memory, f"{LONGEST}, or a fixup, or a squash", key="subjects")
    assert noticed(memory) == memory.review(held=True) == []


@pytest.mark.parametrize(("ways", "topics"), [("tabs spaces tabs", ["flipping"]), ("tabs spaces both", [])])
def test_a_rule_that_goes_back_is_flipping(memory, ways, topics):
    for way in ways.split():
        rule(memory, f"Indent the shell scripts with {way}", key="indent")
    assert [each.topic for each in noticed(memory)] == topics


RETELLINGS = {
    "growing": [
        [
            "Name branches after the ticket.",
            "Name branches after the ticket, except hotfixes.",
            "Name branches after the ticket, except hotfixes, which get the date, and spikes, which get initials.",
        ],
        [
            "Keep error messages short.",
            "Error messages should be short but must name the failing input.",
            "Error messages need to be brief, name the input that failed, and for network errors also include the"
            " host and a retry hint, except in the CLI where they should suggest a command.",
        ],
    ],
    "flipping": [
        ["Use tabs for indentation.", "Use spaces for indentation, not tabs.", "Actually, use tabs for indentation."],
        [
            "Prefer long, detailed PR descriptions",
            "Prefer short PR descriptions",
            "I want detailed PR descriptions again",
        ],
    ],
    "overlap": [
        [
            "Page the on-call only for customer-facing outages.",
            "Disk alerts should page the on-call when above 95%.",
            "Never page on-call for staging, unless a release is blocked.",
        ],
    ],
}
UNRELATED = [
    "The user is vegetarian",
    "The user prefers terse answers",
    "The user prefers dark mode",
    "The user likes hiking",
    "Always run the linter before committing",
    "Always ask before deleting files",
]


@pytest.mark.one_database
@pytest.mark.parametrize(("topic", "texts"), [(topic, each) for topic, some in RETELLINGS.items() for each in some])
def test_rules_told_without_keys_or_kinds_are_noticed_on_looking(memory, clock, topic, texts):
    for text in UNRELATED:
        memory.remember(text)
    assert memory.review(held=True) == []
    for text in texts:
        clock.advance(days=1)
        memory.remember(text)
    (item,) = (each for each in memory.review(held=True) if not (each.is_held and each.topic == "conflict"))
    assert item.topic == topic and {each.text for each in item.memories} <= set(texts)


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("texts", "topics"),
    [
        (["Squash commits when merging", "Don't squash; keep every commit", "Go back to squashing"], ["flipping"]),
        (["Ask before running migrations", "Run migrations without asking", "Check with me first"], ["flipping"]),
        (["Target Python 3.11", "Target Python 3.12", "Target Python 3.13", "Target Python 3.14"], []),
        (["Use uv", "Use uv, not pip", "Use uv for all installs, not pip"], []),
    ],
)
def test_a_flip_may_be_reworded_and_moving_on_is_none(memory, texts, topics):
    for text in texts:
        rule(memory, text, key="one")
    assert [each.topic for each in memory.review()] == topics


@pytest.mark.one_database
def test_a_rule_repeated_with_an_exception_is_its_next_wording(memory):
    first, other = "Code comments should explain why, not what", "Public functions need a comment on what they do"
    amended = f"{first}, except on public functions, where they say what is returned"
    done = [memory.remember(text, kind="feedback") for text in (first, other, amended)][-1]
    assert [each.text for each in done.replaced] == [first]
    assert {each.text for each in memory.list()} == {other, amended}


def test_a_clash_within_a_growing_rule_waits_behind_it(memory):
    texts = [
        f"Commit subjects must be at most 50 characters{each.removeprefix(SHORT)}" for each in (SHORT, LONGER, LONGEST)
    ]
    for text in texts:
        memory.remember(text, kind="feedback")
    assert memory.remember(texts[-1].replace("50", "72"), kind="feedback", layer="invariant").conflicts
    (item,) = noticed(memory)
    assert item.topic == "growing" and any("disagree" in line for line in item.evidence)
    memory.settle(item, "dismiss")
    assert [each.topic for each in noticed(memory)] == ["conflict"]


def test_the_rules_of_one_imported_file_do_not_overlap(memory):
    for line, text in enumerate(OVERLAPPING):
        rule(memory, text, origin="import", source=f"AGENTS.md:{line}")
    assert memory.review(held=True) == []


def test_two_rules_that_clash_may_give_way_to_a_principle_but_two_facts_not(memory):
    clash(memory)
    for text in ("Use npm for the scripts.", "Use pnpm for the scripts."):
        memory.remember(text, kind="feedback")
    (item,) = (each for each in memory.review() if "consolidate" in [answer.value for answer in each.answers])
    settled = memory.settle(item, "consolidate", principle="Use what the lock file is for")
    assert (memory.list(kind="feedback"), len(memory.review())) == ([settled.memory], 1)


def test_forgetting_a_wording_takes_it_out_of_the_inbox(memory):
    grown = grow(memory)
    assert SHORT in memory.review()[0].evidence[1]
    memory.forget(grown.id)
    assert (memory.review(held=True), memory.activity()) == ([], [])


def test_overlapping_rules_make_one_item_that_later_ones_join(memory):
    rule(memory, "Never force-push to the main branch")
    rules = [rule(memory, text) for text in OVERLAPPING[:2]]
    assert noticed(memory) == []
    rules.append(rule(memory, OVERLAPPING[2]))
    (item,) = noticed(memory)
    rules.append(rule(memory, "Pull request descriptions should mention any migration"))
    (joined,) = noticed(memory)
    assert (joined.id, joined.topic, set(joined.memories)) == (item.id, "overlap", set(rules))

    settled = memory.settle(item, "consolidate", principle="Write for the reviewer")
    assert (len(settled.consolidated.replaced), noticed(memory)) == (4, [])
    memory.undo(settled.entry)
    assert [each.id for each in noticed(memory)] == [item.id]


def test_a_rule_given_in_two_projects_is_offered_for_all(open_memory):
    kiln, loom, elsewhere = (open_memory(project=name) for name in ("kiln", "loom", "forge"))
    for memory in (kiln, loom):
        rule(memory, "Never edit generated files by hand")
    (item,) = noticed(kiln)
    assert item.topic == "promotion" and "kiln" in item.evidence[0] and "loom" in item.evidence[0]
    settled = kiln.settle(item, "accept")
    assert kiln.list(kind="feedback") == elsewhere.list(kind="feedback") == [settled.memory]
    kiln.undo()
    assert [[each.project for each in it.list(kind="feedback")] for it in (kiln, elsewhere)] == [["kiln"], []]


@pytest.mark.parametrize(
    ("answer", "status", "again"), [("keep", "open", 1), ("archive", "archived", 0), ("dismiss", "open", 0)]
)
def test_an_old_unused_memory_is_asked_about(memory, clock, answer, status, again):
    def asked_after(days):
        clock.advance(days=days)
        memory.curate(only="unused")
        return memory.review()

    memory.remember("The office printer is on the second floor", kind="fact")
    assert asked_after(100) == []
    (item,) = asked_after(100)
    assert (item.topic, memory.settle(item, answer).memory.status) == ("unused", status)
    assert (len(asked_after(100)), len(asked_after(100))) == (0, again)


def test_five_are_brought_up_a_week_and_the_most_pressing_first(memory, clock):
    for service in SERVICES:
        new = rule(memory, f"The {service} service is deployed on Mondays", key=service)
        for way in ("Fridays", "Mondays"):
            memory.update(new.key, text=f"The {service} service is deployed on {way}", kind="decision")
    first = noticed(memory)
    assert (len(first), len(memory.review(held=True))) == (5, 7)
    assert [line for line in memory.boot().text.splitlines() if "inbox" in line] == [
        "Review inbox: 5 questions wait for the user; at a pause, offer to go through it with `review`."
    ]
    assert "inbox" not in memory.boot(audience="group").text
    for item in first:
        memory.settle(item, "dismiss")
    grow(memory)
    assert noticed(memory) == []
    clock.advance(days=7)
    assert [each.topic for each in noticed(memory)] == ["growing", "flipping", "flipping"]


def test_a_conflict_beyond_the_limit_is_held_and_can_be_dismissed(write_settings, open_memory):
    write_settings("[review]\nper_week = 0")
    memory = open_memory()
    assert clash(memory).conflicts
    (item,) = memory.review(held=True)
    assert (memory.review(), item.is_held, item.suggested) == ([], True, "new")
    memory.settle(item, "dismiss")
    assert (memory.review(held=True), len(memory.list(kind="fact"))) == ([], 2)


def test_an_accepted_capture_is_reconciled(memory, clock):
    said = "Changed the staging database to listen on port 6543 instead of 5432."
    old = memory.remember("The staging database listens on port 5432", kind="fact", key="port").memory
    for day in range(3):
        clock.advance(days=1)
        memory.log("The staging database refuses connections", session=f"s{day}")
        memory.log(said, session=f"s{day}", role="assistant")
        memory.mark_session(f"s{day}", "ended")
        memory.curate(only=["summaries", "recurring"])
    (item,) = (each for each in memory.review() if each.topic == "capture")
    assert said in item.memories[0].text
    settled = memory.settle(item, "accept")
    assert (memory.get("port"), memory.get(old.id).status) == (settled.memory, "superseded")
    memory.undo(settled.entry)
    assert memory.get("port").id == old.id


@pytest.mark.one_database
def test_the_command_goes_through_the_inbox(engram, open_memory):
    memory = open_memory(clock=None)
    grow(memory)
    clash(memory)
    noticed(memory)
    assert "consolidate (suggested), dismiss" in engram("review").stdout
    done = engram("review", "--interactive", input="x\nc\nSay what changed\ny\nn\n")
    assert "Type one of" in done.stderr and "saved" in done.stdout and "Kept the new one" in done.stdout
    assert (memory.review(), [each.text for each in memory.list(kind="feedback")]) == ([], ["Say what changed"])


@pytest.mark.one_database
def test_the_command_shows_all_that_an_erasure_takes_and_asks_again(engram, open_memory):
    memory = open_memory(clock=None)
    memory.log(f"Good morning. {OVERLAPPING[0]}.", session="s")
    principle = memory.consolidate([rule(memory, text) for text in OVERLAPPING], "Write for the reviewer").memory
    with pytest.raises(NotAllowed):
        memory.acting_as(replace(memory.caller, trust=Origin.AGENT)).forget(principle.id)
    shown = engram("review", "--interactive", input="y\n\nq\n").stderr
    assert [shown.count(text) for text in (*OVERLAPPING, "Good morning")] == [2, 1, 1, 0]
    assert len(memory.history(principle.id)) == 4
    assert "Erased" in engram("review", "--interactive", input="y\ny\n").stdout
    assert memory.list(status="superseded") == memory.list() == []


def test_a_request_to_erase_waits_in_the_memorys_own_project(open_memory):
    shop, blog = open_memory(project="shop"), open_memory(project="blog")
    stored = shop.remember("Stripe amounts are in cents", scope="project").memory
    with pytest.raises(NotAllowed, match="inbox of shop"):
        blog.acting_as(replace(blog.caller, trust=Origin.AGENT)).forget(stored.id)
    assert ([each.memories for each in shop.review()], blog.review()) == ([[stored]], [])


@pytest.mark.one_database
def test_the_command_can_leave_a_rule_out_of_a_principle(engram, open_memory):
    memory = open_memory(clock=None)
    for text in OVERLAPPING:
        rule(memory, text)
    spared = memory.review()[0].memories[1]
    done = engram("review", "--interactive", input="c\nWrite for the reviewer\n7\nc\nWrite for the reviewer\n2\ny\n")
    assert "from 1 to 3" in done.stderr and "Replaced 2 memories" in done.stdout
    assert {each.text for each in memory.list(kind="feedback")} == {spared.text, "Write for the reviewer"}
    assert memory.review() == []
