"""Python runs this at start-up in the tests' subprocesses, whose PYTHONPATH names this folder."""

import isolation_guard

isolation_guard.install()
