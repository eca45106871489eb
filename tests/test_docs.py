"""The README's example and the manual's studies run as written."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import lsjm

ROOT = Path(__file__).parent.parent


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def test_the_readme_example(tmp_path):
    exec(examples("README.md")[0], names := {})
    assert names["fit"].info.converged and list(tmp_path.glob("*.png"))


@pytest.mark.parametrize(("number", "folder"), list(enumerate(["lazega", "s50", "ir90s"])))
def test_a_study_takes_under_15_lines(number, folder, data_dir, tmp_path):
    (tmp_path / folder).symlink_to(data_dir / folder)
    exec(code := examples("docs/choosing.md")[number], names := {})
    assert (
        len(code.splitlines()) < 15 and names["fit"].info.converged and list(tmp_path.glob("*.png"))
    )


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert all(getattr(lsjm, name) and name in reference for name in lsjm.__all__)
