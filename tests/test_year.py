"""A thinned-out year. .ci/full lives through the whole one."""

import pytest

from benchmarks.year import Plan, live, shortfalls


@pytest.mark.usefixtures("model")
@pytest.mark.long
def test_a_year_with_the_jobs_keeps_what_matters_and_puts_the_rest_away(tmp_path):
    plan = Plan(days=24, turns_a_day=16, facts=8)
    curated, bare = (live(tmp_path / f"{jobs}.db", plan, with_jobs=jobs) for jobs in (True, False))
    assert shortfalls(curated, timed=False) == []
    assert curated["turns kept"] < bare["turns kept"] == bare["turns logged"]
    assert curated["waiting for review"] == 0
    for measure in ("current fact first, only said", "corrections in the last briefing"):
        assert curated[measure] > bare[measure]
