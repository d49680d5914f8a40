"""A scratch copy of the package with one more migration, as the next release might have.

    env = next_release(tmp_path)
    subprocess.run([sys.executable, "-m", "engram", "list"], env=os.environ | env)

The migration adds a column and a table that exports carry, fills both from the rows, and adds an index.
"""

import os
import shutil
from pathlib import Path

import engram
from engram.db.schema import FORMAT_VERSION

NEXT_FORMAT = FORMAT_VERSION + 1
MIGRATION = """
ALTER TABLE memories ADD COLUMN letters INTEGER;
UPDATE memories SET letters = length(text);
CREATE TABLE initials (namespace TEXT NOT NULL, memory TEXT PRIMARY KEY, initial TEXT NOT NULL);
INSERT INTO initials SELECT namespace, id, substr(text, 1, 1) FROM memories;
CREATE INDEX memories_letters ON memories (namespace, letters);
"""
HOLDING = """
from engram.db.holdings import Holding, Kept, declare

declare(Holding("initials", Kept.EXPORTED, goes_with={"memory": "memories"}))
"""


def next_release(folder, migration=MIGRATION):
    """Copies the package into `folder`. Returns the variables with which a Python process uses that copy."""
    package = Path(folder) / "next-release" / "engram"
    shutil.copytree(Path(engram.__file__).parent, package)  # with its bytecode, which saves compiling
    (package / "db" / "migrations" / f"{NEXT_FORMAT:04}.sql").write_text(migration, "utf-8")
    (package / "features" / "initials.py").write_text(HOLDING, "utf-8")
    schema = package / "db" / "schema.py"
    before, now = schema.read_text("utf-8"), f"\nFORMAT_VERSION = {FORMAT_VERSION}\n"
    assert now in before
    schema.write_text(before.replace(now, f"\nFORMAT_VERSION = {NEXT_FORMAT}\n"), "utf-8")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(package.parent), os.environ.get("PYTHONPATH")]))}
