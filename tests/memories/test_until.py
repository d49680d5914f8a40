"""Short-term memory that retires itself. The clock starts on Wednesday 2026-03-18."""

from datetime import date

import pytest

FREEZE = "Deploys are frozen for the audit"


def is_served(memory):
    places = {
        bool(memory.recall("are deploys frozen")),
        FREEZE in map(str, memory.list()),
        FREEZE in memory.boot().text,
    }
    assert len(places) == 1
    return places.pop()


@pytest.mark.one_database
def test_how_wordings_are_understood(memory):
    other = memory.remember("Finish the audit", key="audit", kind="task").memory.id
    wordings = {
        "2026-03-20": ["2026-03-20", date(2026, 3, 20), "Friday", "until March 20th", "in two days", "20 Mar 2026"],
        "2026-03-25": ["in seven days"],
        "2026-03-31": ["the end of the month"],
        "2027-01-05": ["Jan 5"],
        "branch fix/login is merged": ["merged:fix/login", "when `fix/login` lands", "we merge fix/login into main"],
        "file docs/plan.md exists": ["exists:docs/plan.md", "the file docs/plan.md is created"],
        "file old.py is gone": ["old.py is deleted"],
        f"memory {other} is resolved": ["audit is done", f"resolved:{other}"],
    }
    free = ["the PR is merged", "a workaround exists", "Friday's release ships", "/etc/x.conf exists", "$(touch x)"]
    wordings |= {text: [text] for text in [*free, "QA is done", "2026-02-30"]}
    for number, (stored, given) in enumerate((form, each) for form in wordings for each in wordings[form]):
        saved = memory.remember(f"Note {number}", key=f"n{number}", until=given).memory
        assert (saved.until, saved.layer) == (stored, "short")
        assert ("nothing that Engram can check" in saved.notes[-1]) == (
            not stored.startswith(("2026-03", "2027", "mem"))
        )


def test_a_date_takes_effect_with_no_job(memory, clock):
    saved = memory.remember(FREEZE, until="Friday", trigger="deploying the service").memory
    assert saved.notes == ("Retires at the end of Friday 2026-03-20",)
    clock.advance(days=2)
    assert is_served(memory)
    clock.advance(days=1)
    for _ in ("before verify", "after it"):
        assert not is_served(memory)
        assert not memory.remind("deploying the service now").text
        assert (memory.get(saved.id).status, memory.list(status="open")) == ("resolved", [])
        assert [each.id for each in memory.recall("deploys frozen", status="resolved")] == [saved.id]
        assert [each.id for each in memory.list(as_of="2026-03-19")] == [saved.id]
        memory.verify()


@pytest.mark.parametrize("is_swept", [False, True])
def test_reopening_or_a_later_date_brings_it_back(memory, clock, is_swept):
    memory.remember(FREEZE, key="freeze", until="in 2 hours")
    for bring_back in (lambda: memory.update("freeze", until="tomorrow"), lambda: memory.reopen("freeze")):
        clock.advance(days=3)
        if is_swept:
            memory.verify()
        assert not is_served(memory)
        bring_back()
        assert is_served(memory)


def test_a_date_that_has_passed_draws_a_warning(memory):
    result = memory.remember(FREEZE, until="2026-01-01")
    assert (result.memory.status, "has come already" in result.warnings[0]) == ("resolved", True)


def test_another_memorys_resolution_through_its_versions_and_a_chain(memory):
    memory.remember("Collect the receipts", key="receipts", kind="task")
    memory.remember("Ana cannot sign", key="signing", kind="blocker", until="receipts is resolved")
    memory.remember(FREEZE, until="signing is resolved")
    memory.update("receipts", text="Collect all of the receipts")
    assert is_served(memory)
    memory.resolve("receipts")
    assert not is_served(memory)


def test_free_text_is_left_to_the_agent(memory):
    saved = memory.remember(FREEZE, until="the auditors leave").memory
    assert all(part in memory.boot().text for part in ("until the auditors leave", "to status resolved"))
    memory.resolve(saved.id)
    assert not is_served(memory)


@pytest.mark.one_database
@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash", "rebased"])
def test_a_merged_branch(open_memory, make_repo, git, how, is_deleted):
    repo = make_repo()
    memory = open_memory(folder=repo)

    def add(name):
        (repo / name).write_text(name)
        git(repo, "add", ".")
        git(repo, "commit", "--message", name)

    memory.remember(FREEZE, until="audit is merged")
    git(repo, "switch", "--create", "audit")
    assert memory.verify().changed == []
    add("one")
    add("two")
    git(repo, "switch", "main")
    if how != "--ff-only":
        add("other")
    assert memory.verify().changed == []
    git(repo, *(("cherry-pick", "main..audit") if how == "rebased" else ("merge", "--no-edit", how, "audit")))
    if how == "--squash":
        git(repo, "commit", "--message", "All of it")
    if is_deleted:
        git(repo, "branch", "-D", "audit")
    assert [each.status for each in memory.verify().changed] == ["resolved"]


def test_files_and_an_abandoned_branch(open_memory, make_repo, git):
    repo = make_repo(files={"shim.py": "pass"})
    memory = open_memory(folder=repo)
    for number, until in enumerate(("plan.md exists", "shim.py is gone", "typo.py is gone", "spike is merged")):
        memory.remember(f"Note {number}", key=f"n{number}", until=until)
    git(repo, "switch", "--create", "spike")
    git(repo, "rm", "shim.py")
    git(repo, "commit", "--message", "Try")
    assert memory.verify().changed == []
    git(repo, "switch", "main")
    git(repo, "branch", "-D", "spike")
    (repo / "plan.md").write_text("A plan")
    assert [each.key for each in memory.verify().changed] == ["n0"]
    git(repo, "mv", "shim.py", "real.py")
    git(repo, "commit", "--message", "Rename")
    assert [each.key for each in memory.verify().changed] == ["n1"]


def test_undoing_a_retirement_keeps_the_memory(memory, clock):
    memory.remember(FREEZE, until="tomorrow")
    clock.advance(days=3)
    memory.verify()
    (entry,) = [each for each in memory.activity() if each.action == "retired"]
    memory.undo(entry.id)
    assert (memory.verify().changed, is_served(memory)) == ([], True)
