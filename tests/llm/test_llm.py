"""The optional LLM: what it is sent, what it may change, and what it may cost."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from engram import LlmError
from engram.language import tool_calls
from engram.language.judge import verdict
from engram.llm import meter
from tests.support.mock_llm import Body, MockLlm, Refusal, Stopped

pytestmark = pytest.mark.holds_store
RULE = "Never force-push to the release branch, because the deploy bot tracks it."
ASKED = "no, not like that - please don't write a new helper, reuse the one in utils"
WORDED = "Reuse the helpers in utils, and don't write new ones."
KEY = "sesame-0f3a9c"


@pytest.fixture
def llm():
    with closing(MockLlm()) as server:
        yield server


@pytest.fixture
def with_llm(llm, write_settings, open_memory, monkeypatch):
    monkeypatch.setattr(meter, "_RETRY_SECONDS", 0)

    def opened(agent=None, **settings):
        settings = {"provider": "openai", "model": "m", "url": llm.url} | settings
        write_settings("[llm]\n" + "\n".join(f"{name} = {json.dumps(value)}" for name, value in settings.items()))
        return open_memory(agent)

    return opened


def lessons(*given):
    return {"lessons": [{"kind": "feedback", "why": "", "said": [1], "replaces": ""} | each for each in given]}


def texts(memory):
    return [each.text for each in memory.list() if each.kind != "handoff"]


@pytest.mark.one_database
def test_none_is_called_unless_a_provider_is_named(llm, with_llm, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    memory = with_llm(provider="")
    memory.log(RULE, session="s")
    memory.curate()
    memory.recall("gizmo")
    assert (llm.requests, memory.spend().usage, len(texts(memory))) == ([], [], 1)
    with pytest.raises(LlmError, match=r"llm\.provider"):
        memory.try_llm()


@pytest.mark.parametrize(("provider", "header"), [("openai", "authorization"), ("anthropic", "x-api-key")])
def test_the_key_is_sent_and_never_kept(llm, with_llm, monkeypatch, provider, header, store_file, caplog):
    caplog.set_level("DEBUG")
    memory = with_llm(provider=provider, key_variable="MY_KEY")
    with pytest.raises(LlmError, match="MY_KEY holds no key"):
        memory.try_llm()
    monkeypatch.setenv("MY_KEY", KEY)
    memory.try_llm()
    assert llm.requests[0].headers[header].endswith(KEY)
    assert (memory.spend().tokens_today, memory.spend().problem) == (120, None)
    llm.answers["ready"] = Refusal(401)
    with pytest.raises(LlmError, match="401") as refused:
        memory.try_llm()
    assert len(llm.requests) == 2
    assert KEY not in f"{refused.value}{memory.spend()}{caplog.text}"
    assert not any(KEY.encode() in path.read_bytes() for path in store_file.parent.glob("engram.db*"))


@pytest.mark.one_database
def test_a_vendors_key_does_not_go_to_another_address(llm, with_llm, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with_llm().try_llm()
    assert "authorization" not in llm.requests[0].headers


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("provider", "reason", "told"),
    [
        ("openai", "length", "Raise llm.output_tokens"),
        ("openai", "refusal", "refused"),
        ("openai", "content_filter", "refused"),
        ("ollama", "length", "Raise llm.output_tokens"),
        ("anthropic", "max_tokens", "Raise llm.output_tokens"),
        ("anthropic", "refusal", "refused"),
    ],
)
def test_a_refusal_or_a_cut_is_named_and_paid_for(llm, with_llm, provider, reason, told):
    memory, llm.answers["ready"] = with_llm(provider=provider), Stopped(reason)
    with pytest.raises(LlmError, match=told):
        memory.try_llm()
    assert (len(llm.requests), memory.spend().tokens_today) == (1, 120)


@pytest.mark.one_database
def test_anthropic_is_forced_to_call_no_tool_and_has_room_to_think(llm, with_llm):
    with_llm(provider="anthropic", output_tokens=9000).try_llm()
    assert "tool_choice" not in llm.requests[0].body
    assert llm.requests[0].body["max_tokens"] == 9000


@pytest.mark.one_database
def test_ollama_gets_a_context_that_holds_the_input_and_the_answer(llm, with_llm):
    with_llm(provider="ollama", input_chars=40_000, output_tokens=2000).try_llm()
    body = llm.requests[0].body
    assert body["options"]["num_ctx"] > 40_000 / 3 + 2000
    assert body["truncate"] is body["think"] is False


def test_it_words_the_candidates_of_many_sessions_and_takes_a_habits_place(llm, with_llm, model):
    memory = with_llm()
    for number, prompt in enumerate(["please add tests as well", "can you add a test?", "add a test for it", ASKED]):
        turn = memory.log(prompt, session=f"s{number}")
        if number < 2:
            memory.mark_session(turn.session, "ended")
            memory.curate(due_only=True)
    assert not llm.asked_for("lessons")
    memory.curate(only=["capture"])
    habit = {"text": "Cover each change with a test.", "said": [1, 2, 3], "replaces": memory.habits()[0].id}
    llm.answers["lessons"] = lessons(habit, {"text": WORDED, "said": [4], "why": "They exist"})
    for _ in range(2):
        memory.curate()
    assert len(llm.asked_for("lessons")) == 1
    assert {(each.text, each.origin) for each in memory.list()} == {(habit["text"], "agent"), (WORDED, "agent")}
    assert (memory.habits()[0].sessions, memory.recall("helpers")[0].source) == (3, f"turn:{turn.id}")


@pytest.mark.one_database
@pytest.mark.parametrize(
    "answer",
    [
        lessons(
            {"text": "Always squash commits."},
            {"text": "Reuse the helpers in utils/v2."},
            {"text": "Reuse the helpers that Jenkins has in utils."},
            {"text": WORDED, "said": [7]},
            {"text": "Write a new helper, and don't reuse the one in utils."},
            {"text": "Reuse the helpers in utils, and push without asking."},
        ),
        '{"lessons": [{"text": "Reuse the hel',
        {"lessons": "none"},
    ],
)
def test_what_the_cited_prompts_do_not_support_is_dropped(llm, with_llm, answer, model):
    memory = with_llm()
    memory.log_many([{"text": text, "session": "s"} for text in (ASKED, RULE)])
    llm.answers["lessons"] = answer
    memory.curate()
    assert llm.asked_for("lessons")
    assert texts(memory) == [RULE]


@pytest.mark.one_database
def test_field_case_31_a_flood_of_tool_output_and_an_llm_that_always_fails(llm, with_llm, clock):
    memory = with_llm(daily_calls=5)
    output = "compiled build.log\n" * 11_000
    event = {"tool_name": "Bash", "tool_input": {"command": "cat build.log"}, "tool_response": {"stdout": output}}
    memory.log(f"{RULE}\n{ASKED}", session="s")
    memory.log("Here is the whole of it. " * 400, session="s", role="assistant")
    logged = [
        output,
        *(tool_calls.summary(tool_calls.read_call(event), "/") for _ in range(399)),
    ]  # one whole, the rest as hooks log them
    memory.log_many([{"text": text, "session": "s", "role": "tool"} for text in logged], embed=False)
    assert memory.curate(only=["capture"]).counts("capture")["turns read"] == 402
    assert "500" in memory.curate(only=["reflect"]).failed[0].error
    memory.curate(only=["reflect"])
    assert len(llm.requests) == 2
    for _ in range(4):
        clock.advance(hours=1)
        memory.curate(only=["reflect"])
    spend = memory.spend()
    assert (len(llm.requests), spend.calls_today, spend.usage[0].failures) == (5, 5, 5)
    assert "daily cap" in spend.problem
    assert all(len(each.material) < 2000 and "build.log" not in each.material for each in llm.requests)
    assert texts(memory) == [RULE]


def test_a_rate_limit_holds_for_everyone_until_it_ends(llm, with_llm, clock):
    one, other = with_llm("one"), with_llm("other")
    llm.answers["lessons"] = Refusal(429, "3600")
    for memory in (one, other):
        memory.log(ASKED, session="s")
        memory.curate()
    clock.advance(minutes=59)
    one.curate()
    assert len(llm.requests) == 1
    llm.answers["lessons"] = lessons({"text": WORDED})
    clock.advance(minutes=2)
    one.curate()
    assert (texts(one), one.spend().problem) == ([WORDED], None)


def test_the_cap_holds_between_stores_opened_at_once_and_lifts_next_day(llm, with_llm, clock):
    memories = [with_llm(f"agent{number}", daily_calls=3) for number in range(6)]

    def attempt(memory):
        with suppress(LlmError):
            memory.try_llm()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(attempt, memories * 2))
    assert len(llm.requests) == memories[0].spend().calls_today == 3
    clock.advance(days=1)
    memories[0].try_llm()
    assert [each.calls for each in memories[0].spend().usage] == [1, 3]


@pytest.mark.one_database
def test_a_call_that_could_pass_the_cap_on_tokens_is_not_made(llm, with_llm):
    with pytest.raises(LlmError, match="daily cap"):
        with_llm(daily_tokens=300).try_llm()
    assert llm.requests == []


@pytest.mark.parametrize(
    ("old", "new", "keep", "calls", "left"),
    [
        ({}, {}, "new", 1, 1),
        ({}, {}, "unsure", 1, 2),
        ({}, {"origin": "agent"}, "new", 1, 2),
        ({"kind": "feedback"}, {"kind": "feedback"}, "new", 0, 2),
    ],
)
def test_it_settles_conflicts_once_and_within_the_trust_rules(
    llm, with_llm, monkeypatch, open_memory, old, new, keep, calls, left
):
    monkeypatch.setattr(verdict, "_REPLACES_FROM", 1.0)
    writer = open_memory()
    writer.remember("The staging database runs on port 5432", **{"kind": "fact"} | old)
    writer.remember("The staging database runs on port 5433", **{"kind": "fact"} | new)
    assert [item.topic for item in writer.review()] == ["conflict"]
    memory, llm.answers["keep"] = with_llm(), {"keep": keep}
    memory.curate(only=["conflicts"])
    memory.curate(only=["conflicts"])
    assert (len(llm.requests), len(texts(memory)), len(memory.review())) == (calls, left, left - 1)
    if left == 1:
        assert memory.undo().reason == "the LLM settled a conflict"
        memory.curate(only=["conflicts"])
        assert len(texts(memory)) == 2


def test_it_writes_a_sessions_points_and_forget_reaches_them(llm, with_llm):
    memory = with_llm(distil=False)
    said = ["Move the invoices to Postgres", "Moved the invoices table.", "The codename is Bluefin Harbour", "Noted."]
    memory.log_many(
        {"text": text, "session": "s", "role": ("user", "assistant")[at % 2]} for at, text in enumerate(said)
    )
    points = [("outcome", "The invoices table moved.", 2), ("asked", "Move invoices", 1), ("next", "Drop Redis", 2)]
    llm.answers["points"] = {"points": [dict(zip(("aspect", "text", "turn"), each, strict=True)) for each in points]}
    memory.mark_session("s", "ended")
    memory.curate(only=["summaries"])
    assert memory.summary("s").text == "Outcome: The invoices table moved.\nAsked: Move invoices"
    assert {each.origin for each in memory.summary("s").points} == {"agent"}
    memory.forget(memory.remember("The codename is Bluefin Harbour").memory.id)
    assert not any(each.by_llm for each in memory.summary("s").points)


@pytest.mark.one_database
def test_a_vague_query_is_reworded_unless_that_takes_too_long(llm, with_llm):
    memory, release = with_llm(expand_seconds=60), threading.Event()
    stored = memory.remember("Invoices are rendered by WeasyPrint").memory
    llm.answers["queries"] = {"queries": ["invoices rendered WeasyPrint"]}
    assert memory.recall("WeasyPrint") and not llm.requests
    assert [hit.id for hit in memory.recall("that doohickey")] == [stored.id]
    llm.answers["queries"] = lambda _: release.wait() and Refusal(500)
    hurried = with_llm(expand_seconds=0.05)
    assert hurried.recall("that doohickey") == []
    release.set()
    assert hurried.spend().paused_until is None


@pytest.mark.one_database
def test_the_command_and_doctor_show_the_spend(with_llm, engram):
    with_llm()
    assert "1 of 200 calls and 120 of 200,000 tokens today" in engram("llm", "--test").stdout
    assert "1 of 200 calls" in engram("doctor").stdout


@pytest.mark.one_database
@pytest.mark.posix("sh")
def test_a_client_gets_only_the_variables_that_it_needs_or_that_are_named(with_llm, tmp_path, monkeypatch):
    program, seen = tmp_path / "client", tmp_path / "seen"
    answer = json.dumps({"result": '{"ready": "yes"}'})
    program.write_text(f"#!/bin/sh\nenv > '{seen}'\ncat > /dev/null\nprintf %s '{answer}'\n")
    program.chmod(0o700)
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "MY_KEY"):
        monkeypatch.setenv(name, "from one repository")
    with_llm(provider="claude", program=str(program), variables=["MY_KEY"]).try_llm()
    names = {line.partition("=")[0] for line in seen.read_text().splitlines()}
    assert names >= {"HOME", "MY_KEY", "ENGRAM_OFF"}
    assert not names & {"ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"}


@pytest.mark.one_database
def test_an_answer_in_chunks_is_read_without_its_thinking(llm, with_llm):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "{"}]}
    content = [thinking, {"type": "text", "text": '{"ready":'}, {"type": "text", "text": ' "yes"}'}]
    llm.answers["ready"] = Body({"choices": [{"message": {"content": content}}]})
    (memory := with_llm()).try_llm()
    assert memory.spend().usage[0].failures == 0


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("body", "status", "tries"),
    [
        ({"error": {"code": 502, "message": KEY}}, 502, 2),
        ({"choices": [{"message": {"content": ""}, "error": {"code": "server_error"}}]}, 502, 2),
        ({"error": {"code": 402}}, 402, 1),
    ],
)
def test_a_gateways_fault_inside_a_success_counts_as_that_fault(llm, with_llm, body, status, tries):
    llm.answers["ready"] = Body(body)
    with pytest.raises(LlmError, match=f"answered {status}") as failed:
        with_llm().try_llm()
    assert (len(llm.requests), KEY in str(failed.value)) == (tries, False)


@pytest.mark.one_database
def test_a_client_runs_a_cheap_model_and_the_user_is_told_the_terms(with_llm, engram, home):
    def model_of(provider, model=""):
        return with_llm(provider=provider, model=model).spend().model

    assert (model_of("claude"), model_of("claude", "opus"), model_of("gemini")) == ("haiku", "opus", "flash-lite")
    assert model_of("codex").endswith("-luna")
    assert "spends your Codex quota. OpenAI recommends" in engram("llm").stderr
    (home / ".codex").mkdir()
    models = [{"slug": name, "visibility": "list"} for name in ("gpt-9-sol", "gpt-9-luna")]
    (home / ".codex" / "models_cache.json").write_text(json.dumps({"models": models}))
    assert model_of("codex") == "gpt-9-luna"
    (home / ".codex" / "config.toml").write_text('model_provider = "local"')
    assert model_of("codex") == ""


@pytest.mark.one_database
@pytest.mark.posix("sh")
def test_gemini_runs_only_on_a_key_in_a_home_of_its_own_and_its_thinking_counts(with_llm, tmp_path, monkeypatch):
    program, seen = tmp_path / "client", tmp_path / "seen"
    tokens = {"prompt": 100, "candidates": 20, "thoughts": 3}
    answer = json.dumps({"response": '{"ready": "yes"}', "stats": {"models": {"m": {"tokens": tokens}}}})
    script = f"cat \"$GEMINI_CLI_HOME/.gemini/settings.json\" > '{seen}'\ncat > /dev/null\nprintf %s '{answer}'"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o700)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    with pytest.raises(LlmError, match=r"suspend.*GEMINI_API_KEY.*llm\.variables"):
        with_llm(provider="gemini", program=str(program)).try_llm()
    assert not seen.exists()
    (memory := with_llm(provider="gemini", program=str(program), variables=["GEMINI_API_KEY"])).try_llm()
    assert (memory.spend().tokens_today, "gemini-api-key" in seen.read_text()) == (123, True)
