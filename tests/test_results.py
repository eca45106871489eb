"""Summaries, saved files, plots and the command line."""

import dataclasses
import json
import re
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lsjm
from lsjm.__main__ import main
from lsjm.analysis.imputation import Imputation

FIXTURES = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_a_fit_comes_back_whole_with_its_labels(karate_fit, tmp_path):
    labels = ("007", 7, ("a", 1), "é", 2.5, *range(100, 129))
    lsjm.save(fit := dataclasses.replace(karate_fit, labels=labels), tmp_path / "fit.lsjm")
    loaded = lsjm.load(tmp_path / "fit.lsjm")
    assert jax.tree.structure(loaded) == jax.tree.structure(fit) and loaded.nodes == labels
    jax.tree.map(np.testing.assert_array_equal, loaded, fit)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.lsjm"]


def test_a_failed_save_keeps_the_old_file(karate_fit, tmp_path, monkeypatch):
    (path := tmp_path / "fit").write_text("old")

    def fail(file, **_):
        file.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        lsjm.save(karate_fit, path)
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 1


def test_saving_keeps_a_file_s_permissions(karate_fit, tmp_path):
    (path := tmp_path / "private").touch(0o600)
    lsjm.save(karate_fit, path)
    assert path.stat().st_mode & 0o777 == 0o600 and lsjm.load(path).n_nodes == 34


def test_cut_and_newer_files_are_refused(tmp_path):
    (tmp_path / "cut").write_bytes((FIXTURES / "fit.lsjm").read_bytes()[:-40])
    with pytest.raises(ValueError, match="cut short"):
        lsjm.load(tmp_path / "cut")
    np.savez(
        tmp_path / "newer.npz",
        description=np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8),
    )
    with pytest.raises(ValueError, match="version 99.*Upgrade"):
        lsjm.load(tmp_path / "newer.npz")


@pytest.mark.parametrize("name", ["fit", "fit_mle", "fit_lsjm", "sample_posterior"])
def test_stored_fits_of_version_1_still_predict(name):
    expected = json.loads((FIXTURES / "predictions.json").read_text())[name]
    fit = lsjm.load(FIXTURES / f"{name}.lsjm")
    np.testing.assert_allclose(lsjm.predict_links(fit, [(0, 1), (5, 32)]), expected, rtol=1e-3)
    assert name in repr(fit)


def test_a_stored_fit_of_version_2_keeps_its_dispersion_and_unobserved_nodes():
    fit = lsjm.load(FIXTURES / "fit_version_2.lsjm")
    assert fit.info.unobserved.tolist() == [4, 0] and "dispersion" in repr(fit)


def test_a_stored_fit_of_version_1_resumes(karate):
    stored = lsjm.load(FIXTURES / "fit.lsjm")
    assert lsjm.fit(*karate, init=stored).info.converged


def test_other_stored_results_of_version_1_still_open():
    names = (
        "imputation",
        "validation",
        "selection",
        "goodness",
        "gaussians",
        "fit_factor_analysis",
    )
    imputation, validation, selection, goodness, gaussians, factors = (
        lsjm.load(FIXTURES / f"{x}.lsjm") for x in names
    )
    assert imputation.table.loc[33, "club"] == "Officer" and imputation.expected.shape == (34, 1)
    assert validation.predictions["value"].sum() == 78 and validation.folds.index.names == [
        "view",
        "fold",
    ]
    assert selection.best in selection.scores.index
    assert goodness.observed["degree"].sum() == 34
    assert gaussians.means.shape == (34, 2) and factors.views[0].noise_variances.shape == (4,)
    assert len(lsjm.plot.goodness_of_fit(goodness)) == 3
    assert lsjm.plot.validation(selection).get_xlabel() == "dim"
    assert (
        f"{validation.scores.loc[0, 'auc']:.3f}" in lsjm.plot.roc(validation).lines[1].get_label()
    )


def test_users_text_stays_text(karate, karate_fit):
    network = dataclasses.replace(
        karate_fit.views[0], coefficients=np.ones(1), covariate_names=("<script>",)
    )
    assert "&lt;script&gt;" in dataclasses.replace(karate_fit, views=(network,))._repr_html_()
    fit = dataclasses.replace(karate_fit, labels=tuple(rf"$\bad{k}$" for k in range(34)))
    ax = lsjm.plot.positions(fit, color=[r"$\x$", "_b"] * 17)
    ax.figure.canvas.draw()
    assert [entry.get_text() for entry in ax.get_legend().get_texts()] == [r"\$\x\$", "_b"]
    lsjm.plot.probability_matrix(fit).figure.canvas.draw()


def test_plots_show_the_fit_on_the_axes_given(karate):
    fit, row = lsjm.load(FIXTURES / "fit_lsjm.lsjm"), pyplot.subplots(1, 4)[1]
    assert lsjm.plot.positions(fit, *karate, color="club", loadings=True, ax=row[0]) is row[0]
    edges, nodes, ellipses = row[0].collections
    assert len(edges.get_segments()) == 78 and len(ellipses.get_offsets()) == 34
    np.testing.assert_allclose(np.sort(nodes.get_offsets(), 0), np.sort(fit.positions, 0))
    assert lsjm.plot.convergence(fit, ax=row[1]).lines[0].get_ydata()[-1] == fit.info.objective
    assert len(lsjm.plot.probabilities(fit, karate.network, ax=row[2]).patches) == 2
    assert lsjm.plot.probability_matrix(fit, ax=row[3]).images[0].get_array().shape == (34, 34)
    assert [ax.get_title() for ax in lsjm.plot.views(fit, karate.network)] == ["view 0", "view 1"]
    with pytest.raises(ValueError, match="'age'"):
        lsjm.plot.positions(fit, color="age")


def test_the_demonstration_runs(capsys):
    assert main([]) == 0
    assert "Officer" in capsys.readouterr().out


def test_the_command_line_writes_its_results(karate, tmp_path):
    names = ["=1+1", *(f"n{k}" for k in range(1, 34))]
    edges = [(names[i], names[j]) for i, j in np.argwhere(np.triu(karate.network.to_array()) == 1)]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    people = pd.DataFrame(
        {"node": names, "club": [*karate.attributes.to_frame()["club"][:33], None]}
    )
    people.to_csv(tmp_path / "people.csv", index=False)
    out = tmp_path / "out"
    assert (
        main(
            [
                str(tmp_path / "edges.csv"),
                "--attributes",
                str(tmp_path / "people.csv"),
                "--out",
                str(out),
            ]
        )
        == 0
    )
    assert "'=1+1" in pd.read_csv(out / "positions.csv")["node"].tolist()
    assert pd.read_csv(out / "attributes_filled.csv").iloc[[0, 33]].to_numpy().tolist() == [
        ["'=1+1", "Mr. Hi"],
        ["n33", "Officer"],
    ]
    assert (
        "=1+1" in lsjm.load(out / "fit.lsjm").nodes
        and pyplot.imread(out / "positions.png").std() > 0
    )


@pytest.fixture
def survey(karate, save):
    edges = np.argwhere(np.triu(karate.network.to_array()) == 1)
    rows = [
        [f"p{k}", ["02139", "94110"][k % 2], ["NA", "EU", "AS"][k % 3], "+-"[k > 9]]
        + [str(15 * 10**17 + 7 * k), f"{10 + k}%", f"{k / 4 - 2:.2f}", str(20 + k)]
        for k in range(34)
    ]
    rows[3][1] = rows[4][5] = rows[5][6] = rows[6][7] = ""
    people = "id,zip,region,rh,account,share,score,age\n" + "\n".join(map(",".join, rows))
    ties = save("from,to\n" + "".join(f"p{i},p{j}\n" for i, j in edges), "ties.csv")
    return [str(ties), "--attributes", str(save(people)), "--missing", ""], np.array(rows)


def test_the_command_line_returns_cells_as_they_were_typed(survey, tmp_path):
    arguments, rows = survey
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 0
    text = pd.read_csv(tmp_path / "out/attributes_filled.csv", dtype=str, keep_default_na=False)
    np.testing.assert_array_equal(text.to_numpy()[rows != ""], rows[rows != ""])
    filled = ",".join(text.to_numpy()[rows == ""])
    assert re.fullmatch(r"(02139|94110),\d\d%,-?\d\.\d\d,\d\d", filled)


@pytest.mark.parametrize("option", [["--color", "height"], ["--dim", "0"], ["--clusters", "99"]])
def test_the_command_line_checks_its_options_before_it_writes(survey, tmp_path, option):
    assert main([*survey[0], *option, "--out", str(tmp_path / "out")]) == 1
    assert not (tmp_path / "out").exists()


def test_the_command_line_reports_errors_in_one_line(tmp_path, capsys):
    assert main([str(tmp_path / "absent.csv"), "--out", str(tmp_path)]) == 1
    error = capsys.readouterr().err
    assert "absent.csv" in error and error.count("\n") == 1


def test_a_table_with_unusual_columns_comes_back_whole(tmp_path):
    days = pd.date_range("2020-01-01", periods=3)
    columns = {"day": days, "wait": days - days[0], "time": days.time, "month": days.to_period("M")}
    table = pd.DataFrame(
        columns | {"band": pd.cut([1, 2, 3], 2), "n": pd.array([1, None, 2], "Int64")}
    )
    lsjm.save(Imputation(np.zeros(3), table, range(3)), tmp_path / "table")
    pd.testing.assert_frame_equal(lsjm.load(tmp_path / "table").table, table)
