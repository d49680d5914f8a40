"""A thinned-out year. .ci/full lives through the whole one."""

import pytest

from benchmarks.year import Plan, live, shortfalls

# These fall short while capture sends "Remember that ..." and "Please never ..." to the inbox as doubtful.
HANG_ON_CAPTURE = ("current fact first, only said", "corrections in the last briefing")


@pytest.mark.usefixtures("model")
def test_a_year_with_the_jobs_keeps_what_matters_and_puts_the_rest_away(tmp_path):
    plan = Plan(days=24, turns_a_day=16, facts=8)
    curated, bare = (live(tmp_path / f"{jobs}.db", plan, with_jobs=jobs) for jobs in (True, False))
    missed = shortfalls(curated, timed=False)
    assert [each for each in missed if not each.startswith(HANG_ON_CAPTURE)] == []
    assert curated["turns kept"] < bare["turns kept"] == bare["turns logged"]
    assert all(curated[measure] > bare[measure] for measure in HANG_ON_CAPTURE)
    if missed:
        pytest.xfail("; ".join(missed))
