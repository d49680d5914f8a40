"""Which memories came from which files."""

from collections.abc import Collection

from engram.domain import limits
from engram.domain.checks import required_text
from engram.store.database import Connection, marks
from engram.store.view import View

_MOST_FILES = 200


def from_files(db: Connection, view: View, files: Collection[str]) -> dict[int, str]:
    """Ids by row number. A memory that the user has since said or edited in person no longer counts."""
    starts = [f"{required_text(file, 'a loaded file', limits.PATH_CHARS)}:" for file in files][:_MOST_FILES]
    if not starts:
        return {}
    names, tests = tuple(view.versions), " OR ".join(f"substr(source, 1, {len(each):d}) = ?" for each in starts)
    sql = f"SELECT seq, id FROM memories WHERE namespace IN {marks(names)} AND origin = 'import' AND ({tests})"
    return dict(db.rows(sql, [*names, *starts]))
