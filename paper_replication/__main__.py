"""`python -m paper_replication [RESULT ...] [--out DIR] [--quick]`"""

import argparse
import sys
import time
from pathlib import Path

from matplotlib import pyplot

from paper_replication import facebook, several_views, simulations, single_view
from paper_replication.common import Settings

RESULTS = (
    facebook.table_1,
    facebook.figure_4,
    simulations.figure_2,
    simulations.figure_3,
    simulations.theorem_1,
    simulations.theorem_2,
    single_view.link_curves,
    single_view.monks,
    single_view.with_attributes,
    several_views.monks_waves,
    several_views.yeast_views,
    several_views.yeast_validation,
)


def main() -> None:
    known = {result.__name__: result for result in RESULTS}
    parser = argparse.ArgumentParser("python -m paper_replication", description=__doc__)
    parser.add_argument("results", nargs="*", metavar="RESULT", help=f"any of: {' '.join(known)}")
    parser.add_argument("--out", type=Path, default=Path("replication"), metavar="DIR")
    parser.add_argument("--quick", action="store_true", help="smaller, with few replications")
    parser.add_argument("--mice", type=int, default=1, metavar="N", help="replications of MICE")
    given = parser.parse_args()
    if unknown := set(given.results) - set(known):
        parser.error(f"unknown result {min(unknown)!r}; choose from {', '.join(known)}")
    given.out.mkdir(parents=True, exist_ok=True)
    pyplot.switch_backend("agg")
    failed = []
    for name in given.results or known:
        start = time.perf_counter()
        try:
            table, figure = known[name](Settings(given.quick, given.mice))
        except OSError as error:
            print(f"{name} has no data: {error}", file=sys.stderr)
            failed.append(name)
            continue
        table.to_csv(given.out / f"{name}.csv", float_format="%.4g")
        figure.savefig(given.out / f"{name}.png", dpi=110)
        pyplot.close(figure)
        print(f"\n{name} ({time.perf_counter() - start:.0f} s): {known[name].__doc__}")
        print(table.round(3).to_string() if len(table) <= 40 else f"{len(table)} rows", flush=True)
    if failed:
        sys.exit(f"Not drawn: {', '.join(failed)}")


if __name__ == "__main__":
    main()
