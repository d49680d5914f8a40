"""What must hold for each parser on any text, with samples to mutate. For test_fuzzing.py and scripts/fuzz.py."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from engram import InvalidInput
from engram.clients.common.jsonc import Dialect, Source
from engram.clients.common.textfile import Malformed
from engram.core.checks import storable
from engram.core.settings import HookSettings
from engram.features.importing.dates import read_date
from engram.features.importing.histories.log import History
from engram.features.importing.reader import read_file
from engram.features.importing.transcripts.reading import Transcript
from engram.features.learning.sentences import sentences_in
from engram.features.rules.check import read_work
from engram.features.sync.vault_notes import without_traces
from engram.features.verify.names import anchors_in
from engram.hooks import events
from engram.hooks.events import Sender
from engram.language import conditions, shape, triggers
from engram.language.entities import mentions
from engram.language.frontmatter import read_note
from engram.language.judge.verdict import Relation, Statement, judge
from engram.language.rules import shell
from engram.language.rules.concerns import Reach, concerns_of
from engram.language.rules.demands import demands_of
from engram.language.secrets import redact
from engram.language.triggers import schedule_of
from engram.memories.markdown import links_in
from engram.search.query import parse
from tests.support import history_files, transcript_files

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)
NOISE = "q7Zt4Lm9Xc2Vb8Nk5Rw3Hy6Jd1Fs0Pg4Ua7E"
TOKEN = "gh" + "p_" + NOISE
PROSE = [
    "We moved from npm to pnpm on 3 March 2026, because it's 2.5x faster. Mira Chen said so.",
    "Never run `git push --force` or `rm -rf build/` here; use `make ship` instead of deploy.sh.",
    "ok, remember that the staging port is 5433 (not 5432) and the limit is $1,200 or 10 GB.\n- next: fix it",
    "The timeout was 30s until last week; it is now two minutes, at 9:30 pm, in v1.2.3. 数据库在东京。",
    "# Done:\n<note>x</note>\n```\ncode\n```\nI fixed src/a_b.py and parseIt(). Still blocked on --dry-run?",
]
QUERIES = [
    "what since last friday",
    "29 feb",
    "late March 2024",
    "999 years ago",
    "in the winter",
    "a_b.C --x 2026-1-9",
]
MARKDOWN = [
    "# A\n\nNever:\n\n- use tabs\n- [ ] ship it\n\n**Why:** it broke\n\n1. a\n```sh\nls\n```\n2. b\n",
    '---\nname: a b\ndescription: "c\\u00e9"\ntype: user\ndate: 3 March 2026\nglobs: [a, {b: c}]\n---\nIt is.',
    "## Port\n\n| Name | Value |\n|---|---|\n| a | `1|2` |\n\n> a\nb\n\n<!-- a b -->\n<private></private>\nA\n=",
    "---\nname: a\nkey: b\nkind: fact\nmetadata:\n  type: &x !!str c\n  ? d\n  : |\n    e\n---\n- [a](note.md) @b.md",
    "## a\ntitle: b\nkey: c\ntrigger: on Fridays\npersonal: yes\n\n> d\n\n### e\nf\n",
]
ENTRIES = [
    '{"text": "a", "at": 1700000000, "importance": "0.5", "data": {"b": [1]}, "kind": "fact", "replaces": "c"}\n',
    '{"results": [\n{"memory": "a", "user_id": "b", "created_at": "2026-03-01T09:30Z"}\n]}',
    '[{"type": "entity", "name": "a", "entityType": "person", "observations": ["b", {"c": 1e9}]}]',
    '{"type": "relational", "person": "a", "preferences": ["b"], "history": "c"}\n{"type": "procedural", "task": "d"}',
    "[{'text': 'a\\n', 'timestamp': '20260301', 'personal': True}]",
]
SESSIONS = [
    "\n".join(map(json.dumps, session()))
    for session in (transcript_files.claude, transcript_files.codex, transcript_files.gemini)
]
_CALL = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": "/a", "tool_name": "Bash"}
PAYLOADS = [
    json.dumps(each)
    for each in (
        {"hook_event_name": "UserPromptSubmit", "transcript_path": "/a", "prompt": "a <hook_context>b</hook_context>"},
        {"hook_event_name": "Stop", "last_assistant_message": "a <engram-briefing>\nb", "turn_id": "1"},
        _CALL | {"tool_input": {"command": ["ls"], "path": "b"}, "tool_response": {"error": [{"message": "c"}]}},
        _CALL | {"tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a"}, "tool_response": "error"},
    )
]
TARGETS = {}


def target(*samples):
    def register(check):
        TARGETS[check.__name__] = check, samples
        return check

    return register


def written(name, text):
    """Below the working folder."""
    (path := Path(name).absolute()).parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode("utf-8", "surrogatepass"))
    return path


@target(
    f"password: 'x1!abcd' <private>a</private> my pin is 1234, API_TOKEN={NOISE} https://a:b@c/?key={NOISE}",
    f"Authorization: Bearer {NOISE}\ncurl -u a:b 4111 1111 1111 1111 {TOKEN} cookie: a={NOISE}; mysql -pa",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{NOISE}\n-----END RSA PRIVATE KEY----- 密码是 a1b2c3d4 --token {NOISE}",
)
def redaction(text):
    clean, labels = redact(text)
    assert redact(clean) == (clean, [])
    assert bool(labels) == (clean != text)
    half, planted = len(text) // 2, TOKEN.swapcase()[4:]
    for secret in (f"{TOKEN[:4]}{planted}", f"https://a:{planted}@example.org"):
        assert planted not in redact(f"{text[:half]} {secret} {text[half:]}")[0] or planted in text
    if "<" not in text:
        assert redact(text, keep_lines=True)[0].count("\n") == text.count("\n")


@target(*QUERIES, *PROSE)
def queries(text):
    query = parse(text, NOW.date())
    assert len({word.token.term for word in query.words}) == len(query.words)
    if query.period:
        assert 0 <= query.period.span[0] < query.period.span[1] <= len(query.text)
        assert query.dating


@target("2026-03-14T09:30+01:00", "[14 March 2026, 9:30 pm PST]", "03/04/2026", "2026年3月14日", "20260314 1e5 +99:99")
def dates(text):
    try:
        read = read_date(text)
    except InvalidInput as error:
        assert "Write it as in" in str(error)
    else:
        assert read_date(read) == read == datetime.fromisoformat(read).isoformat()


@target(
    "on weekdays after 5pm, when asked to deploy; except Fridays and Sat or when it fails",
    "between 2026-01-01 and 2026-02-30, 9-5pm, the 3rd of March to apr 4, first day of the month, at 24:00, mornings",
)
def schedules(text):
    schedule = schedule_of(text)
    assert len(schedule.rest) <= len(text)
    assert bool(str(schedule)) == bool(schedule.spans)
    assert all(schedule.holds(NOW + timedelta(hours=31 * step)) for step in range(5)) or schedule.spans
    prompt = triggers.Prompt("", NOW)
    assert not prompt.strength(text, 0.5)
    assert triggers.schedule_in_words(text) or not prompt.is_untimely_for(text)


@target(
    "until the branch a/b is merged", "file: ./a.py", "29 feb", "2026-03-14T09:30+01:00", "in 999 months", "x is done"
)
def until(text):
    condition = conditions.understand(text, NOW)
    if condition.awaits is not conditions.Awaits.JUDGEMENT:
        assert conditions.stored_condition(str(condition)) == condition
    if condition.awaits is conditions.Awaits.DATE:
        assert condition.ends_at(UTC).date() > date(999, 1, 1)


@target(
    "A=1 sudo -E sh -c 'git push -f' && cat <<-'E' | uv run a.exe \"b\\\"\" \\\n c\nrm x\n E\n# d",
    "diff --git a/a.sh b/a.sh\n--- a/a.sh\n+++ b/a.sh\n@@ -1,2 +1 @@\n-a\n+rm -rf `b/[c]*.py`\n",
    *PROSE,
)
def commands(text):
    assert all(shell.commands_in(text))
    work, concerns = read_work(text), concerns_of(text)
    assert all(demands_of(text).wanted)
    assert all(work.commands) and all(work.files)
    if any(not words[0].startswith("-") for words in concerns.commands):
        assert Reach(concerns.commands, ()).command_among(concerns)
    assert Reach(work.commands, work.files).file_among(concerns) in (None, *(f.replace("\\", "/") for f in work.files))


@target(*PROSE)
def statements(text):
    text = storable(text)
    for spans in (shape.sentences(text), shape.passages(text, 20)):
        assert "".join(text[start:end] for start, end in spans) == text
    assert all(each.text.strip() for each in sentences_in(text))
    assert all(each.name for each in (*anchors_in(text), *mentions(text, about_person=True)))
    if text.strip():
        assert len(shape.make_title(text)) <= 80
        assert judge(Statement(text), Statement(text), None).relation is Relation.SAME
        for other in (text[: len(text) // 2] + "a", PROSE[0]):
            assert judge(Statement(other), Statement(text), 0.9).reason
            assert judge(Statement(text), Statement(other), None).reason


def _is_read(name, text):
    with suppress(InvalidInput):
        reading = read_file(written(name, text))
        for claim in reading.claims + reading.turns:
            assert isinstance(claim.fields["text"], str)
            assert 1 <= claim.first_line <= claim.last_line <= text.count("\n") + text.count("\r") + 1
        assert all(each.message and each.line >= 1 for each in reading.problems + reading.warnings + reading.skipped)
        return reading
    return None


@target(*MARKDOWN)
def markdown(text):
    assert NOISE not in str(_is_read("notes/MEMORY.md", f"{text}\n\n{TOKEN}\n")) or NOISE in text


@target(*MARKDOWN)
def layers(text):
    if reading := _is_read(".memory/long.md", text):
        assert all(claim.fields["layer"] == "long" for claim in reading.claims)


@target(*ENTRIES)
def entries(text):
    if reading := _is_read("entries/facts.json", text):
        assert all(claim.fields["text"].strip() and isinstance(claim.context, str) for claim in reading.claims)


@target(
    '---\nid: a\ntitle: "b\\x41"\nwhy: |\n  c\nsteps:\n  - "d"\nrelates:\n  - "[[e/f.md|g]]"\n# h\nmine: [i]\n---\n\nj'
)
def vault_notes(text):
    assert without_traces(text, []) == text
    try:
        note = read_note(text, "note.md")
        assert note.body in text
        assert all(isinstance(note.text(name), str) for name in note.properties)
        assert all(name in text for _, name in links_in(note))
        assert isinstance(note.items("steps"), list)
    except InvalidInput as error:
        assert str(error).startswith("note.md:")


@target('{"a": [1, -2.5e3, "b\\u00e9", null, {}], "c": true}', "// a\n{b: 'c', /* d */ \"e\": [0x1, .5,],}")
def json_with_comments(text):
    """Each dialect reads what the one before it does, and reads it the same."""
    readings = []
    for dialect in Dialect:
        with suppress(Malformed):
            readings.append((dialect, json.dumps(Source(text, dialect).root())))
    assert [dialect for dialect, _ in readings] == list(Dialect)[len(Dialect) - len(readings) :]
    assert len({value for _, value in readings}) <= 1
    if len(readings) == len(Dialect):
        assert readings[0][1] == json.dumps(json.loads(text))


def _is_fit_to_log(text):
    return text.strip() and text == storable(text) and len(text) <= HookSettings().turn_chars + len(" … ")


@target(*SESSIONS, json.dumps(transcript_files.claude(), indent=1))
def transcripts(text):
    with suppress(InvalidInput):
        transcript = Transcript(written("session.jsonl", text), HookSettings(never_log=("private",)))
        for turn in transcript.turns():
            assert _is_fit_to_log(turn.entry.text) and turn.entry.session and turn.entry.at.tzinfo
        assert all(problem.startswith(f"{transcript.path}:") for problem in transcript.problems)


@target(*(json.dumps(export()) for export in (history_files.chatgpt, history_files.claude_ai)))
def chat_exports(text):
    with suppress(InvalidInput):
        for entries in History(written("conversations.json", text), HookSettings().turn_chars).oldest_first():
            assert all(_is_fit_to_log(each.text) and each.session and each.at for each in entries)


@target(*PAYLOADS)
def hook_payloads(text):
    with suppress(InvalidInput):
        event = events.parse(text.encode("utf-8", "surrogatepass"), Sender("claude", "a", "/", ""), 0)
        for record in events.records_of(event, ["private"], HookSettings().turn_chars) if event else ():
            assert record.mark or _is_fit_to_log(record.text)
            assert record.session
