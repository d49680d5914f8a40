"""A short run of the kill benchmark."""

import pytest


@pytest.mark.posix("fork and SIGKILL")
def test_killed_workers_lose_nothing_that_was_acknowledged(tmp_path):
    from benchmarks import kills

    report = kills.run(tmp_path, "", kills=2 * len(kills.KINDS), seed=1, size=20)
    assert not kills.has_failed(report), str(report)
    assert {kind: each["inside"] for kind, each in report["kills"].items()} == dict.fromkeys(kills.KINDS, 2)
    assert report["kills_in_all"]["in_transaction"] > 0
    assert report["acknowledged"] > 0
