import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("LSJM_DATA")
    if not folder:
        pytest.skip("set LSJM_DATA to the folder of real networks")
    return Path(folder)
