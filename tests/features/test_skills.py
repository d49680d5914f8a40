"""Skills: their parts, their triggers, those that are proposed and those that ship."""

import json
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

import engram as package
from engram import Origin
from engram.cli.app import app
from tests.support.checks import refused

SHIPPED = ["consolidating", "what-to-remember", "handing-off", "first-conversation"]
RELEASE = "Run `make test`, then `git commit -am TEXT`, then `git tag vVERSION`, then `make dist`."


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_a_matching_prompt_brings_up_the_whole_body_and_counts_as_use(memory, clock):
    steps = [f"Check the shelf numbered {number} for cracks and for glaze that has run" for number in range(12)]
    memory.save_skill(
        "unload", "Unload the kiln", trigger="unload kiln", steps=steps, tools=["tongs"], script="echo x", source="Wiki"
    )
    briefing = memory.boot()
    assert "when: unload kiln" in briefing.text and steps[0] not in briefing.text
    assert memory.skill("unload").used_at is None
    body = memory.remind("please unload the kiln", without=briefing.shown).text
    assert f"12. {steps[-1]}" in body and "Tools: tongs" in body
    assert "--script" in body and "echo x" not in body
    assert memory.skill("unload").used_at == clock.now

    memory.save_skill("unload", "Empty the kiln", tools=[])
    (skill,) = memory.skills()
    assert (skill.behaviour, skill.steps, skill.tools, skill.learned) == ("Empty the kiln", steps, [], "Wiki")


def test_bad_skills_are_refused(memory):
    memory.remember("The port is 5433", key="port", kind="fact")
    for cause, name, parts in [
        ("trigger", "new", {}),
        ("another name", "port", {"trigger": "x"}),
        ("list of strings", "new", {"trigger": "x", "steps": "one"}),
        ("no 'colour'", "new", {"trigger": "x", "colour": "red"}),
    ]:
        with refused(cause):
            memory.save_skill(name, "Do it", **parts)
    assert memory.skills() == []


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("trigger", "inside", "outside"),
    [
        ("on Fridays after 3pm", "03-20T15:00", "03-20T14:59"),
        ("every Monday morning", "03-16T08:00", "03-16T13:00"),
        ("Mon-Thu, 9-5pm", "03-19T16:59", "03-20T10:00"),
        ("on Tuesdays and Thursdays", "03-19T10:00", "03-18T10:00"),
        ("on weekdays except Mondays and Fridays", "03-17T10:00", "03-20T10:00"),
        ("at the weekend", "03-22T10:00", "03-23T00:00"),
        ("22:00-06:00", "03-18T05:59", "03-18T06:00"),
        ("every day at 9am", "03-18T09:30", "03-18T10:00"),
        ("outside 9am-5pm", "03-18T18:00", "03-18T12:00"),
        ("2026-03-18 to 2026-03-20", "03-20T23:00", "03-21T00:00"),
        ("from Dec 20 to Jan 2", "01-02T12:00", "01-03T12:00"),
        ("on the 1st of each month", "04-01T12:00", "04-02T12:00"),
        ("on the last day of the month", "02-28T12:00", "03-30T12:00"),
        ("in May", "05-31T12:00", "06-01T12:00"),
    ],
)
def test_a_trigger_names_times_in_the_users_zone(open_memory, write_settings, clock, trigger, inside, outside):
    write_settings("[user]\ntimezone = 'Asia/Tokyo'")
    memory = open_memory()
    skill = memory.save_skill("timesheet", "Offer to draft the timesheet", trigger=trigger).memory
    for moment, expected in ((inside, (skill.id,)), (outside, ())):
        clock.now = datetime.fromisoformat(f"2026-{moment}+09:00")
        assert memory.remind("hello", without=memory.boot().shown).shown == expected


@pytest.mark.one_database
@pytest.mark.parametrize(
    "trigger", ["it may rain", "the sun sat low", "editing logs/2026-03-01.md", "ports 80-90", "on FR\u0130DAY"]
)
def test_other_words_are_no_schedule(memory, trigger):
    memory.save_skill("one", "Do it", trigger=trigger)
    assert memory.skill("one").schedule is None


def test_a_schedule_narrows_its_own_occasion(memory, clock):
    memory.save_skill("deploy", "Deploy to staging only", trigger="deploying, on Fridays; or when asked for a dry run")
    assert not memory.remind("deploy to staging").shown
    assert memory.remind("we deploy on Friday").shown and memory.remind("I am asking for a dry run").shown
    clock.advance(days=2)
    assert memory.remind("deploy it now").shown and not memory.remind("rename the module").shown


def test_skills_that_are_due_take_turns(memory):
    for name in ("sweep", "water", "bill"):
        memory.save_skill(name, f"Offer to {name}", trigger="on Wednesdays")
    first = memory.remind("hello").shown
    assert (len(first), len(memory.remind("hello", without=first).shown)) == (2, 1)


def release(memory, number, between="git status"):
    session = f"s{number}"
    memory.log(["Ship the release", "Time for a release", "New release please"][number % 3], session=session)
    calls = ["make tset\nFailed: no rule", "make test 2>&1 | tail -5", f'git commit -am "Fix {number}"', between]
    for call in [*calls, f"git tag v1.{number}.0 && make dist"]:
        memory.log(f"Bash: {call}", session=session, role="tool")


def proposals(memory):
    assert not memory.curate(only=["skills"]).failed
    return [item for item in memory.review() if item.topic == "skill"]


def test_recurring_commands_are_proposed_and_untrusted_until_accepted(open_memory):
    memory = open_memory(project="kiln")
    release(memory, 0), release(memory, 1)
    assert not proposals(memory)
    release(memory, 2)
    (item,) = proposals(memory)
    assert (item.memories[0].text, item.memories[0].origin) == (RELEASE, "untrusted")
    assert "make dist" not in memory.boot().text + memory.remind("do a release").text
    with refused("only the user"):
        memory.acting_as(replace(memory.caller, trust=Origin.AGENT)).settle(item, "accept")
    memory.settle(item, "accept")
    (skill,) = memory.skills()
    assert (skill.trigger, skill.tools, skill.learned) == ("release", ["make", "git"], "sessions s0, s1, s2")
    assert RELEASE in memory.remind("do a release").text
    assert not proposals(memory)


@pytest.mark.parametrize("way", ["decline", "forget"])
def test_a_refused_sequence_is_not_proposed_again(memory, way):
    for number in range(3):
        release(memory, number)
    (item,) = proposals(memory)
    memory.settle(item, "decline") if way == "decline" else memory.forget(item.memories[0].id)
    for number in range(3, 6):
        release(memory, number)
    assert not proposals(memory)


@pytest.mark.one_database
def test_no_sequence_runs_through_a_risky_command(memory):
    for number in range(3):
        release(memory, number, between="sudo make install")
    assert not proposals(memory)


def test_shipped_skills_are_installed_on_request_and_respect_the_user(memory):
    assert memory.list() == [] and "first conversation" not in memory.boot().text
    assert memory.install_skills() == dict.fromkeys(SHIPPED, "installed")
    memory.save_skill("handing-off", steps=["Write it on the whiteboard"])
    memory.forget("consolidating")
    memory.archive("what-to-remember")
    assert list(memory.install_skills().values()) == ["removed", "removed", "edited", "current"]
    assert memory.skill("handing-off").steps == ["Write it on the whiteboard"]
    memory.install_skills(restore=SHIPPED)
    assert set(memory.install_skills().values()) == {"current"}
    with refused("ships no skill"):
        memory.install_skills(restore=["juggling"])


@pytest.mark.one_database
def test_an_upgrade_changes_only_what_is_unedited(memory, python, tmp_path):
    memory.install_skills()
    memory.save_skill("handing-off", "Mine")
    memory.forget("consolidating")
    newer = shutil.copytree(Path(package.__file__).parent, tmp_path / "engram") / "features/skills/shipped_skills.toml"
    newer.write_text(newer.read_text("utf-8").replace('behaviour = "', 'behaviour = "Newer. '), "utf-8")
    done = python("-m", "engram", "skill", "install", "--json", cwd=tmp_path)
    assert list(json.loads(done.stdout).values()) == ["removed", "upgraded", "edited", "upgraded"]
    assert sorted(each.behaviour[:5] for each in memory.skills()) == ["Mine", "Newer", "Newer"]


def test_the_first_conversation_comes_when_asked_for_and_not_before(memory):
    memory.install_skills()
    briefing = memory.boot()
    assert "conversation" not in briefing.text
    assert "canary" in memory.remind("let's have our first conversation", without=briefing.shown).text
    assert not memory.remind("why does this session leak memory when the user logs in?").shown


@pytest.mark.one_database
def test_the_commands(memory, tmp_path):
    run("setup", "claude", "--dry-run")
    assert "No skills yet" in run("skill")
    assert "Installed skills" in run("setup", "claude")
    assert [each.name for each in memory.skills()] == SHIPPED
    (script := tmp_path / "fire.sh").write_text(f"if true; then\n  touch {tmp_path}/ran\nfi\n")
    assert "Friday, 15:00 to 24:00" in run("skill", "save", "fire", "Fire", "--trigger", "Fri after 3pm")
    run("skill", "save", "fire", "--script", script)
    assert run("skill", "show", "fire", "--script") == script.read_text()
    assert "no script" in run("skill", "show", "handing-off", "--script", code=1)
    assert not (tmp_path / "ran").exists()
