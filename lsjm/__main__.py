"""`python -m lsjm`: a demonstration, or a fit of your own files."""

import argparse
import io
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import lsjm
from lsjm.model.pytree import replace

FORMULA = re.compile(r"\s*(?![-+][\d.,]*(\d[eE][-+]?\d+)? ?%?\Z)[=+\-@]")
"""Text that a spreadsheet would run, which a plain number or a lone sign is not."""
READING = ("nodes", "directed", "family", "header", "two_mode", "sheet")


def demonstrate() -> None:
    """Hide some of the karate club's ties and allegiances, and predict them."""
    from lsjm.analysis.scores import auc

    net, att = lsjm.datasets.karate()
    split, clubs = lsjm.hold_out(net, 0.15), att.to_frame()
    unknown = list(range(2, net.n_nodes, 5))
    partial = lsjm.attributes(clubs.drop(index=unknown).reindex(clubs.index))
    fit = lsjm.fit(split.train, partial)
    print("Zachary's karate club, with 15% of the pairs and 7 members' clubs hidden\n")
    print(fit, end="\n\n")
    guesses = lsjm.impute(split.train, partial, fit=fit).table
    print("member  predicted club  true club")
    for member in unknown:
        print(f"{member:>6}  {guesses.loc[member, 'club']:<14}  {clubs.loc[member, 'club']}")
    chances, pairs = np.asarray(lsjm.predict_links(fit, split.pairs)), split.pairs
    print(f"\nThe likeliest of the hidden pairs (AUC {auc(split.values, chances):.2f} over all)")
    for row in np.argsort(-chances)[:5]:
        truth = "friends" if split.values[row] else "not friends"
        print(f"{pairs[row, 0]:>6} and {pairs[row, 1]:<3} {chances[row]:.2f}  {truth}")
    print("\nFor your own data: python -m lsjm EDGES [--attributes FILE] --out DIR")


def write_table(frame: Any, path: Path) -> None:
    """A CSV file in which text that a spreadsheet would run starts with a quote mark."""

    def as_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and FORMULA.match(cell)
        return f"'{cell}" if is_formula else cell

    frame = frame.rename(columns=as_text).apply(
        lambda x: x if x.dtype.kind in "biuf" else x.astype(object).map(as_text)
    )
    frame.to_csv(path, index=False, encoding="utf-8-sig")


def check_options(given: argparse.Namespace, names: list[str]) -> None:
    out: Path = given.out
    inputs = {path.resolve() for path in (given.edges, given.attributes, given.nodes) if path}
    if clash := [name for name in names if (out / name).resolve() in inputs]:
        raise ValueError(f"{out / clash[0]} is an input, and would be overwritten. Change --out.")
    folder = next(path for path in (out.resolve(), *out.resolve().parents) if path.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{folder} is not a folder that can be written to. Change --out.")
    for path in (out / name for name in names):
        if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"{path} cannot be replaced. Change --out.")
    if (given.node_column or given.missing is not None) and not given.attributes:
        raise ValueError("--node-column and --missing describe the table. Give --attributes too.")


def read_views(given: argparse.Namespace) -> list[Any]:
    reading = {name: getattr(given, name) for name in READING}
    reading["weight"] = False if given.no_weight else given.weight
    for end in ("source", "target"):
        column = getattr(given, end)
        reading[end] = int(column) if column and column.isdigit() else column
    views: list[Any] = (
        list(lsjm.networks(given.edges, layer=given.layer, **reading).values())
        if given.layer
        else [lsjm.network(given.edges, **reading)]
    )
    if given.attributes:
        table = lsjm.attributes(given.attributes, nodes=given.node_column, missing=given.missing)
        views.append(as_typed(table, given.attributes, given.node_column))
    colors = list(views[-1].columns) if given.attributes else []
    colors += ["cluster"] if given.clusters else []
    if given.color not in (None, *colors):
        raise ValueError(f"--color {given.color} is none of the modelled columns, {colors[:20]}.")
    return views


def as_typed(table: Any, path: Path, label: str | None) -> Any:
    """The view over the file's own text, so that 1.50 and 3 are written back as they were."""
    from lsjm.data.files.graphs import GRAPH_READERS
    from lsjm.data.files.opening import format_of
    from lsjm.data.files.sheets import read_sheet
    from lsjm.data.files.tables import table_cells

    if format_of(path) in (*GRAPH_READERS, ".mtx"):
        return table
    text = table_cells(read_sheet(path, None), label, ())[0]
    return replace(table, origin=table.origin._replace(table=text))


def analyse(given: argparse.Namespace) -> None:
    """Everything is worked out first, so that an error leaves the folder as it was."""
    import pandas as pd
    from matplotlib.figure import Figure

    names = ["positions.csv", "fit.lsjm", "positions.png"]
    names += ["attributes_filled.csv"] if given.attributes else []
    check_options(given, names)
    views = read_views(given)
    print(*views, sep="\n", flush=True)
    fit = lsjm.fit(*views, dim=given.dim, clusters=given.clusters, key=given.seed)
    print(fit)
    tables = {"positions.csv": fit.to_frame().reset_index()}
    if given.attributes:
        table = lsjm.impute(*views, fit=fit).table
        if not isinstance(table, pd.DataFrame):
            values = table.toarray() if hasattr(table, "toarray") else table
            table = pd.DataFrame(values).rename_axis("node")
        tables["attributes_filled.csv"] = table.reset_index() if table.index.name else table
    figure, picture = Figure(figsize=(7, 5.6), layout="constrained"), io.BytesIO()
    lsjm.plot.positions(fit, *views, color=given.color, ax=figure.subplots())
    figure.savefig(picture, dpi=200, format="png")

    out: Path = given.out
    out.mkdir(parents=True, exist_ok=True)
    lsjm.save(fit, out / "fit.lsjm")
    (out / "positions.png").write_bytes(picture.getvalue())
    for name, table in tables.items():
        write_table(table, out / name)
    print(f"Wrote {', '.join(names)} to {out}")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m lsjm",
        description="Fit a network file. With no arguments, show an example.",
        epilog="Where a message names an argument, such as directed=True, use its option.",
    )
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("edges", nargs="?", type=Path, metavar="EDGES", help="an edge list, matrix or graph file")
    add("--attributes", type=Path, metavar="FILE", help="a table with a row for each node")
    add("--out", type=Path, metavar="DIR", help="the folder for the results")
    add(
        "--nodes",
        type=Path,
        metavar="FILE",
        help="a table of all the nodes, isolated ones included",
    )
    add("--node-column", metavar="COLUMN", help="the attribute table's column of node labels")
    add("--missing", action="append", metavar="MARK", help="marks an unobserved attribute")
    add("--family", default="bernoulli", choices=list(lsjm.FAMILIES), help="of the ties")
    add("--directed", action=switch, help="by default, read from the data")
    add("--header", action=switch, help="whether the first row of EDGES names its columns")
    add("--two-mode", action=switch, help="sources and targets are different sets of nodes")
    for name, holds in (
        ("source", "senders"),
        ("target", "receivers"),
        ("weight", "values"),
        ("layer", "views"),
    ):
        add(f"--{name}", metavar="COLUMN", help=f"the column of EDGES that holds the {holds}")
    add("--no-weight", action="store_true", help="take every row as a plain tie")
    add("--sheet", help="which sheet of EDGES to read")
    add("--dim", type=int, help="the most dimensions")
    add("--clusters", type=int, help="how many clusters to find")
    add("--color", metavar="COLUMN", help="the attribute to colour the figure by")
    add("--seed", type=int, default=0)
    given = parser.parse_args(arguments)
    if given == parser.parse_args([]):
        demonstrate()
        return 0
    if given.edges is None or given.out is None:
        parser.error("give both EDGES and --out DIR")
    if given.weight and given.no_weight:
        parser.error("give either --weight or --no-weight")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"warning: {message}", file=sys.stderr
            )
            analyse(given)
    except (ValueError, TypeError, OSError, ImportError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
