"""The judge: how a new statement relates to a stored one. Start at `verdict.judge`.

Each statement is cut into `pieces` and read into terms (`statements`). The two are set side by side (`contrast`), a
small network gives odds (`model`), and rules say what those odds may lead to (`coverage`). `english` has the words.
"""
