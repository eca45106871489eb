"""The public networks, and their download from a server on this machine."""

import functools
import hashlib
import http.server
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lsjm
from lsjm import datasets
from lsjm.datasets import download

EGO = {
    "0.feat": b"5 1 0\n3 0 0\n9 1 0\n",
    "0.edges": b"5 9\n9 5\n",
    "0.featnames": b"0 gender;anonymized feature 7\n1 locale;anonymized feature 2\n",
}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder of a loopback server with a tiny ego network. The registry lists nothing else."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        address, lines = f"http://127.0.0.1:{server.server_port}", []
        for name, content in EGO.items():
            (folder / name).write_bytes(content)
            lines.append(f"facebook/{name} {hashlib.sha256(content).hexdigest()} {address}/{name}")
        (tmp_path / "registry.txt").write_text("\n".join(lines))
        monkeypatch.setattr(download, "REGISTRY", tmp_path / "registry.txt")
        monkeypatch.setenv("LSJM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("LSJM_DATA", raising=False)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield folder
        server.shutdown()
        thread.join()


def test_download_happens_once(served):
    net, table = datasets.facebook(0)
    assert (net.nodes, net.n_edges, table.columns) == ((5, 3, 9), 1, ("gender 7",))
    assert net.to_array()[0, 2] == 1
    for path in served.iterdir():
        path.unlink()
    assert datasets.facebook(0).network.nodes == net.nodes


@pytest.mark.parametrize("fault", ["absent", "changed"])
def test_failed_download_says_what_to_do(served, tmp_path, fault, monkeypatch):
    monkeypatch.setattr(download, "RETRIES", 0)
    (served / "0.feat").unlink()
    if fault == "changed":
        (served / "0.feat").write_bytes(b"1 0 0\n")
    with pytest.raises(OSError, match=r"(?s)Could not download facebook/0.feat.*set LSJM_DATA"):
        datasets.facebook(0)
    assert not (tmp_path / "cache/facebook/0.feat").exists()


def test_a_download_is_tried_again(served, monkeypatch):
    (served / "0.feat").unlink()
    monkeypatch.setattr("time.sleep", lambda _: (served / "0.feat").write_bytes(EGO["0.feat"]))
    assert datasets.facebook(0).network.n_edges == 1


def test_folder_without_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("LSJM_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="PPInet.RData.*unset LSJM_DATA"):
        datasets.yeast()


def test_unknown_choices():
    with pytest.raises(ValueError, match="The egos are"):
        datasets.facebook(1)
    with pytest.raises(ValueError, match="wave must be"):
        datasets.monks(4)


def test_karate():
    net, table = datasets.karate()
    assert (net.n_nodes, net.n_edges, net.directed) == (34, 78, False)
    assert (table.columns, table.to_array().sum()) == (("club",), 17)


def test_registry_has_the_hashes_of_the_real_files(data_dir):
    for name, digest, _ in map(str.split, download.REGISTRY.read_text().splitlines()):
        assert digest == "sha256:" + hashlib.sha256((data_dir / name).read_bytes()).hexdigest()


@pytest.mark.usefixtures("data_dir")
def test_the_eight_circles():
    circles = map(datasets.facebook, datasets.CIRCLES)
    assert [(net.n_nodes, net.n_edges, table.n_attributes) for net, table in circles] == [
        (347, 2519, 56),
        (755, 30025, 66),
        (792, 14024, 100),
        (1045, 26749, 153),
        (547, 4813, 58),
        (227, 3192, 87),
        (159, 1693, 55),
        (170, 1656, 37),
    ]


def test_monks_equal_their_edge_list(data_dir):
    net, table = datasets.monks(2, ranked=True)
    listed = lsjm.network(data_dir / "monks/samplk2.csv", family="ordinal")
    assert_array_equal(net.to_array(), listed.to_array())
    people = pd.read_csv(data_dir / "monks/nodes.csv")
    assert net.nodes == table.nodes == tuple(people["name"])
    assert_array_equal(table.to_array()[:, 1], people["cloisterville"])
    assert datasets.monks().network.n_edges == 88


def test_yeast_equals_its_edge_lists(data_dir):
    for net, name, n_edges in zip(datasets.yeast(), ("PPIgen", "PPIphy"), (147, 95)):
        listed = lsjm.network(data_dir / f"yeast_ppi/{name}.csv", nodes=net)
        assert (net.n_nodes, net.n_edges) == (67, n_edges)
        assert np.array_equal(net.to_array(), listed.to_array(), equal_nan=True)
