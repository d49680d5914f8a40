import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engram.core.kinds import Kind
from engram.memories.classifier import WEIGHTS_FILE, classify
from scripts import train_classifier


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("You are Thistle, an assistant for a veterinary practice.", Kind.IDENTITY),
        ("Never run migrations against production without asking.", Kind.FEEDBACK),
        ("You can commit without asking", Kind.FEEDBACK),
        ("It's fine to skip the changelog for typos", Kind.FEEDBACK),
        ("You can find the logs in /var/log/app", Kind.REFERENCE),
        ("To renew the token, open the console, click Rotate, then restart the worker.", Kind.SKILL),
        ("Ludmila is our staff engineer and leads the storage team.", Kind.PERSON),
        ("Anouk prefers reminders in her calendar, not in chat", Kind.PREFERENCE),
        ("The thumbnail service listens on port 7040.", Kind.FACT),
        ("The escalation policy is on the wiki at https://wiki.example.com/escalation", Kind.REFERENCE),
        ("We chose NATS over RabbitMQ because it is easier to run.", Kind.DECISION),
        ("Shipped the invoice redesign last Tuesday.", Kind.EVENT),
        ("We can't release until the vendor fixes their sandbox.", Kind.BLOCKER),
        ("Need to send the signed lease to the agency by Friday.", Kind.TASK),
        ("Handoff: the parser is done, the exporter is next.", Kind.HANDOFF),
        ("## Session handoff\nThe parser is done.", Kind.HANDOFF),
    ],
)
def test_plain_statements_get_their_kind(text, kind):
    assert classify(text) is kind


@pytest.mark.parametrize(
    "text",
    [
        "Handoff between cell towers takes 50 ms.",
        "The task runner has eight threads.",
        "Test output is written as XML.",
    ],
)
def test_a_cue_word_used_as_a_noun_is_no_evidence(text):
    assert classify(text) is Kind.FACT


@pytest.mark.parametrize("text", ["", " \n", "???", "42", "数据库在东京", "\x00\ud800", "a-" * 500_000], ids=range(7))
def test_text_without_evidence_is_a_fact(text):
    assert classify(text) is Kind.FACT


@pytest.mark.parametrize(
    "text", ["- Don't edit the lockfile", "**Don’t** edit the lockfile", "DON'T EDIT THE LOCKFILE"]
)
def test_markup_and_typography_do_not_hide_a_rule(text):
    assert classify(text) is Kind.FEEDBACK


@pytest.mark.parametrize(
    "text",
    [
        "Target: `make docs`; Purpose: Renders the manual",
        "**Router (`net/router.py`)**: The agent that owns all open sockets",
        "Helpers like `slugify` return ASCII only.",
    ],
)
def test_technical_text_is_not_taken_to_be_about_someone(text):
    assert classify(text) not in (Kind.IDENTITY, Kind.PERSON, Kind.PREFERENCE)


def test_a_plain_preference_about_code_is_still_one():
    assert classify("Oskar prefers `uv` to `pip` for his scripts.") is Kind.PREFERENCE


def test_a_long_note_is_judged_by_its_opening():
    details = "Never skip the review. Ana prefers email. Blocked until Friday. " * 50
    assert classify(f"We decided to keep the monolith because the team is small. {details}") is Kind.DECISION


@given(st.text())
def test_leading_space_never_changes_the_kind(text):
    assert classify(f"\n  {text}") is classify(text)


@pytest.mark.long
def test_the_shipped_weights_are_what_training_gives():
    trained = train_classifier.train(train_classifier.read_examples())
    rows = [line.split("\t") for line in WEIGHTS_FILE.read_text(encoding="utf-8").splitlines()[1:]]
    assert [name for name, *_ in rows] == list(trained)
    for name, *row in rows:
        assert [int(weight) for weight in row] == pytest.approx(trained[name], abs=1)


def test_the_type_is_right_on_held_out_text(shared_dir):
    lines = (shared_dir / "data/labelled/kinds.jsonl").read_text(encoding="utf-8").splitlines()
    items = [json.loads(line) for line in lines]
    right = sum(classify(item["text"]).type is Kind(item["kind"]).type for item in items)
    assert right / len(items) >= 0.85
