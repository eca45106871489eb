"""The accuracy of `lsjm.fit` at its defaults: `python -m benchmarks.scorecard [PART ...]`."""

from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import lsjm
from benchmarks import baselines, networks
from benchmarks.harness import main, report
from lsjm.analysis.scores import auc


def _regressions(adjacency: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A logistic regression of each column on the other columns and all the neighbours' means."""
    filled = np.where(np.isnan(values), np.nanmean(values, 0), values)
    means = adjacency @ filled / np.maximum(adjacency.sum(1, keepdims=True), 1)
    result = filled.copy()
    for column, target in enumerate(values.T):
        design, seen = np.hstack([np.delete(filled, column, 1), means]), ~np.isnan(target)
        if 0 < target[seen].mean() < 1:
            model = LogisticRegression(max_iter=500).fit(design[seen], target[seen])
            result[:, column] = model.predict_proba(design)[:, 1]
    return result


def imputation() -> None:
    """AUC on 5% of the Facebook egos' attribute cells, over 10 replications."""
    rows = {}
    for ego in lsjm.datasets.CIRCLES:
        (net, att), scores = lsjm.datasets.facebook(ego), []
        for seed in range(100, 110):
            split = lsjm.hold_out(att, 0.05, key=seed)
            fit = lsjm.fit(net, split.train, progress=False)
            guesses = {
                "impute": lsjm.impute(net, split.train, fit=fit).expected,
                "predict_attributes": np.asarray(lsjm.predict_attributes(fit)),
                "regression": _regressions(
                    np.nan_to_num(net.to_array()), np.asarray(split.train.to_array())
                ),
            }
            scores.append(
                {k: auc(split.values, x[split.rows, split.columns]) for k, x in guesses.items()}
            )
        rows[ego] = pd.DataFrame(scores).mean()
        report(f"ego {ego}", **rows[ego])
    report("mean", **pd.DataFrame(rows).mean(axis=1))


def _link_scores(name: str, seeds: int, noise: bool = True) -> None:
    scores = []
    for seed in range(100, 100 + seeds):
        train, features, pairs, truth = networks.split(*networks.read(name), seed)
        net = lsjm.network(train)
        tables = {"network": (), "with_attributes": (lsjm.attributes(features),)}
        if noise:
            # The same columns, each dealt out to the nodes at random.
            shuffled = np.random.default_rng(seed).permuted(csr_array(features).toarray(), axis=0)
            tables["with_noise"] = (lsjm.attributes(csr_array(shuffled)),)
        guesses: dict[str, Any] = {
            k: lsjm.predict_links(lsjm.fit(net, *x, progress=False), pairs)
            for k, x in tables.items()
        }
        guesses["adamic_adar"], guesses["spectral"] = (
            baselines.adamic_adar(train, pairs),
            baselines.spectral(train, pairs),
        )
        guesses["cosine"] = baselines.neighbour_cosine(train, features, pairs)
        scores.append({key: auc(truth, guess) for key, guess in guesses.items()})
    report(name, **pd.DataFrame(scores).mean())


def egos() -> None:
    """Link AUC on 10% of the edges and as many non-edges, over 3 splits."""
    for ego in lsjm.datasets.CIRCLES:
        _link_scores(f"ego{ego}", 3)


def citations() -> None:
    """The same on Cora, over 3 splits, and PubMed, over one."""
    _link_scores("cora", 3)
    _link_scores("pubmed", 1, noise=False)


def simulations() -> None:
    """The paper's design with n = 200, over 10 replications, with dim four times too large."""
    pairs = np.column_stack(np.triu_indices(200, 1))
    dense, thin = (-0.75, -0.25), (-2.25, -0.75)
    designs = [(d, q, "bernoulli", dense) for d in (2, 4) for q in (10, 100)]
    designs += [(d, 100, family, thin) for d in (2, 4) for family in ("bernoulli", "gaussian")]
    for dim, width, family, effects in designs:

        def replicate(key: Any, design: Any = (dim, width, family, effects)) -> dict[str, Any]:
            dim, width, family, effects = design
            sim = lsjm.simulate.joint(
                key, n_nodes=200, dim=dim, n_attributes=width, family=family, effect_range=effects
            )
            truth, fit = lsjm.predict_links(sim.truth, pairs), lsjm.fit(*sim.views, dim=4 * dim)
            lower, upper = lsjm.link_intervals(fit, pairs)
            options: Any = {"dim": dim, "ridge": 0.0, "standardize": False, "max_steps": 300}
            rivals = jax.vmap(
                lambda weight: lsjm.predict_links(
                    lsjm.fit_mle(*sim.views, weight=weight, **options), pairs
                )
            )
            return {
                "guesses": (
                    truth,
                    lsjm.predict_links(fit, pairs),
                    rivals(np.array([0.25, 0.5, 1, 2, 4, 8])),
                ),
                "coverage": ((lower < truth) & (truth < upper)).mean(),
                "right": fit.dims_in_use == dim,
            }

        runs = jax.jit(jax.vmap(replicate))(jax.random.split(jax.random.key(100), 10))
        truth, ours, theirs = (
            logit(np.array(x, float).clip(1e-12, 1 - 1e-7)) for x in runs["guesses"]
        )
        error, best = (
            np.mean((ours - truth) ** 2),
            np.mean((theirs - truth[:, None]) ** 2, (0, 2)).min(),
        )
        name = f"d={dim} q={width} {family} {'thin' if effects == thin else 'dense'}"
        report(
            name,
            logit_error=error,
            fit_mle=best,
            ratio=error / best,
            coverage=float(runs["coverage"].mean()),
            right_dims=f"{runs['right'].sum()}/10",
        )


def yeast() -> None:
    """10-fold validation of the genetic and physical views, over 5 splits."""
    views = lsjm.datasets.yeast()
    for by in ("pairs", "nodes"):
        for estimator in (lsjm.fit, lsjm.fit_lsjm):
            runs = (
                lsjm.cross_validate(estimator, *views, by=by, key=k, progress=False)
                for k in range(100, 105)
            )
            scores: Any = sum(run.scores for run in runs) / 5
            report(
                f"{by}, {estimator.__name__}",
                **{k: scores[k].round(3).tolist() for k in ("auc", "misclassification")},
            )


def clusters() -> None:
    """Sampson's three groups of monks."""
    net, att = lsjm.datasets.monks()
    for wanted in (3, range(1, 7)):
        found = lsjm.fit(net, clusters=wanted).to_frame()["cluster"]
        table = pd.crosstab(found, att.to_frame()["group"])
        report(f"clusters={wanted}", found=len(table), misplaced=18 - table.max(axis=1).sum())


def new_nodes() -> None:
    """A tenth of each ego's nodes placed by attributes alone, and by links alone."""
    for ego in lsjm.datasets.CIRCLES:
        net, att = lsjm.datasets.facebook(ego)
        ties, values = np.nan_to_num(net.to_array()), np.asarray(att.to_array())
        order = np.random.default_rng(100).permutation(len(ties))
        ties, values, old = ties[order][:, order], values[order], 9 * len(ties) // 10
        fit = lsjm.fit(
            lsjm.network(ties[:old, :old]), lsjm.attributes(values[:old]), progress=False
        )
        by_attributes = lsjm.place_nodes(fit, lsjm.attributes(values))
        by_links = lsjm.place_nodes(fit, lsjm.network(ties))
        links, cells = ties[old:, :old], values[old:]
        guesses = {
            "link_AUC": (links, lsjm.predict_links(by_attributes)[old:, :old]),
            "degree": (links, ties[:old, :old].sum(0)),
            "attribute_AUC": (cells, lsjm.predict_attributes(by_links)[old:]),
            "column_means": (cells, values[:old].mean(0)),
        }
        report(
            f"ego {ego}",
            **{
                k: auc(x.ravel(), np.broadcast_to(guess, x.shape).ravel())
                for k, (x, guess) in guesses.items()
            },
        )


if __name__ == "__main__":
    main(imputation, egos, citations, simulations, yeast, clusters, new_nodes)
