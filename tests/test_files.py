"""Files in the forms that other programs save them."""

import gzip
import unicodedata

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import lsjm

NAN = np.nan
NAMES = ("007", "Ann Lee", "NA", "Zoë")
COUNTS = np.array([[NAN, 2, 0, 0], [1, NAN, 3, 0], [0, 0, NAN, 1], [0, 0, 0, NAN]])
EDGES = "source,target,weight\n007,Ann Lee,2\nAnn Lee,007,1\nAnn Lee,NA,3\nNA,Zoë,1\n"
MATRIX = ",007,Ann Lee,NA,Zoë\n007,0,2,0,0\nAnn Lee,1,0,3,0\nNA,0,0,0,1\nZoë,0,0,0,0\n"
TABLE = "id,height,smokes\n007,1.5,yes\nAnn Lee,NA,no\nNA,1.75,no\nZoë,2,\n"


def rows(text):
    return [line.split(",") for line in text.splitlines()]


def quoted(text, separator):
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows(text))


def assert_is_the_sample(net):
    assert (net.nodes, net.directed) == (NAMES, True)
    assert_array_equal(net.to_array(), COUNTS)


FORMS = {
    "plain": lambda text: text,
    "Excel, UTF-8": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel, Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "Excel, Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Excel, German": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "quoted": lambda text: quoted(text, ","),
    "quoted, with spaces": lambda text: quoted(text, " "),
    "padded": lambda text: text.replace(",", " , "),
    "trailing separators": lambda text: text.replace("\n", ",\n") + ",,,\n",
    "title": lambda text: "Survey of 2020\n\n" + text,
    "comments": lambda text: "# made by hand\n" + text + "% the end\n",
    "code fence": lambda text: f"```csv\n{text}```\n",
    "separate accents": lambda text: unicodedata.normalize("NFD", text),
    "no-break space": lambda text: text.replace(" ", "\xa0", 1),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("text", [EDGES, MATRIX], ids=["edges", "matrix"])
def test_network_forms(save, text, form):
    assert_is_the_sample(lsjm.network(save(FORMS[form](text)), family="poisson"))


@pytest.mark.parametrize("form", FORMS)
def test_table_forms(save, form):
    table = lsjm.attributes(save(FORMS[form](TABLE)))
    assert (table.nodes, table.families) == (NAMES, ("gaussian", "bernoulli"))
    assert_allclose(table.to_array(), [[1.5, 1], [NAN, 0], [1.75, 0], [2, NAN]], rtol=1e-6)


@pytest.mark.parametrize("text", [EDGES, MATRIX], ids=["edges", "matrix"])
def test_workbook_with_a_margin_and_two_sheets(tmp_path, text):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        for name, content in {"ties": text, "people": TABLE}.items():
            cells = pd.DataFrame(rows(content))
            cells.to_excel(book, sheet_name=name, header=False, index=False, startrow=2, startcol=1)
    assert_is_the_sample(lsjm.network(path, family="poisson", sheet="ties"))
    assert lsjm.attributes(path, sheet="people").nodes == NAMES
    with pytest.raises(ValueError, match="'ties', 'people'.*sheet="):
        lsjm.network(path)


def test_gzip(save):
    path = save(gzip.compress(EDGES.encode()), "edges.csv.gz")
    assert_is_the_sample(lsjm.network(path, family="poisson"))


PATHS = {
    "no header": ("1 2\n2 3\n", (1, 2, 3), False),
    "R write.csv": ('"","a","b"\n"1",1,2\n"2",2,3\n', (1, 2, 3), False),
    "R write.table": ('"from" "to"\n"1" "x" "y"\n"2" "y" "z"\n', ("x", "y", "z"), False),
    "R round numbers": ("from,to\n9,1e+05\n1e+05,100001\n", (9, 100000, 100001), False),
    "R mangled names": ('"","X1","X2","X3"\n"1",0,1,0\n"2",1,0,1\n"3",0,1,0\n', (1, 2, 3), False),
    "R matrix": ('"a" "b" "c"\n"a" NA 1 0\n"b" 1 NA 1\n"c" 0 1 NA\n', ("a", "b", "c"), False),
    "column names only": ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", ("a", "b", "c"), False),
    "bare matrix": ("0.0 1.0 0.0\n0.0 0.0 1.0\n0.0 0.0 0.0\n", (0, 1, 2), True),
    "pandas floats": ("source,target\n1.0,2.0\n2.0,3.0\n", (1, 2, 3), False),
    "pandas unnamed columns": ("0,1\nx,y\ny,z\n", ("x", "y", "z"), False),
    "SNAP": ("# Directed graph: a.txt\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n", (0, 1, 2), True),
    "KONECT": ("% asym unweighted\n% 2 3 3\n1 2 \n2 3 \n", (1, 2, 3), True),
    "Gephi": ("Source,Target,Type,Id,Label\n1,2,Directed,0,\n2,3,Directed,1,\n", (1, 2, 3), True),
}


@pytest.mark.parametrize("name", PATHS)
def test_a_path_of_three_nodes(save, name):
    text, nodes, directed = PATHS[name]
    net = lsjm.network(save(text))
    assert (tuple(net.nodes), net.directed, net.n_edges) == (nodes, directed, 2)
    assert net.to_array()[0, 1] == net.to_array()[1, 2] == 1


@pytest.mark.parametrize(
    ("header", "last", "label"),
    [("", "5,9", 9), ("source,target\n", "5,007", "007"), ("source,target\n", "5,x", "x")],
)
def test_long_lists_keep_a_late_odd_label(save, header, last, label):
    text = header + "".join(f"{k},{k + 1}\n" for k in range(10**6, 10**6 + 70_000)) + last
    net = lsjm.network(save(text))
    assert (net.n_nodes, net.n_edges) == (70_003, 70_001)
    assert label in net.nodes


def test_layers_and_unobserved_pairs(save):
    path = save("source,target,layer\n1,1e+05,work\n1,2,home\n")
    views = lsjm.networks(path, missing=save("source,target\n2,100000\n", "unknown.csv"))
    assert_array_equal(views["work"].to_array(), [[NAN, 0, 1], [0, NAN, NAN], [1, NAN, NAN]])
    assert views["home"].nodes == (1, 2, 100000)


def test_covariate_matrix_from_a_file(save):
    net = lsjm.network(save(EDGES), covariates={"calls": save(MATRIX, "calls.csv")})
    assert_array_equal(net.covariates[0], np.nan_to_num(COUNTS))


@pytest.mark.parametrize("text", [TABLE, "name\n" + "\n".join(NAMES)])
def test_nodes_from_a_file(save, text):
    net = lsjm.network([("Zoë", "007")], nodes=str(save(text)))
    assert (net.nodes, net.n_edges) == (NAMES, 1)


def test_a_list_of_nodes_needs_a_heading(save):
    with pytest.raises(ValueError, match="heading or a node"):
        lsjm.network([("b", "c")], nodes=save("a\nb\nc\n"))


def test_matrix_market(save, tmp_path):
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(np.nan_to_num(COUNTS)))
    assert_is_the_sample(lsjm.network(tmp_path / "m.mtx", family="poisson", nodes=save(TABLE)))
    assert lsjm.attributes(tmp_path / "m.mtx", nodes=save(TABLE)).nodes == NAMES


@pytest.mark.parametrize(
    ("library", "ending"),
    [("networkx", ending) for ending in ("graphml", "gexf", "gml", "net")]
    + [("igraph", ending) for ending in ("graphml", "gml", "net")],
)
def test_graph_formats(tmp_path, library, ending):
    graph = nx.from_numpy_array(np.nan_to_num(COUNTS), create_using=nx.DiGraph, nodelist=NAMES)
    path, writer = str(tmp_path / f"g.{ending}"), "write_" + ending.replace("net", "pajek")
    if ending != "net":
        nx.set_node_attributes(graph, dict(zip(NAMES, (0.5, 1.5, 2.5, 3.5))), "score")
    if library == "igraph":
        getattr(igraph.Graph.from_networkx(graph, vertex_attr_hashable="name"), writer)(path)
    else:
        getattr(nx, writer)(graph, path)
    assert_is_the_sample(lsjm.network(path, family="poisson"))
    if ending != "net":
        table = lsjm.attributes(path)
        assert (table.nodes, table.columns) == (NAMES, ("score",))


GEPHI = {
    "gexf": """<?xml version='1.0' encoding='UTF-8'?>
<gexf xmlns="http://gexf.net/1.3" version="1.3" xmlns:viz="http://gexf.net/1.3/viz">
<graph defaultedgetype="directed" mode="static">
<attributes class="node" mode="static"><attribute id="a" title="age" type="integer"/></attributes>
<nodes>
<node id="Zoë" label="Zoë"><attvalues><attvalue for="a" value="31"/></attvalues>
<viz:size value="10.0"/></node>
<node id="007" label="007"><attvalues><attvalue for="a" value="45"/></attvalues>
<viz:size value="10.0"/></node>
</nodes><edges><edge id="0" source="Zoë" target="007"/></edges></graph></gexf>""",
    "gml": """graph\n[\n Creator "Gephi"\n directed 1
 node\n [\n id 0\n label "Zoë"\n graphics\n [\n x 1.5\n y -2.0\n ]\n age "31"\n ]
 node\n [\n id 1\n label "007"\n graphics\n [\n x 0.5\n y 3.0\n ]\n age "45"\n ]
 edge\n [\n id 0\n source 0\n target 1\n value 1.0\n ]\n]""",
}


@pytest.mark.parametrize("ending", GEPHI)
def test_gephi_drawing_is_not_data(save, ending):
    path = save(GEPHI[ending], f"g.{ending}")
    net, table = lsjm.network(path), lsjm.attributes(path)
    assert (net.nodes, net.directed, net.n_edges) == (("Zoë", "007"), True, 1)
    assert_allclose(table.to_array(), [[31], [45]], rtol=1e-6)
    assert "how the nodes are drawn" in repr(table)


@pytest.mark.parametrize(
    "ties",
    ["*Arcs\n1 2\n*Edges\n2 3", "*Arcslist\n1 2\n*Edgeslist\n2 3", "*Matrix\n0 1 0\n0 0 1\n0 1 0"],
)
def test_pajek_sections(save, ties):
    net = lsjm.network(save(f"*Vertices 3\n{ties}\n", "g.net"))
    assert_array_equal(net.to_array(), [[NAN, 1, 0], [0, NAN, 1], [0, 1, NAN]])


def test_two_mode_files(save):
    for path in (
        save("% bip unweighted\n1 1\n1 2\n2 3\n", "out.clubs"),
        save(",x,y,z\na,1,1,0\nb,0,0,1\n"),
        save("*Vertices 5 2\n*Edges\n1 3\n1 4\n2 5\n", "g.net"),
    ):
        assert_array_equal(lsjm.network(path, two_mode=True).to_array(), [[1, 1, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ('"","name","x"\n"1","a",1\n"2","b",2\n"3","NA",5\n', ("a", "b", "NA")),
        ('"","pid","x"\n"1",11,1\n"2",12,2\n"3",17,5\n', (11, 12, 17)),
        ('"x"\t"y"\n"a"\t1\tNA\n"b"\t2\tNA\n"c"\t5\tNA\n', ("a", "b", "c")),
        ("Id,Label,timeset,x\n4,a,,1\n5,b,,2\n6,c,,5\n7,d,,\n", (4, 5, 6, 7)),
        ("person,x\n007,1\n008,2\n017,5\n", ("007", "008", "017")),
        ("id,x\na,1\nb,2\nc,5\nTotal,8\n", ("a", "b", "c")),
        ("id,x\nBP,1\nEni,2\nTotal,5\n", ("BP", "Eni", "Total")),
        ("id,x\na,1%\nb,2%\nc,5%\n", ("a", "b", "c")),
    ],
)
def test_tables_find_their_labels(save, text, nodes):
    table = lsjm.attributes(save(text))
    assert (table.nodes, table.columns) == (nodes, ("x",))
    assert_array_equal(table.to_array()[:3, 0], [1, 2, 5])


def test_a_column_that_is_not_chosen_is_not_checked(save):
    path = save("id,grade,x\na,1,1\nb,2,0\nc,K,1\n")
    assert lsjm.attributes(path, columns=["x"]).columns == ("x",)
    assert lsjm.attributes(path, families={"grade": "categorical"}).levels[0] == ("1", "2", "K")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table"),
        ("ann,bo\ncy,di\n", "header=True or header=False"),
        ("source,target\n1,2\n2,\n", "Edge 2 lacks"),
        ("source,target\n1,2\n2,3\n3,4\n4,5,6\n", "line 5"),
        ("source,target\n1,2,4\n1,3,4\n", "Give every column a heading"),
        ("source,target\n1.0,2\n2.0,3\n", "one number in two ways"),
        ('source,target,weight\n1,2,"1,200"\n', "decimal mark or a thousands separator"),
        (MATRIX.replace("\nZoë", "\nZoe"), r"rows have \['Zoe'\].*two_mode=True"),
        (MATRIX.replace(",3,", ",x,"), "Row 2, column 3 of the matrix has 'x'"),
        (",a,b,c\na,,1,\nb,1,,1\nc,,1,\n", "Write 0 for no tie"),
        (b"PK\x03\x04\x00\x00", "not plain text"),
    ],
)
def test_unclear_networks_are_refused(save, text, message):
    with pytest.raises(ValueError, match=message):
        lsjm.network(save(text))


@pytest.mark.parametrize("ending", ["csv.gz", "xlsx", "mtx", "graphml", "gexf", "gml", "net"])
def test_a_damaged_file_is_named(save, ending):
    with pytest.raises(ValueError, match=f"Could not read .*broken.{ending}"):
        lsjm.network(save("not that format", f"broken.{ending}"))


def test_a_table_needs_a_header(save):
    with pytest.raises(ValueError, match="names the columns"):
        lsjm.attributes(save("1,f,31\n2,m,45\n3,f,28\n"))
    with pytest.raises(ValueError, match="header of one row"):
        lsjm.attributes(save("Who,,Body,\nid,sex,age,kg\n1,f,31,60\n2,m,45,80\n"))


@pytest.mark.parametrize(
    ("name", "n_nodes", "n_edges", "directed"),
    [
        ("lazega/advice.csv", 71, 892, True),
        ("lazega/friendship.csv", 71, 575, True),
        ("lazega/cowork.csv", 71, 1104, True),
        ("s50/wave1.csv", 50, 113, True),
        ("monks/samplike.csv", 18, 88, True),
        ("yeast_ppi/PPIphy.csv", 67, 95, False),
        ("cora/edges.csv", 2708, 5278, False),
        ("github/edges.csv.gz", 37700, 289003, False),
    ],
)
def test_real_networks(data_dir, name, n_nodes, n_edges, directed):
    path = data_dir / name
    net = lsjm.network(path, nodes=next(path.parent.glob("nodes.csv*")))
    assert (net.n_nodes, net.n_edges, net.directed) == (n_nodes, n_edges, directed)


def test_real_tables(data_dir):
    lawyers = lsjm.attributes(data_dir / "lazega/nodes.csv")
    assert lawyers.nodes == tuple(range(1, 72))
    assert [lawyers.families.count(name) for name in ("bernoulli", "categorical")] == [3, 2]
    words = lsjm.attributes(data_dir / "cora/features.mtx.gz", nodes=data_dir / "cora/nodes.csv")
    assert (words.n_nodes, words.n_attributes, words.to_array().sum()) == (2708, 1433, 49216)


def test_real_counts_with_covariates(data_dir):
    edges, nodes, dyads = (data_dir / f"ir90s/{name}.csv" for name in ("edges", "nodes", "dyads"))
    net = lsjm.network(edges, nodes=nodes, covariates=dyads, family="poisson")
    assert (net.n_nodes, net.n_edges) == (130, 203)
    assert net.covariate_names == ("exports", "distance", "shared_igos", "polity_int")
    table = pd.read_csv(dyads)
    pairs = tuple(pd.Index(net.nodes).get_indexer(table[end]) for end in ("source", "target"))
    assert_array_equal(net.to_array()[pairs], table["conflicts"])
    assert_allclose(net.covariates[0][pairs], table["exports"], rtol=1e-6)


def _edges(source="{}", target="{}", rest="", mark=",", end="\n"):
    ends = [(k * 7 % 997, k * 11 % 991) for k in range(3000)]
    lines = (
        mark.join(filter(None, (source.format(a), target.format(b), rest.format(1 + (a + b) % 3))))
        for a, b in ends
    )
    return "".join(line + end for line in lines)


def _names(pattern):
    return lambda k: pattern.format(k).strip('" ')


LONG = {
    "numbers": ("source,target\n" + _edges(), int),
    "unusual headings": ("citing\tcited\n" + _edges(mark="\t", end="\r\n"), int),
    "no header": (_edges(mark=" ", rest="{}"), int),
    "no header, with words": (_edges(rest="{},kind"), int),
    "no header, names": (_edges("n{}", "n{}"), _names("n{}")),
    "leading zeros": ("from,to\n" + _edges("{:03}", "{:03}"), _names("{:03}")),
    "like exponents": ("from,to\n" + _edges("{}e2", "{}e2"), _names("{}e2")),
    "past 32 bits": ("from,to\n" + _edges("9000000{}", "9000000{}"), lambda k: int(f"9000000{k}")),
    "long names": (
        "From,To,weight\n" + _edges('"Zoë, no. {} "', '"Zoë, no. {}"', "{}"),
        _names("Zoë, no. {}"),
    ),
    "R write.csv": ('"","from","to"\n' + _edges('"1",{}'), int),
    "thousands": ("from;to;weight\n" + _edges(mark=";", rest="{}.000,0"), int),
    "pandas unnamed columns": ("0,1\n" + _edges("n{}", "n{}"), _names("n{}")),
    "19 digits": (
        "from,to\n" + _edges(*["1000000000000000{:03}"] * 2),
        _names("1000000000000000{:03}"),
    ),
    "a heading that recurs": (
        "user,film,n,kind\n" + _edges("u{}", "u{}", "{},film"),
        _names("u{}"),
    ),
    "a header respelled": ('"from","to"\n' + _edges() + "from, to", int),
    "an empty row": ("from,to\n" + _edges() + ",\n", int),
    "pasted twice": (2 * ("from,to\n" + _edges("n{}", "n{}")), _names("n{}")),
}


@pytest.mark.parametrize("name", LONG)
def test_long_lists_hold_the_edges_that_were_written(save, name):
    text, label = LONG[name]
    net = lsjm.network(save(text), directed=True)
    ends = {(k * 7 % 997, k * 11 % 991) for k in range(3000)}
    found = {(net.nodes[i], net.nodes[j]) for i, j in np.argwhere(net.to_array() == 1)}
    assert found == {(label(i), label(j)) for i, j in ends if i != j}


def test_a_late_long_name_is_not_cut(save):
    name = "a name that is far longer than all those above it"
    assert name in lsjm.network(save("from,to\n" + _edges("n{}", "n{}") + f"n1,{name}\n")).nodes


@pytest.mark.parametrize("late", ["7", "n/a", '"7 000"'])
def test_a_long_table_keeps_every_digit_and_a_late_odd_cell(save, late):
    values = np.random.default_rng(0).normal(size=300)
    lines = [f"{k:03},{x!r},{k % 5}\n" for k, x in enumerate(values.tolist())]
    table = lsjm.attributes(save("id,x,y\n" + "".join(lines) + f"300,0,{late}\n")).origin.table
    assert_array_equal(table["x"][:300], values)
    assert_array_equal(table["y"][299:], [4, {"7": 7, "n/a": NAN, '"7 000"': 7000}[late]])


def test_a_row_of_unobserved_cells_keeps_its_place(save):
    assert lsjm.attributes(save("x,y\n1.5,2\n,NA\n,\n2.5,4\n")).n_nodes == 3


def test_long_lists_keep_the_spelling_of_layers_and_trim_unobserved_pairs(save):
    text = _edges("n{} ", "n{}", "2020.1") + _edges("n{}", "m{}", "2020.10")
    path, unknown = (
        save("from,to,wave\n" + text),
        save("from,to\n" + _edges("n{} ", "m{}"), "u.csv"),
    )
    waves = lsjm.networks(path, layer="wave", missing=unknown)
    assert list(waves) == ["2020.1", "2020.10"] and waves["2020.10"].n_edges == 0


def test_a_table_keeps_labels_after_a_margin_and_late_truth_values(save):
    lines = [f",,{k:03},{'' if k < 120 else ['TRUE', 'FALSE'][k % 2]}\n" for k in range(130)]
    table = lsjm.attributes(save(",,who,x\n" + "".join(lines)))
    assert table.nodes[7] == "007" and table.levels == (("FALSE", "TRUE"),)
