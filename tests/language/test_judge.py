"""The judge on its own: text in, verdict out. Each case runs with no cosine, with a high one, and with vectors."""

import itertools
import tarfile

import pytest

from engram.core.kinds import Kind
from engram.core.settings import EncoderSettings
from engram.features.importing.reader import read_file
from engram.language.judge.model import meanings_by
from engram.language.judge.verdict import Relation, Statement, judge
from engram.language.provider import EncoderProvider

SILENT = {Relation.FOLLOWS, Relation.UNRELATED}
KEPT = {*SILENT, Relation.CONFLICTS, Relation.AMENDS}


@pytest.fixture(scope="module")
def closely(model, tmp_path_factory):
    meanings = meanings_by(EncoderProvider(EncoderSettings(), tmp_path_factory.mktemp("judge") / "failure").require())
    return lambda old, new: judge(Statement(old), Statement(new), 0.93, meanings=meanings).relation


@pytest.fixture
def relations(closely):
    def relations(old, new):
        roughly = {judge(Statement(old), Statement(new), similarity).relation for similarity in (None, 0.93)}
        return roughly | {closely(old, new)}

    return relations


def cases(text):
    return pytest.mark.parametrize(("old", "new"), [line.strip().split(" | ") for line in text.strip().splitlines()])


@cases("""
    Tomasz maintains the invoicing service | The invoicing service is maintained by Tomasz
    The shard count is 12. | SHARD_COUNT=12
    The lock expires after 90 minutes. | The lock expires after 1.5 hours
    The audit is on 2027-03-09. | The audit is on March 9th, 2027.
    The kiln fires at 7pm. | the kiln fires at 19:00
    The disk holds 2,000 GB. | The disk holds 2TB.
    The class has twenty-four pupils. | The class has 24 pupils.
    Tracing is disabled. | Tracing isn't enabled.
    The prod database is backed up daily. | The production DB is backed up every day.
    We keep audit logs for 18 months | Audit logs are retained for a year and a half
    The drill lasts 150 minutes. | The drill lasts two and a half hours.
    The lease lasts 90 minutes. | The lease lasts 1 hour 30 minutes.
    数据库端口是5432 | 数据库端口是5432
""")
def test_a_restatement_is_the_same(relations, old, new):
    assert relations(old, new) == {Relation.SAME}


@cases("""
    The staging DB port is 5432 | The staging DB port is now 5433
    The staging DB port is 5432 | The staging DB port is 5433
    We use npm as the package manager | We moved from npm to pnpm
    The runner needs Python 3.1 | The runner needs Python 3.10 now
    The proxy is enabled. | The proxy is disabled.
    Wren takes the bus to school. | Wren no longer takes the bus to school.
    Wren lives in Cork. | Wren moved to Galway.
    Use tabs for indentation. | Use spaces for indentation, not tabs.
    The DB listens on port 5432 | The DB listens on port 6543 instead of 5432.
    Our test runner is Jest. | Our test runner is now Mocha.
""")
def test_a_change_replaces(relations, old, new):
    assert relations(old, new) == {Relation.REPLACES}


@cases("""
    NEVER force push | Force pushing is allowed
    Don't commit without asking | You can commit without asking
    Never amend a commit | Feel free to amend a commit
    Emojis are fine in commit messages | Never use emojis in commit messages
    Always run the linter before committing | Running the linter before committing is optional
    You must write docstrings | No need to write docstrings
""")
def test_a_rule_and_its_lifting_conflict(relations, old, new):
    assert relations(old, new) == {Relation.CONFLICTS}


@cases("""
    Never force push | Force pushing to my own branches is fine
    Never force push | I can force push
    Never deploy | Noor can deploy
    Never copy from prod to staging | You can copy from staging to prod
    Never run migrations | You can write migrations
    Always run the tests | You can run the tests
    Never use lodash | lodash is free
""")
def test_leave_for_something_else_lifts_no_rule(relations, old, new):
    assert relations(old, new) <= SILENT


@cases("""
    Noor is tech lead at Fernwick | Noor runs Fernwick's on-call rota
    Noor is tech lead at Fernwick | Noor's brother is tech lead at Oakline
    Noor is tech lead at Fernwick | Noor's brother is tech lead at Fernwick
    Noor runs Fernwick's on-call rota | Noor's brother is tech lead at Oakline
    The kiln manual is a PDF. | Removed a chapter from the kiln manual.
    The port is 5432. | port 5433 instead? not sure
    Ada is on the rota. | Bo joined the rota.
    Wren speaks Spanish. | Wren speaks German.
    Tests use the fake clock. | Browser tests use the fake clock.
    The port is 5432. | Should the port be 5433?
    Shipped 1.4 on 2 May. | Shipped 1.5 on 9 May.
    Use tabs. | Use tabs in Makefiles.
    I like tea. | She likes tea.
    Der Cache ist nicht aktiv. | Der Cache ist aktiv.
    The crawler retries 3 times. | The uploader now retries 5 times.
    The EU bucket keeps 30 days. | The US bucket was changed to 60 days.
""")
def test_what_may_also_be_true_is_kept_with_no_remark(relations, old, new):
    assert relations(old, new) <= SILENT


@cases("""
    The gateway calls the ledger. | The ledger calls the gateway.
    The gateway calls the ledger. | The gateway is called by the ledger.
    Ada reports to Bo. | Bo reports to Ada.
    Ada is Bo's manager. | Bo is Ada's manager.
    I prefer tea to coffee. | I prefer coffee to tea.
    Copy from staging to production. | Copy to staging from production.
    Lint before you test. | Lint after you test.
    Reads are cached, writes are not cached. | Reads are not cached, writes are cached.
    The limit is under 10 MB. | The limit is over 10 MB.
    The offset is 5. | The offset is -5.
    Keep it if size < 10. | Keep it if size > 10.
    Pass -r to the script. | Pass -R to the script.
    The engine is written in C. | The engine is written in C++.
    Wren is the treasurer. | Wren was the treasurer.
    Wren is the treasurer. | Wren will be the treasurer.
    Wren is a teacher. | Wren is a former teacher.
    Guests may sign the book. | Guests must sign the book.
    We moved from npm to pnpm. | We use npm.
    Merges need Ada and Bo. | Merges need Ada or Bo.
    Merges need Ada and Bo. | Merges need Ada.
    Logging is on. | Logging is off.
    The server is up. | The server is down.
    The report is ready. | The report is almost ready.
    Wren has a car. | Wren needs a car.
    Wren has a car. | Wren wants a car.
    Wren is at home. | Wren is at work.
    The flight to Oslo is at 9am. | The flight from Oslo is at 9am.
    The meeting is at 9am. | The meeting is at 9pm.
    The shop opens at 9. | The shop closes at 9.
    The job runs on the host. | The job runs in a container on the host.
    I love running. | I love cooking.
    My sister lives in Cork. | My sister works in Cork.
    The tests run with coverage. | The tests run without coverage.
    Backups run daily. | Backups run twice daily.
    Wren eats meat. | Wren rarely eats meat.
    The cat is in the box. | The cat is on the box.
    The parser is done. | The parser is half done.
    All tests pass. | Most tests pass.
    The fee is 5 dollars. | The fee is 5 euros.
""")
def test_a_different_meaning_is_never_dropped(relations, old, new):
    assert relations(old, new).isdisjoint({Relation.SAME, Relation.CONTAINED})
    assert Relation.SAME not in relations(new, old)


@pytest.mark.parametrize(
    "template",
    [
        "Rack {0} holds 3 switches",
        "Rack {0} now holds {0} switches",
        "Note {0} about topic X",
        "Fact number {0}",
        "This is memory {0}.",
        "Service {0} listens on port 80{0}",
        "worker-{0} runs in zone {0}",
        "Host: web{0}; Role: cache; Port: 90{0}",
        "The code for locker {0} is 77{0}",
        "Writer 3 wrote line {0}",
        "{0}. Check the valve",
        "Customer #{0} prefers email",
    ],
)
def test_numbered_look_alikes_are_unrelated(relations, template):
    assert relations(template.format(12), template.format(13)) == {Relation.UNRELATED}


@cases("""
    The kiln takes nine hours to cool. | Cooling the kiln needs 9 hours.
""")
def test_a_free_paraphrase_is_merged_so_that_its_words_stay_in_use(closely, old, new):
    assert closely(old, new) is Relation.EXTENDS


@cases("""
    Wren has a brother. | Wren has a sister.
    The pump feeds the tank. | The tank feeds the pump.
    The kiln holds 40 pots. | There is room for 60 pots in the kiln.
""")
def test_close_vectors_do_not_make_a_paraphrase(closely, old, new):
    assert closely(old, new) in {*KEPT, Relation.REPLACES}


def test_detail_extends_and_the_shorter_form_is_contained(relations):
    short, long = "The archive is encrypted.", "The archive is encrypted with a hardware key."
    assert relations(short, long) == {Relation.EXTENDS}
    assert relations(long, short) == {Relation.CONTAINED}


def test_events_do_not_replace_events():
    old, new = (Statement(f"The fire drill is at {hour}:00", kind=Kind.EVENT, kind_stated=True) for hour in (9, 11))
    assert judge(old, new, 0.9).relation is Relation.UNRELATED


def test_a_reason_quotes_neither_text():
    verdict = judge(Statement("The vault code is 8841"), Statement("The vault code is now 9917"), 0.9)
    assert verdict.reason
    assert not any(word in verdict.reason for word in ("vault", "8841", "9917"))


NOTE = "The export queue has 4 workers. " + " ".join(f"Shard {n} drains into the export archive." for n in range(12))


def test_a_long_note_is_not_replaced_over_one_of_its_claims(relations):
    assert relations(NOTE, "The export queue has 9 workers now.") == {Relation.AMENDS}
    assert relations(NOTE, NOTE.replace("4 workers", "9 workers")) == {Relation.AMENDS}
    assert relations(NOTE, NOTE + " Ask Wren for access.") == {Relation.EXTENDS}


def test_a_long_note_replaces_the_one_that_it_says_it_does():
    successor = Statement("Supersedes the earlier note. " + NOTE.replace("4 workers", "9 workers"))
    assert judge(Statement(NOTE), successor, 0.85).relation is Relation.REPLACES
    assert judge(Statement("The garden needs water. " * 20), successor, 0.1).relation is Relation.UNRELATED


@pytest.mark.parametrize(
    "odd",
    ["", "?", "not", "🙂", "9" * 300, "a-" * 25_000, "x. " * 17_000, "İ ſix ſecond 5 ſ", "1e999 -0 ٣ days"],
    ids=len,
)
def test_odd_text_is_judged_and_replaces_nothing(relations, odd):
    assert relations("The port is 5432.", odd) | relations(odd, "The port is 5432.") <= KEPT


@pytest.mark.long
def test_the_claims_of_a_real_instruction_file_leave_each_other_alone(shared_dir, tmp_path):
    with tarfile.open(shared_dir / "data" / "memory-files.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    claims = lost = 0
    for path in sorted(tmp_path.rglob("CLAUDE.md")):
        texts = list(dict.fromkeys(claim.fields["text"] for claim in read_file(path).claims))
        claims += len(texts)
        pairs = itertools.combinations(map(Statement, texts), 2)
        lost += sum(judge(old, new, None).relation not in KEPT for old, new in pairs)
    assert claims > 200
    assert lost <= claims / 100
