"""A state machine of public calls, by two agents in two scopes, checked against the model in store_model.py."""

import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count, cycle
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import engram
from benchmarks.soundness import EVERY_ROW, faults_in
from engram import Ambiguous, Engram, InvalidInput, NotFound
from engram.core.kinds import Origin, Status
from engram.core.settings import StoreSettings
from engram.db import memories
from engram.db.opening import open_database
from engram.db.schema import shared_tables
from tests.support.store_model import WORDINGS, Model, pick, words_in

AGENTS, PROJECTS, KEYS = ("ann", "bob"), (None, "kiln"), ("port", "rule")
TABLES = [table for table in shared_tables().values() if "namespace" in table.columns and "vector" not in table.columns]
# Mostly one agent, so that its steps build on each other.
callers = st.sampled_from([("ann", None), ("ann", None), ("ann", "kiln"), ("ann", "kiln"), ("bob", "kiln")])
wordings, numbers = st.sampled_from(WORDINGS), st.sampled_from(range(-6, 6))
origins = st.sampled_from([None, "agent", "untrusted"])
STEPS = []


def step(**arguments):
    """Not a rule each: Hypothesis would switch most of them off in each run, and CI has time for only a few runs."""

    def register(method):
        STEPS.append(st.tuples(st.just(method.__name__), st.fixed_dictionaries(arguments)))
        return method

    return register


class StoreMachine(RuleBasedStateMachine):
    """Where a call's outcome is a judgement, the model takes it over, having checked what it may not change."""

    def __init__(self, new_store, clock, has_encoder):
        super().__init__()
        self.opened, self.clock, self.model, self.serial = ExitStack(), clock, Model(), count()
        self.folder = Path(self.opened.enter_context(tempfile.TemporaryDirectory()))
        self.opened.enter_context(pytest.MonkeyPatch.context()).setenv("ENGRAM_HOME", str(self.folder / "home"))
        (self.folder / "home").mkdir()
        (self.folder / "home" / "settings.toml").write_text("" if has_encoder else 'encoder.model = "none"', "utf-8")
        self.store = self.opened.enter_context(new_store(self.folder / "home"))
        self.database = self.opened.enter_context(closing(open_database(self.store, StoreSettings())))
        # Each stays open with caches of its own, as separate programs would.
        self.memory = {
            (agent, project): self.opened.enter_context(Engram(agent, store=self.store, project=project, clock=clock))
            for agent in AGENTS
            for project in PROJECTS
        }
        self.exports, self.backups, self.readers, self.taken = [], [], cycle(self.memory), count()

    def teardown(self):
        self.opened.close()

    @contextmanager
    def acting(self, caller):
        """Nothing stored may vanish or be reworded, and nothing of another agent's may change at all."""
        self.clock.advance(minutes=1)
        yield self.memory[caller]
        before = self.model.versions
        self.model.versions, turns = self.stored()
        for id_, was in before.items():
            now = self.model.versions.get(id_)
            assert now, f"lost: {was}"
            assert (now.text, now.namespace) == (was.text, was.namespace)
            assert was.namespace in (caller[0], "shared") or replace(now, uses=was.uses, used_at=was.used_at) == was
        assert self.model.turns <= turns
        self.model.turns = turns

    def stored(self):
        with self.database.read() as db:
            versions = {each.id: each for each in memories.select(db, EVERY_ROW)}
            return versions, {id_ for (id_,) in db.rows("SELECT id FROM turns")}

    def new_path(self, ending):
        return self.folder / f"{next(self.serial)}{ending}"

    def notes_of(self, agent):
        return sorted(path for path in (self.folder / agent).rglob("*.md") if path.parent.name != "Journal")

    def shown_in(self, note):
        return next((each for each in self.model.versions.values() if f'id: "{each.id}"' in note), None)

    @initialize(wording=wordings)
    def begin_with_something_to_lose(self, wording):
        for caller, is_shared in ((("bob", "kiln"), False), (("ann", None), True), (("ann", None), False)):
            self.remember_by_key(caller, "port", wording, is_shared)
        self.log(("ann", None), WORDINGS[1], None)
        self.back_up(is_rotating=False)
        self.remember_by_key(("ann", None), "port", wording, False)
        self.export(("ann", None), ".jsonl")
        self.memory["ann", None].vault(self.folder / "ann")

    @step(caller=callers, key=st.sampled_from(KEYS), wording=wordings, is_shared=st.booleans())
    def remember_by_key(self, caller, key, wording, is_shared):
        claim, project = self.model.new_claim("shared" if is_shared else caller[0], wording), caller[1]
        earlier = self.model.holder(claim.namespace, project, key)
        with self.acting(caller) as memory:
            scope = "project" if project else "global"
            result = memory.remember(claim.text, key=key, scope=scope, namespace=claim.namespace)
        holder = self.model.holder(claim.namespace, project, key)
        assert (holder.id, holder.text) == (result.memory.id, claim.text)
        assert not earlier or self.model.versions[earlier.id].superseded_by == holder.id

    @step(caller=callers, key=st.sampled_from(KEYS), wording=wordings, days=st.sampled_from([1, 400]))
    def remember_late(self, caller, key, wording, days):
        claim, at = self.model.new_claim(caller[0], wording), self.clock() - timedelta(days=days)
        earlier = self.model.holder(caller[0], None, key)
        with self.acting(caller) as memory:
            late = memory.remember(claim.text, key=key, scope="global", at=at).memory
        expected = earlier if earlier and earlier.observed_at > at else late
        assert self.model.holder(caller[0], None, key).id == expected.id
        assert self.model.versions[late.id].text == claim.text

    @step(caller=callers, wording=wordings, origin=origins, key=st.sampled_from([None, None, *KEYS]))
    def remember(self, caller, wording, origin, key):
        claim = self.model.new_claim(caller[0], wording)
        with self.acting(caller) as memory:
            memory.remember(claim.text, origin=origin, key=key)
        assert claim.text in [each.text for each in self.model.readable(caller[0])]

    @step(caller=callers, number=numbers)
    def remember_again(self, caller, number):
        claim = pick((each for each in self.model.claims if each.namespace in (caller[0], "shared")), number)
        with self.acting(caller) as memory:
            memory.remember(claim.text, namespace=claim.namespace)
        self.model.forgotten.discard(claim.word)
        assert claim.text in [each.text for each in self.model.readable(caller[0])]

    @step(caller=callers, number=numbers, wording=wordings)
    def reword(self, caller, number, wording):
        if old := pick(self.model.current(*caller), number):
            text = self.model.new_claim(old.namespace, wording).text
            with self.acting(caller) as memory:
                memory.update(old.id, text=text)
            holder = self.model.holder(old.namespace, old.project, old.key)
            assert (holder.text, holder.id) == (text, self.model.versions[old.id].superseded_by)

    @step(caller=callers, number=numbers, status=st.sampled_from(["archived", "resolved", "open"]))
    def mark(self, caller, number, status):
        if old := pick(self.model.current(*caller), number):
            with self.acting(caller) as memory:
                memory.update(old.id, status=status)
            assert self.model.versions[old.id].status == status

    @step(number=numbers, scope=st.sampled_from(["global", "project"]))
    def move(self, number, scope):
        if old := pick(self.model.current("ann", "kiln"), number):
            with self.acting(("ann", "kiln")) as memory, suppress(InvalidInput):  # its key may be taken there
                assert memory.update(old.id, scope=scope).memory.scope == scope

    @step(caller=callers, first=numbers, second=numbers)
    def link(self, caller, first, second):
        if current := self.model.current(*caller):
            with self.acting(caller) as memory, suppress(InvalidInput):
                memory.link(pick(current, first).id, pick(current, second).id)

    @step(caller=callers, number=numbers)
    def consolidate(self, caller, number):
        own = [each.id for each in self.model.current(*caller) if each.namespace == caller[0]]
        if len(own) > 1:
            with self.acting(caller) as memory, suppress(InvalidInput):
                principle = self.model.new_claim(caller[0], WORDINGS[1]).text
                memory.consolidate([pick(own, number), pick(own, number + 1)], principle)

    @step(caller=callers, wording=wordings, again=st.none() | numbers)
    def log(self, caller, wording, again):
        claim = self.model.new_claim(caller[0], wording) if again is None else pick(self.model.own(caller[0]), again)
        with self.acting(caller) as memory:
            self.model.turns.add(memory.log(claim.text, session=f"day-{self.clock():%j}").id)

    @step(caller=callers, days=st.sampled_from([0, 2, 100]))
    def curate(self, caller, days):
        self.clock.advance(days=days)
        with self.acting(caller) as memory:
            for session in memory.sessions(limit=1):
                memory.mark_session(session.id, "ended")
            assert not memory.curate().failed

    @step(caller=callers, number=numbers, answer=numbers)
    def settle(self, caller, number, answer):
        with self.acting(caller) as memory:
            if item := pick(memory.review(held=True), number):
                chosen = pick((each.value for each in item.answers if not each.needs_principle), answer)
                with suppress(InvalidInput):
                    if memory.settle(item, chosen).memory is None:
                        self.note_erased(item.memories[0].id)

    @step(caller=callers, number=st.sampled_from([0, 0, 1, 2, 3, -1]))
    def undo(self, caller, number):
        with self.acting(caller) as memory:
            if entry := pick((each for each in memory.activity() if not each.undone_at), number):
                with suppress(InvalidInput):  # later changes may stand in the way
                    assert memory.undo(entry).undone_at

    @step(caller=callers, number=numbers, by=st.sampled_from(["id", "id", "text", "request"]))
    def forget(self, caller, number, by):
        if not (old := pick(self.model.readable(caller[0]), number)):
            return
        with self.acting((caller[0], old.project)) as memory:
            if by == "request":
                with pytest.raises(engram.NotAllowed):
                    memory.acting_as(replace(memory.caller, trust=Origin.AGENT)).forget(old.id)
                return
            with suppress(Ambiguous):  # a rewording is erased only by its id
                erased = memory.forget(getattr(old, by))
                self.note_erased(old.id, *(each.id for each in erased if each.text == old.text))
        self.no_file_holds_what_was_forgotten()

    @step(caller=callers, number=numbers)
    def forget_and_try_to_bring_it_back(self, caller, number):
        if not (old := pick(self.model.readable(caller[0]), number)):
            return
        self.export(caller, ".jsonl")
        self.back_up(is_rotating=False)
        self.forget(caller, number, "id")
        again = next((at for at, each in enumerate(self.model.own(caller[0])) if each.text == old.text), 0)
        for attempt, *arguments in (
            (self.undo, caller, 0),
            (self.import_export, -1),
            (self.import_markdown, caller, WORDINGS[0], again),
            (self.log, caller, None, again),
            (self.curate, caller, 0),
            (self.restore, -1),
        ):
            attempt(*arguments)
            self.rows_agree_with_the_model()

    def note_erased(self, *ids):
        """Besides the history, only what repeats it or was made from the log may go."""
        meant = set().union(*map(self.model.with_history, ids))
        said = words_in([self.model.versions[id_].text for id_ in meant])
        for id_ in self.model.versions.keys() - self.stored()[0].keys() - meant:
            also = self.model.versions[id_]
            assert words_in(also) & said or also.kind == "handoff", f"erased with it: {also}"
            meant.add(id_)
        self.model.erase(meant)

    @step(caller=callers, ending=st.sampled_from([".jsonl", ".jsonl", "-notes"]))
    def export(self, caller, ending):
        self.memory[caller].export(path := self.new_path(ending))
        said = words_in([each.read_bytes() for each in [path, *path.rglob("*")] if each.is_file()])
        assert not said & self.model.barred_from(caller[0])
        if ending == ".jsonl":
            assert said >= words_in(self.model.readable(caller[0]))
        # A folder names no namespace, so importing it copies what was shared, as the user asked.
        if ending == ".jsonl" or not said & {each.word for each in self.model.claims if each.namespace == "shared"}:
            self.exports.append((caller, path))

    @step(number=numbers)
    def import_export(self, number):
        caller, path = pick(self.exports, number)
        with self.acting(caller) as memory:
            (memory.import_archive if path.is_file() else memory.import_path)(path)

    @step(caller=callers, wording=wordings, again=numbers)
    def import_markdown(self, caller, wording, again):
        old = pick(self.model.own(caller[0]), again)
        new, path = self.model.new_claim(caller[0], wording), self.folder / f"{caller[0]}-notes.md"
        path.write_text(f"- {old.text}\n- {new.text}\n", "utf-8")
        with self.acting(caller) as memory:
            assert not memory.import_file(path).problems
        assert new.word in words_in(self.model.readable(caller[0]))

    @step(number=numbers, wording=wordings, action=st.sampled_from(["edit", "edit", "delete", "nothing"]))
    def sync(self, number, wording, action):
        note, claim = pick(self.notes_of("ann"), number), None
        if note and action == "delete":
            note.unlink()
        elif note and action == "edit":
            head = note.read_text("utf-8").rpartition("---\n")[0]
            if shown := self.shown_in(head):
                claim = self.model.new_claim(shown.namespace, wording)
                note.write_text(f"{head}---\n\n{claim.text}\n", "utf-8")
        with self.acting(("ann", None)) as memory:
            memory.sync_folders()
        assert not claim or claim.text in [each.text for each in self.model.readable("ann")]
        self.no_file_holds_what_was_forgotten()

    @step(is_rotating=st.booleans())
    def back_up(self, is_rotating):
        made = engram.backup(None if is_rotating else self.new_path(".db"), store=self.store)
        self.backups.append((Path(made.path), dict(self.model.versions), set(self.model.turns)))

    @step(number=numbers)
    def restore(self, number):
        path, versions, turns = pick((each for each in self.backups if each[0].exists()), number)
        kept = engram.restore(path, store=self.store).kept
        self.backups.insert(0, (Path(kept), self.model.versions, self.model.turns))
        self.model.versions, self.model.turns = self.stored()
        assert self.model.turns == turns
        assert self.model.versions.keys() <= versions.keys()
        then = Model(versions=versions)
        ever_erased = words_in(self.model.erased_texts)
        doomed = [id_ for id_, each in versions.items() if id_ in self.model.erased or words_in(each) & ever_erased]
        assert versions.keys() - self.model.versions.keys() <= set().union(*map(then.with_history, doomed))
        for id_, now in self.model.versions.items():
            assert (now.text, now.status) == (versions[id_].text, versions[id_].status)

    @rule(skip=st.sampled_from(range(len(STEPS))), data=st.data())
    def take(self, skip, data):
        """Hypothesis starts with the simplest choices, which make a tour of every step."""
        name, arguments = data.draw(pick(STEPS, next(self.taken) + skip))
        getattr(self, name)(**arguments)

    @invariant()
    def all_is_well(self):
        self.rows_agree_with_the_model()
        self.reads_agree_with_the_model(next(self.readers))

    def rows_agree_with_the_model(self):
        assert not self.model.erased & self.model.versions.keys(), "an erased memory is back"
        with self.database.read() as db:
            assert faults_in(db) == []
            for table in TABLES:
                at = table.columns.index("namespace")
                for row in db.rows(f"SELECT * FROM {table.name}"):
                    said = words_in([value for value in row if isinstance(value, str)])
                    assert not (said and said & self.model.barred_from(row[at])), f"{table.name} holds {row}"

    def reads_agree_with_the_model(self, caller):
        memory, barred = self.memory[caller], self.model.barred_from(caller[0])
        live = {each.id: each for each in self.model.current(*caller) if each.status is not Status.ARCHIVED}
        hiding = {each.key for each in live.values() if each.project}
        certain = [each for each in live.values() if each.project or each.key not in hiding]
        assert {each.id for each in certain} <= {each.id for each in memory.list()} <= live.keys()
        if wanted := words_in([each.text for each in certain[-1:]]):
            assert wanted & words_in([each.text for each in memory.search(min(wanted))])
        query = " ".join(sorted(barred)[-8:])
        assert {each.id for each in memory.search(query)} <= live.keys()
        turns = [each.text for each in memory.search_log(query)]
        shown = [turns, memory.boot(preview=True), memory.activity(), memory.changes(), memory.tree()]
        assert not words_in(shown) & barred
        if foreign := [each for each in self.model.versions.values() if each.namespace not in (caller[0], "shared")]:
            with pytest.raises(NotFound):
                memory.get(foreign[-1].id)

    def no_file_holds_what_was_forgotten(self):
        for path in (self.folder / "ann").rglob("*"):
            text = path.read_text("utf-8") if path.is_file() else ""
            if path.suffix == ".md" and text.startswith("---") and not self.shown_in(text):
                said = words_in(text.rpartition("---\n")[2])  # of a note that a restore left, only the text counts
            else:
                said = set() if path.name == "vault.json" else words_in([path.name, text])
            assert not said & self.model.barred_from("ann"), f"{path} holds it"
        for path in (self.folder / "home").rglob("*.db*"):
            content = path.read_bytes().lower()
            assert not [word for word in self.model.forgotten if word.encode() in content], f"{path} holds it"
