"""Gollini and Murphy's results on several networks over the same nodes."""

from collections.abc import Mapping

import pandas as pd
from tqdm import tqdm

import lsjm
from paper_replication.common import COLORS, Result, Settings, fitted_auc, grid, summarize

PUBLISHED = {
    ("pairs", "LSJM"): (0.09, 0.06),
    ("pairs", "LSM"): (0.18, 0.07),
    ("nodes", "LSJM"): (0.24, 0.20),
}


def _apart_and_merged(networks: Mapping[str, lsjm.Network]) -> Result:
    """Rows: separate fits; each view around the merged positions; fitted probabilities."""
    merged, (figure, axes) = lsjm.fit_lsjm(*networks.values()), grid(3, len(networks) + 1)
    lsjm.plot.views(merged, *networks.values(), ax=axes[1, :-1])
    lsjm.plot.positions(merged, labels=False, ax=axes[1, -1]).set_title("LSJM")
    rows = {}
    for view, (name, net) in enumerate(networks.items()):
        alone = lsjm.fit_lsm(net)
        lsjm.plot.positions(alone, net, labels=False, ax=axes[0, view]).set_title(f"LSM, {name}")
        lsjm.plot.roc(alone, net, label=name, ax=axes[0, -1]).set_title("LSM")
        axes[1, view].set_title(f"LSJM, {name}")
        lsjm.plot.probabilities(merged, net, view=view, ax=axes[2, view]).set_title(f"LSJM, {name}")
        lsjm.plot.roc(merged, net, view=view, label=name, ax=axes[2, -1]).set_title("LSJM")
        rows[name] = {"LSM auc": fitted_auc(alone, net), "LSJM auc": fitted_auc(merged, net, view)}
        rows[name] |= merged.to_frame(view).loc["intercept"].add_prefix("intercept ").to_dict()
    return pd.DataFrame(rows).T, figure


def monks_waves(settings: Settings) -> Result:
    """The monks at three times."""
    return _apart_and_merged(
        {f"time {wave}": lsjm.datasets.monks(wave).network for wave in (1, 2, 3)}
    )


def yeast_views(settings: Settings) -> Result:
    """Genetic and physical interactions of yeast proteins, with each pair counted twice."""
    return _apart_and_merged(lsjm.datasets.yeast(directed=True)._asdict())


def yeast_validation(settings: Settings) -> Result:
    """10-fold misclassification with pairs hidden, and with nodes hidden in one view."""
    yeast, rows = lsjm.datasets.yeast(), []
    cases = [*PUBLISHED, ("pairs", "lsjm.fit"), ("nodes", "lsjm.fit")]
    for by, name in tqdm(cases, leave=False):
        estimator = lsjm.fit if name == "lsjm.fit" else lsjm.fit_lsjm
        groups = [(net,) for net in yeast] if name == "LSM" else [yeast]
        runs = [
            pd.concat(
                lsjm.cross_validate(estimator, *views, by=by, key=key, progress=False).scores
                for views in groups
            )
            for key in settings.keys[:10]
        ]
        for view, label in enumerate(yeast._fields):
            scores = pd.DataFrame([run.iloc[view] for run in runs])
            row = {"hidden": by, "view": label, "estimator": name} | summarize(
                scores["misclassification"]
            )
            row["published"] = PUBLISHED.get((by, name), (None, None))[view]
            rows.append(
                row
                | {
                    "no links": scores["baseline_misclassification"].mean(),
                    "auc": scores["auc"].mean(),
                }
            )
    table = pd.DataFrame(rows).set_index(["hidden", "view", "estimator"]).sort_index()
    figure, axes = grid(1, 1, (6.5, 4.2))
    shown = table[["mean", "published", "no links"]].rename(columns={"mean": "ours"})
    shown.set_axis([", ".join(key) for key in table.index])[::-1].plot.barh(
        ax=axes[0, 0], color=COLORS, xlabel="misclassification"
    )
    return table, figure
