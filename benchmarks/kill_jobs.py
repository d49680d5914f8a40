"""What the workers of `benchmarks.kills` do, and what must be true afterwards.

A job is a series of numbered steps. Its texts follow from the number, so an acknowledgement needs to hold no more.
"""

import random
import shutil
from collections import Counter
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import psycopg

import engram
from benchmarks.soundness import faults_in, snapshot
from engram import Engram
from engram.core.settings import StoreSettings
from engram.db.opening import open_database
from engram.db.schema import FORMAT_VERSION

_BATCH = 5
LEASE_SECONDS = 2  # in place of the real minute, so that a killed worker's job is soon free


def claim(*name):
    """Unlike every other, so that none is taken for a repeat."""
    chance = random.Random(repr(name))
    first, second = ("".join(chance.choices("bdfgklmnprstvz", k=9)) for _ in range(2))
    return f"We decided to fire {first} with {second} at {chance.randrange(10**6)} degrees."


def claims(*name, count=_BATCH):
    return [claim(*name, index) for index in range(count)]


def texts_in(store, table="memories"):
    with snapshot(store) as db:
        return Counter(text for (text,) in db.rows(f"SELECT text FROM {table}"))


def unsound(store):
    with snapshot(store) as db:
        return faults_in(db)


class Stores:
    """A run's stores by name: files in its folder, or databases of a server."""

    def __init__(self, folder, server):
        self.folder, self.server = Path(folder), server

    def at(self, name):
        return f"{self.server.rpartition('/')[0]}/{name}" if self.server else str(self.folder / f"{name}.db")

    def create(self, name, like=None):
        self.drop(name)
        if self.server:
            self._execute(f"CREATE DATABASE {name} TEMPLATE {like or 'template0'}")
        elif like:
            shutil.copy(self.at(like), self.at(name))
        return self.at(name)

    def drop(self, name):
        if self.server:
            self._execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        for path in self.folder.glob(f"{name}.db*"):
            path.unlink()

    def _execute(self, sql):
        with psycopg.connect(self.server, autocommit=True) as connection:
            connection.execute(sql)


class Job:
    """`prepare` is not aimed at, and `act` is. A step that was killed is looked at by `torn`, and then done again."""

    kind, store_name, table = "", "main", "memories"
    is_done_twice = False
    """Whether doing a step again may store its texts again."""

    def __init__(self, name, stores):
        self.name, self.stores = name, stores
        self.store, self.folder = stores.at(self.store_name), stores.folder / name
        self.folder.mkdir(exist_ok=True)

    @cached_property
    def memory(self):
        return Engram(self.name, store=self.store, project=None)

    def texts(self, step):
        return claims(self.name, step)

    def prepare(self, step):
        pass

    def torn(self, step):
        stored = texts_in(self.store, self.table)
        return ["half of it is stored"] if len({text in stored for text in self.texts(step)}) > 1 else []

    def check(self, step):
        """For a job whose next step overwrites the evidence."""
        return []

    def stored(self):
        return texts_in(self.store, self.table)

    def audit(self, steps):
        stored, wanted = self.stored(), [text for step in range(steps) for text in self.texts(step)]
        doubled = 0 if self.is_done_twice else sum(stored[text] > 1 for text in wanted)
        return Counter(acknowledged=len(wanted), lost=sum(not stored[text] for text in wanted), doubled=doubled)

    def close(self):
        if "memory" in vars(self):
            self.memory.close()


class Remember(Job):
    """Each batch also supersedes a key that the other writer wants."""

    kind, is_done_twice = "write", True

    def act(self, step):
        first, *rest = self.texts(step)
        self.memory.remember_many(
            [{"text": first, "key": "latest", "namespace": "shared"}, *({"text": t} for t in rest)]
        )


class Forget(Job):
    kind = "write"

    def prepare(self, step):
        items = [{"text": self.texts(step)[0]}, {"text": claim("secret", step), "key": "secret"}]
        self.memory.remember_many(items, reconcile=False)

    def texts(self, step):
        return [claim(self.name, step)]

    def act(self, step):
        self.memory.forget("secret")

    def audit(self, steps):
        files = [path.read_bytes() for path in self.stores.folder.glob("main.db*")]
        stored, secrets = self.stored(), [claim("secret", step) for step in range(steps)]
        back = sum(text in stored or any(text.split()[4].encode() in each for each in files) for text in secrets)
        return super().audit(steps) + Counter(acknowledged=steps, unforgotten=back)


class Gate(Job):
    """Both workers are one agent, so they compete for its turns. Each turn must become one memory."""

    kind = "gate"

    @cached_property
    def memory(self):
        return Engram("talker", store=self.store, project=None)

    def prepare(self, step):
        if not self.memory.turns(session=(session := f"{self.name}-{step}")):
            self.memory.log_many({"text": text, "session": session} for text in self.texts(step))
            self.memory.mark_session(session, "ended")

    def act(self, step):
        if failed := self.memory.curate().failed:
            raise RuntimeError(failed)

    def torn(self, step):
        with snapshot(self.store) as db:
            made = "SELECT count(*) FROM memories m WHERE m.text = t.text"
            found = db.rows(f"SELECT distilled, ({made}) FROM turns t WHERE session = ?", [f"{self.name}-{step}"])
        return ["a turn is half through the gate" for distilled, count in found if bool(distilled) != bool(count)]

    def audit(self, steps):
        while any(each.notes and not each.counts for each in self.memory.curate(only=["capture"]).jobs):
            pass  # until a dead worker's lease has lapsed
        turns, wanted = texts_in(self.store, "turns"), [text for step in range(steps) for text in self.texts(step)]
        return super().audit(steps) + Counter(lost=sum(not turns[text] for text in wanted))


class ImportMarkdown(Job):
    kind = "import"

    def prepare(self, step):
        (self.folder / f"{step}.md").write_text("".join(f"- {text}\n" for text in self.texts(step)), "utf-8")

    def act(self, step):
        self.memory.import_path(self.folder / f"{step}.md")


class ImportExport(Job):
    kind = "import"

    def prepare(self, step):
        if not (export := self.folder / f"{step}.jsonl").exists():
            with Engram(self.name, store=self.folder / f"{step}.db", project=None) as other:
                other.remember_many(({"text": text} for text in self.texts(step)), embed=False, reconcile=False)
                other.export(export)

    def act(self, step):
        self.memory.import_archive(self.folder / f"{step}.jsonl")


class Sync(Job):
    """Three notes of a vault are edited and two change in the store. None of that is a conflict."""

    kind = "sync"

    def prepare(self, step):
        if not self.memory.vaults():
            self.memory.remember_many({"text": text, "key": f"n{at}"} for at, text in enumerate(self.texts(-1)))
            self.memory.vault(self.folder)
        for at, text in enumerate(self.texts(step)):
            if at >= 3:
                self.memory.remember(text, key=f"n{at}")
            elif text not in (note := self._note(at)).read_text("utf-8"):
                head = note.read_text("utf-8").rpartition("---\n")[0]
                (draft := self.folder / ".draft").write_text(f"{head}---\n\n{text}\n", "utf-8")
                draft.replace(note)

    def act(self, step):
        (report,) = self.memory.sync_folders()
        shown = [self._note(at).read_text("utf-8").strip().rpartition("\n")[2] for at in range(_BATCH)]
        held = [self.memory.get(f"n{at}").text for at in range(_BATCH)]
        if left := set(self.folder.rglob("*.partial")):  # the forgetter may be writing here, or have died since
            self.memory.sync_folders()
            left &= set(self.folder.rglob("*.partial"))
        if report.problems or report.asked or report.warnings or left or not shown == held == self.texts(step):
            raise RuntimeError(f"The vault and the store disagree: {report}, {left}, {shown}, {held}")

    def torn(self, step):
        return []  # each note is a write of its own

    def _note(self, at):
        return next(self.folder.rglob(f"n{at}.md"))


class Migrate(Job):
    kind = "migrate"

    def prepare(self, step):
        if not (started := self.folder / str(step)).exists():  # else it runs again on what the kill left
            self.stores.create("copy")
            started.touch()
        elif texts_in(self.stores.at("copy")):
            self.stores.create("copy")

    def act(self, step):
        engram.migrate(self.stores.folder / "seed-file.db", self.stores.at("copy"))

    def torn(self, step):
        copied = texts_in(self.stores.at("copy"))
        is_whole = copied == texts_in(self.stores.folder / "seed-file.db")
        return unsound(self.stores.at("copy")) + ([] if is_whole or not copied else ["half of it is copied"])

    def check(self, step):
        return self.torn(step) + ([] if texts_in(self.stores.at("copy")) else ["nothing was copied"])

    def audit(self, steps):
        return Counter(acknowledged=steps)


class Upgrade(Job):
    """Its worker runs the next release, which migrates a store as it opens it."""

    kind, store_name = "upgrade", "old"

    def prepare(self, step):
        if not (started := self.folder / str(step)).exists():
            for backup in engram.backups(store=self.store) if step else ():
                Path(backup.path).unlink()
            self.stores.create("old", like="seed")
            started.touch()

    def act(self, step):
        Engram(store=self.store, project=None).close()

    def torn(self, step):
        seed, faults = texts_in(self.stores.folder / "seed-file.db"), unsound(self.store)
        backups = [each.path for each in engram.backups(store=self.store)]
        faults += [f"{each} lacks memories" for each in (self.store, *backups) if texts_in(each) != seed]
        initials = 0
        with suppress(engram.StoreError), snapshot(self.store) as db:
            ((initials,),) = db.rows("SELECT count(*) FROM initials")
        expected = (seed.total(), True) if self._is_upgraded() else (0, bool(backups))
        return faults + ([] if (initials, bool(backups)) == expected else ["it is half upgraded, or has no backup"])

    def check(self, step):
        return self.torn(step) + ([] if self._is_upgraded() else ["it was not upgraded"])

    def audit(self, steps):
        return Counter(acknowledged=steps)

    def _is_upgraded(self):
        with closing(open_database(self.store, StoreSettings())) as database:
            return database.format == FORMAT_VERSION


class Restore(Job):
    """Restores two backups in turn, while `Bystander` writes to the same store."""

    kind, store_name = "restore", "restored"

    def act(self, step):
        engram.restore(self.stores.folder / f"backup-{step % 2}.db", store=self.store)

    def torn(self, step):
        return unsound(self.store) + ([] if self._holds() in ([0], [1]) else ["it is half restored"])

    def check(self, step):
        return [] if self._holds() == [step % 2] else ["it was not restored"]

    def audit(self, steps):
        return Counter(acknowledged=steps)

    def _holds(self):
        stored = texts_in(self.store)
        shares = [{text in stored for text in claims("backup", side)} for side in (0, 1)]
        return [side for side in (0, 1) if True in shares[side]] if all(len(each) == 1 for each in shares) else []


class Bystander(Job):
    """What a restore replaces must be in the backup that it keeps, however late it was written."""

    kind, store_name, table, is_done_twice = "write", "restored", "turns", True

    def act(self, step):
        self.memory.log_many({"text": text, "session": "kiln"} for text in self.texts(step))

    def stored(self):
        places = [self.store, *(each.path for each in engram.backups(store=self.store))]
        return sum((texts_in(each, "turns") for each in places), Counter())


JOBS = {
    "writer1": Remember,
    "writer2": Remember,
    "forgetter": Forget,
    "gate1": Gate,
    "gate2": Gate,
    "markdown": ImportMarkdown,
    "archive": ImportExport,
    "vault": Sync,
    "migrator": Migrate,
    "upgrader": Upgrade,
    "restorer": Restore,
    "bystander": Bystander,
}


def set_up(stores, size):
    """The stores that the jobs start from. `size` is the number of memories to migrate, upgrade and restore."""
    seed = stores.folder / "seed-file.db"
    with Engram("seed", store=seed, project=None) as memory:
        memory.remember_many(({"text": text} for text in claims("seed", count=size)), reconcile=False)
    for side in (0, 1):
        engram.backup(backup := stores.folder / f"backup-{side}.db", store=seed)
        with Engram("seed", store=backup, project=None) as memory:
            memory.remember_many(({"text": text} for text in claims("backup", side)), reconcile=False)
    for name, source in (("main", seed), ("seed", seed), ("restored", backup)):
        engram.migrate(source, stores.create(name))
