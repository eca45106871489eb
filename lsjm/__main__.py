"""`python -m lsjm`: a demonstration, or a fit of your own files."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import lsjm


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
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    frame = frame.rename(columns=as_text).apply(
        lambda x: x if x.dtype.kind in "biuf" else x.astype(object).map(as_text)
    )
    frame.to_csv(path, index=False, encoding="utf-8-sig")


def analyse(given: argparse.Namespace) -> None:
    from matplotlib.figure import Figure

    out: Path = given.out
    names = [
        "positions.csv",
        "fit.lsjm",
        "positions.png",
        *["attributes_filled.csv"] * bool(given.attributes),
    ]
    inputs = {path.resolve() for path in (given.edges, given.attributes, given.nodes) if path}
    if clash := [name for name in names if (out / name).resolve() in inputs]:
        raise ValueError(f"{out / clash[0]} is an input, and would be overwritten. Change --out.")
    reading = {
        k: getattr(given, k)
        for k in (
            "nodes",
            "directed",
            "family",
            "weight",
            "header",
            "source",
            "target",
            "two_mode",
            "sheet",
        )
    }
    reading["weight"] = False if given.no_weight else given.weight
    views: list[Any] = (
        list(lsjm.networks(given.edges, layer=given.layer, **reading).values())
        if given.layer
        else [lsjm.network(given.edges, **reading)]
    )
    if given.attributes:
        views.append(lsjm.attributes(given.attributes, nodes=given.node_column))
    print(*views, sep="\n", flush=True)
    out.mkdir(parents=True, exist_ok=True)
    fit = lsjm.fit(*views, dim=given.dim, clusters=given.clusters, key=given.seed)
    print(fit)
    lsjm.save(fit, out / "fit.lsjm")
    write_table(fit.to_frame().reset_index(), out / "positions.csv")
    if given.attributes:
        import pandas as pd

        table = lsjm.impute(*views, fit=fit).table
        if not isinstance(table, pd.DataFrame):
            table = pd.DataFrame(
                table.toarray() if hasattr(table, "toarray") else table
            ).rename_axis("node")
        write_table(
            table.reset_index() if table.index.name else table, out / "attributes_filled.csv"
        )
    figure = Figure(figsize=(7, 5.6), layout="constrained")
    lsjm.plot.positions(fit, *views, color=given.color, ax=figure.subplots())
    figure.savefig(out / "positions.png", dpi=200)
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
