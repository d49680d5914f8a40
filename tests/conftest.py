import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_dir():
    folder = Path(os.environ.get("ENGRAM_TEST_SHARED") or Path(__file__).parents[2] / "shared")
    if not (folder / "data").is_dir():
        pytest.skip("the evaluation data is not beside the checkout")
    return folder
