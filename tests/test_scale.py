"""Sampled pair sums, large node numbers and several devices."""

import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.sparse

import lsjm
from lsjm.analysis.scores import auc
from lsjm.estimators.progress import progress_bar


@pytest.fixture(scope="module")
def split():
    return lsjm.hold_out(lsjm.simulate.sparse(0, n_nodes=800, n_edges=8000, dim=2).network, 0.1)


@pytest.mark.parametrize("estimator", [lsjm.fit, lsjm.fit_mle, lsjm.fit_lsjm])
def test_sampled_fits_predict_as_well_as_exact_ones(estimator, split):
    exact, sampled, again = (estimator(split.train, dim=2, sampled=x) for x in (False, True, True))
    assert sampled.sampled and not exact.sampled
    np.testing.assert_array_equal(sampled.positions, again.positions)
    first, second = (
        auc(split.values, lsjm.predict_links(fit, split.pairs)) for fit in (exact, sampled)
    )
    assert second > first - 0.005


def test_a_progress_bar_shows_only_when_it_may(karate, capsys):
    shown = lsjm.fit_mle(karate.network, dim=2, progress=True)
    assert "step" in capsys.readouterr().err
    traced = jax.jit(lambda: lsjm.fit_mle(karate.network, dim=2, progress=True))()
    assert capsys.readouterr().err == ""
    assert lsjm.gram_error(shown, traced) < 1e-4


def test_the_fits_of_a_silent_validation_are_silent(karate):
    bars = []

    def estimator(net):
        with progress_bar(None, 1) as bar:
            bars.append(bar.disable)
        return lsjm.fit_mle(net, dim=2)

    lsjm.cross_validate(estimator, karate.network, folds=2, progress=False)
    estimator(karate.network)
    assert bars == [True, True, False]


def test_an_interrupt_ends_a_fit_that_would_run_for_hours(split, monkeypatch):
    interrupt = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    monkeypatch.setattr("tqdm.tqdm.update", lambda *_: interrupt.ident or interrupt.start())
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            lsjm.fit_mle(split.train, dim=2, sampled=True, max_steps=10**7, progress=True)
    finally:
        interrupt.cancel()
        signal.signal(signal.SIGINT, usual)


def test_a_large_network_learns_that_its_nodes_fall_into_groups():
    size, rng = 10_000, np.random.default_rng(0)
    rows, columns = rng.integers(size, size=(2, 8 * size))
    columns = np.where(rng.random(len(rows)) < 0.8, columns - columns % 4 + rows % 4, columns)
    ties = scipy.sparse.csr_array((rows != columns, (rows, columns)), (size, size))
    fit = lsjm.fit(lsjm.network(ties + ties.T), dim=3, max_steps=80, progress=False)
    groups = np.asarray(fit.positions).reshape(-1, 4, 3)
    # Under a normal prior, a sixth of the variance stays within the groups.
    assert groups.var(0).mean() < 0.03 * groups.var() and fit.memberships is None


def test_pairs_past_32_bits_and_results_past_memory():
    size = 100_000
    ends = np.array([[size - 1, size - 2], [size - 3, 70_000], [5, size - 1], [60_000, 90_000]])
    half = scipy.sparse.csr_array((np.ones(4), ends.T), (size, size))
    net = lsjm.network(half + half.T)
    split = lsjm.hold_out(net, 0.5)
    assert split.train.n_edges == 2 and split.values.sum() == 2
    assert {tuple(pair) for pair in split.pairs[split.values > 0]} <= {
        tuple(sorted(pair)) for pair in ends
    }
    fit = lsjm.Fit(jax.numpy.arange(size)[:, None] / size, (lsjm.NetworkParameters(),))
    np.testing.assert_allclose(lsjm.predict_links(fit, ends[:1]), jax.nn.sigmoid(1.0), rtol=1e-4)
    assert lsjm.top_links(fit, net, 1, nodes=[size - 1])["partner"].item() in range(
        size - 50, size - 2
    )
    with pytest.raises(ValueError, match=r"predict_links\(fit, pairs\)"):
        lsjm.predict_links(fit)


def run_workers(tmp_path, n_processes, n_devices):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
    environment |= {"JAX_NUM_CPU_DEVICES": str(n_devices), "JAX_PLATFORMS": "cpu"}
    command = [
        sys.executable,
        str(Path(__file__).with_name("worker.py")),
        str(port),
        str(n_processes),
    ]
    workers = [
        subprocess.Popen([*command, str(k), str(tmp_path)], env=environment)
        for k in range(n_processes)
    ]
    try:
        assert [worker.wait(200) for worker in workers] == [0] * n_processes
    finally:
        for worker in workers:
            worker.kill()
    return [dict(np.load(tmp_path / f"{k}.npz")) for k in range(n_processes)]


@pytest.mark.parametrize(("n_processes", "n_devices"), [(1, 4), (2, 1)])
def test_sharded_fits_equal_those_on_one_device(tmp_path, n_processes, n_devices):
    for result in run_workers(tmp_path, n_processes, n_devices):
        np.testing.assert_allclose(result["sharded"], result["alone"], atol=2e-3)
        assert result["held"].max() < 1.5 * result["listed"] / (n_processes * n_devices)
