from importlib.util import find_spec

import pytest

if find_spec("playwright"):  # the trials of other versions run test_web.py without it
    from tests.support.browser import new_tab, shared_browser, ui, way  # noqa: F401


@pytest.fixture
def memory(open_memory):
    """On the real clock, as the page is."""
    return open_memory(clock=None)
