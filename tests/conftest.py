import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("LSJM_DATA")
    if not folder:
        pytest.skip("set LSJM_DATA to the folder of real networks")
    return Path(folder)


@pytest.fixture(scope="session")
def karate():
    import lsjm

    return lsjm.datasets.karate()


@pytest.fixture(scope="session")
def karate_fit(karate):
    import lsjm

    return lsjm.fit(*karate)


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def compilations(caplog):
    """A function that gives the names of the programs compiled since it was last called."""
    import jax

    def since():
        names = [
            r.getMessage().split()[1]
            for r in caplog.records
            if r.getMessage().startswith("Compiling")
        ]
        caplog.clear()
        return names

    with jax.log_compiles():
        yield since
