"""Input that is easily read as another network or table: it is read right, or refused."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import lsjm

GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
PATH = {("a", "b"): 2, ("b", "c"): 3, ("c", "d"): 5}
NUMBERED = {(1, 2): 2, (2, 3): 3, (3, 4): 5}
PAJEK = '*Vertices 4\n1 "a"{0}\n2 "b"{0}\n3 "c"\n4 "d"\n*Edges\n1 2 2{1}\n2 3 3\n3 4 5{1}\n'
PARTITION = "\n*Partition side\n*Vertices 4\n1\n1\n2\n2\n*Vector size\n*Vertices 4\n.5\n1\n2\n4\n"
NESTED = GRAPHML.format(
    '<key id="w" attr.name="weight" attr.type="int"><default>5</default></key>'
    '<graph edgedefault="undirected"><node id="a"/><node id="b"><graph edgedefault="undirected">'
    '<node id="c"/><node id="d"/><edge source="c" target="d"/></graph></node>'
    '<edge source="a" target="b"><data key="w">2</data></edge>'
    '<edge source="b" target="c"><data key="w">3</data></edge></graph>'
)
GEXF = """<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="mutual">
<attributes class="node"><attribute id="0" title="pet" type="string"><default>cat</default>
</attribute></attributes><nodes><node id="a"><attvalues><attvalue for="0" value="dog"/></attvalues>
</node><node id="b"><nodes><node id="c"/><node id="d"/></nodes>
<edges><edge source="c" target="d" weight="5"/></edges></node></nodes>
<edges><edge source="a" target="b" weight="2"/><edge source="b" target="c" weight="3"/></edges>
</graph></gexf>"""


def ties(net):
    values = np.nan_to_num(net.to_array())
    cells = np.argwhere(np.triu(values) if net.symmetric else values)
    order = sorted if net.symmetric else list
    return {tuple(order((net.nodes[i], net.column_nodes[j]))): values[i, j] for i, j in cells}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("out.x", "% sym positive\n1 2\t2\t100\n2 3\t3\t200\n3 4\t5\t300\n", NUMBERED),
        ("x.txt", "1 2 2\n2\t3\t3\n3\t4 5\n", NUMBERED),
        ("x.txt", "1\t2\t2\n2\t3\t3\n3 4 5\n", NUMBERED),
        ("x.txt", "a b\t2\nb c\t3\nc d\t5\n", PATH),
        ("x.txt", "source target weight\na\tb\t2\nb\tc\t3\nc\td\t5\n", PATH),
        ("x.csv", "# from, to, year, weight\n1,2,1999,2\n2,3,2001,3\n3,4,2003,5\n", NUMBERED),
        ("x.txt", "# weight target source\n2 b a\n3 c b\n5 d c\n", PATH),
        ("x.csv", "#source,target,weight\na,b,2\nb,c,3\nc,d,5\n", PATH),
        ("x.csv", "# Survey, wave 2, raw\nsource,target,weight\na,b,2\nb,c,3\nc,d,5\n", PATH),
        ("x.csv", "count,destination,origin\n2,b,a\n3,c,b\n5,d,c\n", PATH),
        ("x.csv", "index,citing,cited,n\n0,1,2,2\n1,2,3,3\n2,3,4,5\n", NUMBERED),
        ("x.txt", "# Directed graph\n1 2 2\n2 1 2\n2 3 3\n3 2 3\n3 4 5\n4 3 5\n", NUMBERED),
        ("x.net", PAJEK.format(" 0.1 0.2 0.5 box ic Red bc Black", " c Blue"), PATH),
        ("x.paj", "*Network one\n" + PAJEK.format(" ic Red", "") + PARTITION, PATH),
        ("x.txt", "# from -> to\n1 2 2\n2 3 3\n3 4 5\n", NUMBERED),
        ("x.txt", "# Edges from to\n1 2 2\n2 3 3\n3 4 5\n", NUMBERED),
        ("x.csv", "edge ID,source,target,n\n0,1,2,2\n1,2,3,3\n2,3,4,5\n", NUMBERED),
        ("x.graphml", NESTED, PATH),
        ("x.gexf", GEXF, PATH),
    ],
)
def test_ordinary_files_give_their_counts(save, name, text, expected):
    net = lsjm.network(save(text, name), family="poisson")
    assert (ties(net), net.directed) == (expected, False)


def test_the_caller_s_direction_beats_symmetry(save):
    assert lsjm.network(save("# Directed graph\n1 2\n2 1\n"), directed=True).n_edges == 2


def test_a_two_mode_list_with_times_is_not_a_matrix(save):
    path = save("% bip positive\n1 1 4 100\n1 2 1 200\n2 3 2 300\n", "out.x")
    net = lsjm.network(path, two_mode=True, family="poisson")
    assert ties(net) == {(1, 1): 4, (1, 2): 1, (2, 3): 2}


def test_node_values_in_graph_files(save):
    assert lsjm.attributes(save(GEXF, "x.gexf")).to_frame()["pet"].sort_index().tolist() == [
        "dog",
        *["cat"] * 3,
    ]
    table = lsjm.attributes(save(PAJEK.format(" .1 .2 ic Red", "") + PARTITION, "x.paj"))
    assert table.columns == ("side", "size")
    assert_allclose(table.to_array(), [[1, 0.5], [1, 1], [2, 2], [2, 4]], rtol=1e-6)


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-16", "cp1250"])
@pytest.mark.parametrize("ending", ["graphml", "gexf"])
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, ending, encoding):
    path = tmp_path / f"x.{ending}"
    getattr(nx, f"write_{ending}")(nx.Graph([("Łódź", "Plzeň")]), path, encoding=encoding)
    assert lsjm.network(path).nodes == ("Łódź", "Plzeň")


def test_gml_exponents(save):
    text = 'graph [ node [ id 0 label "a 1e5" ] node [ id 1 label "b" ] '
    path = save(text + "edge [ source 0 target 1 weight 2e-05 ] ]", "x.gml")
    assert ties(lsjm.network(path, family="gaussian")) == {("a 1e5", "b"): pytest.approx(2e-5)}


@pytest.mark.filterwarnings("ignore:.*boolean.*:RuntimeWarning")
@pytest.mark.parametrize("ending", ["graphml", "gml", "pajek"])
def test_bipartite_files_of_igraph(tmp_path, ending):
    graph = igraph.Graph.Bipartite([0, 1, 0, 1, 1], [(0, 1), (0, 3), (2, 4)])
    graph.vs["name"] = list("axbyz")
    getattr(graph, f"write_{ending}")(path := str(tmp_path / f"x.{ending.replace('pajek', 'net')}"))
    assert set(ties(lsjm.network(path, two_mode=True))) == {("a", "x"), ("a", "y"), ("b", "z")}


def test_a_binary_network_ignores_the_weights_of_a_matrix_market_file(save):
    text = "%%MatrixMarket matrix coordinate integer symmetric\n3 3 2\n2 1 2\n3 2 4\n"
    assert ties(lsjm.network(save(text, "x.mtx"))) == {(0, 1): 1, (1, 2): 1}


@pytest.mark.parametrize(
    "names", [list("GHIJK"), ["V1", "V2", "V3", "V4", "V5"], ["to", "from", "a", "b", "c"]]
)
def test_a_square_frame_is_a_matrix_whatever_its_names(save, names):
    ring = pd.DataFrame(nx.to_numpy_array(nx.cycle_graph(5)), names, names)
    forms = ring, ring.reset_index(), pl.DataFrame(ring.to_dict("list")), save(ring.to_csv())
    for form in (*forms, save(ring.to_csv(index=False), "top.csv")):
        net = lsjm.network(form)
        assert (list(net.nodes), net.n_edges) == (names, 5)


def test_a_layer_of_one_way_ties_is_directed_like_the_others():
    edges = pd.DataFrame({"from": [1, 2, 2, 3], "to": [2, 1, 3, 1], "wave": [1, 1, 1, 2]})
    assert ties(lsjm.networks(edges, layer="wave")[2]) == {(3, 1): 1}


def test_polars_row_numbers_and_categories():
    edges = pl.DataFrame({"a": list("xyz"), "b": list("yzw")}, dict.fromkeys("ab", pl.Categorical))
    assert set(ties(lsjm.network(edges.with_row_index()))) == {("x", "y"), ("y", "z"), ("w", "z")}
    people = pl.DataFrame({"who": list("wxyz"), "room": ["7", "12", "7", "3"]}).cast(pl.Categorical)
    table = lsjm.attributes(people.with_row_index())
    assert (table.nodes, table.columns, table.families) == (
        tuple("wxyz"),
        ("room",),
        ("categorical",),
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.graphml", GRAPHML.format("<graph/><graph/>"), "several networks"),
        ("x.paj", 2 * ("*Network n\n" + PAJEK.format("", "")), "several networks"),
        ("x.net", "*Vertices 2\n1 Ann Lee\n2 Bo\n*Edges\n1 2\n", "needs quote marks"),
        ("x.net", "*Vertices 2\n*Edges\n1 3\n", "ties only among them"),
        ("x.csv", "source,target,label\na,b,1\na,c,0\nb,c,1\n", "weight='label'"),
        ("x.csv", "source,target,knows\na,b,yes\na,c,no\n", "weight='knows'"),
        ("x.csv", "source,target,weight\na,b,1\na,c,0\nc,d,unknown\n", "row 3 has 'unknown'"),
        ("x.csv", "source,target,tie\na,b,Y\nb,c,N\n", "may not be edges"),
        ("x.csv", '"from","to"\n"ann","bo"\n"di",NA\n', "a node or mean nobody"),
        ("x.csv", "from,to\nann,bo\ndi,NA\ned,NA\n", "a node or mean nobody"),
        ("x.csv", "id,a,b\n1,1,2\n2,2,3\n3,3,4\n", "source= and target="),
        ("x.txt", "20 1 2\n40 2 3\n60 3 4\n80 1 2\n", "source= and target="),
        ("x.txt", "1 2 3\n2 3 4\n3 4 1\n4 1 2\n", "a row of its own"),
        ("x.csv", "v1,v2\nv2,v3\nv3,v1\n", "header=True or header=False"),
        ("x.csv", "node1,node2\nnode3,node4\n", "header=True or header=False"),
        ("x.csv", "source,target\n1,2\n4,NA\n", "apart from 'NA'"),
        ("x.csv", "source,target\n1,2\n#2,3\n", "apart from '#2'"),
        ("x.csv", "source,target\nann,bo\nAnn,cy\n", "letter case"),
        ("x.csv", 'source,target\na,b\n"Big,c\nc,d\n"Big,e\ne,f\n', "quote mark before 'Big,c'"),
        ("x.sif", "a pp b\nb pd c\nc pp d\n", "source= and target="),
        ("x.txt", "Old Town New Port\nOld Town East End\nNew Port Mill Lane\n", "Quote names"),
        ("x.csv", "ego,friend1,friend2\n1,2,3\n2,1,3\n3,2,1\n", "a row of its own"),
        ("x.csv", "who,best,next\n1,2,3\n2,1,4\n3,2,5\n4,5,1\n5,4,2\n", "a row of its own"),
        ("x.txt", "1 2\n2 3 2\n3 4 3\n", "line 1 does not have the usual 3"),
        ("x.txt", "a b\nb c 2\nc d 3\n", "line 1 does not have the usual 3"),
        ("x.txt", "1 2 1 100\n2 3 1 200\n3 4 1 300\n1 4 1 400\n", "matrix or an edge list"),
        ("x.csv", ",a,b,Total\na,0,1,1\nb,1,0,1\nTotal,1,1,2\n", "totals"),
    ],
)
def test_what_could_be_another_network_is_refused(save, name, text, message):
    with pytest.raises(ValueError, match=message):
        lsjm.network(save(text, name))


@pytest.mark.parametrize(
    "text",
    [
        "from,to,year\n1,2,1999\n",
        "1 2 1082040961\n2 3 1082155839\n",
        "a b {'weight': 2}\nb c {'weight': 3}\n",
    ],
)
def test_counts_are_not_guessed_from_other_numbers(save, text):
    with pytest.raises(ValueError, match="weight="):
        lsjm.network(save(text), family="poisson")


def test_columns_can_be_chosen_by_number(save, data_dir):
    assert set(ties(lsjm.network(save("a pp b\nb pd c\n"), source=0, target=2))) == {
        ("a", "b"),
        ("b", "c"),
    }
    with pytest.raises(ValueError, match="source= and target="):
        lsjm.network(data_dir / "school/contacts.tsv.gz")
    assert lsjm.network(data_dir / "school/contacts.tsv.gz", source=1, target=2).n_nodes == 242


def test_a_graph_s_weights_of_zero_are_not_taken_for_ties():
    graph = nx.Graph([(0, 1, {"weight": 1, "cost": 0}), (1, 2, {"weight": 0, "cost": -1})])
    assert ties(lsjm.network(graph)) == {(0, 1): 1}
    graph.add_edge(2, 3, weight=-1)
    with pytest.raises(ValueError, match="weight=False"):
        lsjm.network(graph)


def test_an_unlabelled_matrix_needs_an_order_that_the_user_gave():
    edges, x = [("b", "a"), ("c", "a")], np.add.outer([0.0, 1, 2], [0, 1, 2])
    for options in ({"covariates": x}, {"missing": x > 2}):
        with pytest.raises(ValueError, match="no labels.*nodes="):
            lsjm.network(edges, **options)
    with pytest.raises(ValueError, match="no labels.*nodes="):
        lsjm.network(nx.Graph([(2, 0), (1, 0)]), covariates=x)
    assert lsjm.network(edges, nodes=list("cba"), covariates=x).covariates[0, 0, 1] == 1
    assert lsjm.network([(3, 1), (2, 1)], covariates=x).covariates[0, 0, 1] == 1


@pytest.mark.parametrize(
    ("heading", "labels"), [("student", [1, 2, 3, 4, 5]), ("who", list("abcde"))]
)
@pytest.mark.parametrize("change", [lambda x: x.sort_values("age"), lambda x: x[x["age"] > 31]])
def test_sorting_and_filtering_keep_values_with_their_nodes(heading, labels, change):
    people = change(pd.DataFrame({heading: labels, "age": [35, 31, 33, 39, 32.5]}))
    assert lsjm.attributes(people).to_frame().loc[labels[3], "age"] == pytest.approx(39)


def test_row_numbers_are_not_chosen_over_a_column_that_could_be_the_labels(save):
    people = pd.DataFrame({"student": [2, 3, 5, 6], "age": [35, 31, 33, 39]})
    shuffled = pd.DataFrame({"age": [35, 31, 33, 39], "student": [2, 0, 3, 1]})
    for table in (people.sort_values("age"), save(people.to_csv()), shuffled):
        with pytest.raises(ValueError, match="nodes='student'"):
            lsjm.attributes(table)
    assert lsjm.attributes(people[::-1], nodes=people.index[::-1]).nodes == (3, 2, 1, 0)
    assert lsjm.attributes(shuffled, nodes=shuffled["student"]).nodes == (2, 0, 3, 1)
    assert lsjm.attributes(save(people.to_csv()), nodes="student").columns == ("age",)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("name,age,boss\nAnn,31,1\nBo,45,0\nKasumi,39,1\n", ("Ann", "Bo", "Kasumi")),
        ("# name,age,sex\nann,31,f\nbo,45,m\ncy,39,m\n", ("ann", "bo", "cy")),
        ("# who age\nann 31\nbo 45\ncy 39\n", ("ann", "bo", "cy")),
        ("# Survey, raw\nwho,age\nann,31\nbo,45\ncy,39\n", ("ann", "bo", "cy")),
        ("who,2019,2020\nann,31,32\nbo,45,46\ncy,39,40\n", ("ann", "bo", "cy")),
    ],
)
def test_no_row_of_a_table_is_lost(save, text, nodes):
    table = lsjm.attributes(save(text))
    assert table.nodes == nodes
    assert_allclose(table.to_array()[:, 0], [31, 45, 39], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann,31,f\nbo,45,m\ncy,39,m\n", "names the columns"),
        ("id age sex\n1 31 f\n2 m\n3 39 m\n", "line 3"),
        ("id,age\n1,31\n2,45\nSource: a survey,\n", "note or a node"),
        ("id,region\n1,EU\n2,NA\n3,AS\n", "'NA' could mark.*missing="),
        ("student,age\n1,31\n3,47\n4,52\n", "nodes='student'"),
        ("name age\nAnn Lee 31\nBo Ng 25\nCy Wu 47\n", "quote names"),
        ("id,rh\n1,+\n2,-\n3,+\n", "'-' could mark.*missing="),
    ],
)
def test_what_could_be_another_table_is_refused(save, text, message):
    with pytest.raises(ValueError, match=message):
        lsjm.attributes(save(text))


def test_marks_of_missing_values(save):
    def unobserved(table, **options):
        return np.isnan(lsjm.attributes(table, **options).to_array()).sum(0).tolist()

    path = save("id,region,age\n1,EU,31\n2,NA,-99\n3,AS,40\n4,,52\n")
    assert unobserved(path, missing="") == [1, 0]
    assert unobserved(path, missing=["NA", -99]) == [2, 1]
    assert unobserved(save('"id","region"\n1,"EU"\n2,NA\n3,"AS"\n')) == [1]
    assert unobserved(save("id,sex,smokes\n1,F,NO\n2,NA,NA\n3,M,YES\n")) == [1, 1]
    assert unobserved(
        {"region": ["EU", "NA", "EU"], "rh": list("+-+"), "sex": ["f", "NA", "m"]}
    ) == [0, 0, 1]


@pytest.mark.parametrize("codes", [(1, 2), (-1, 1), (0, 100), (0.5, 2.5)])
def test_two_values_are_binary_however_they_are_coded(codes):
    values = [codes[0], codes[1], np.nan, codes[0]]
    table = lsjm.attributes(np.array(values))
    assert (table.families, table.levels) == (("bernoulli",), (codes,))
    assert_array_equal(table.to_array()[:, 0], values)


def test_a_column_of_many_levels_is_kept():
    countries = [f"c{k % 70}" for k in range(700)]
    assert lsjm.attributes({"country": countries}).kinds[0].levels == 70


@pytest.mark.parametrize(
    ("ends", "labels", "message"),
    [
        (["007", "100", "101"], [7, 100, 101], "Spell them alike"),
        (["Ann", "Bo", "Cy"], ["ann", "Bo", "Cy"], "Spell them alike"),
        ([0, 1, 2], [1, 2, 3], "from 0, and another from 1"),
        ([1, 2, 3], [0, 1, 2], "from 0, and another from 1"),
    ],
)
def test_views_that_spell_or_number_their_nodes_differently_are_not_joined(ends, labels, message):
    net, table = lsjm.network(list(zip(ends, ends[1:]))), lsjm.attributes([0, 1, 1], nodes=labels)
    for views in ((net, table), (table, net)):
        with pytest.raises(ValueError, match=message):
            lsjm.fit(*views)


def test_whole_matrices_obey_the_size_limit():
    ties = scipy.sparse.eye_array(20_000, k=1)
    table = lsjm.attributes(ties)
    for call in (lsjm.network(ties).to_array, table.to_array, table.to_frame):
        with pytest.raises(ValueError, match="over the limit"):
            call()


def test_ends_in_the_index_and_layers_in_front():
    edges = pd.DataFrame([(*pair, x) for pair, x in PATH.items()], columns=["s", "t", "weight"])
    for frame in (edges.set_index("s"), edges.groupby(["s", "t"])["weight"].sum()):
        assert ties(lsjm.network(frame, family="poisson")) == PATH
    edges.insert(0, "round", [1, 1, 2])
    for layer in ("round", 0):
        assert ties(lsjm.networks(edges, layer=layer)[2]) == {("c", "d"): 1}


def test_filtered_and_stacked_frames_keep_their_names_and_numbers():
    people = pd.DataFrame({"name": list("abcd"), "pay": [1200, 950, 1_000_000, 5]})
    assert lsjm.attributes(people[2:]).nodes == ("c", "d")
    stacked = pd.concat([people[:2], people[2:].reset_index(drop=True)])
    assert lsjm.attributes(stacked).to_frame()["pay"].to_dict() == dict(people.to_numpy())
