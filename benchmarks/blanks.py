"""Test loss with blanks, beside other ways to treat them: python -m benchmarks.blanks"""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.markdown import markdown_table
from fewterms import SymbolicClassifier, SymbolicRegressor

_ROWS, _RIVALS = 200, ("complete rows", "medians", "IterativeImputer")


def losses(
    share: float, follows_target: bool, is_risk: bool, seed: int
) -> Iterator[tuple[float, float]]:
    """With each fit's seconds: ours, the rivals', and last the table without blanks.

    Two of four correlated columns have blanks. The test rows are complete.
    """
    rng = np.random.default_rng([2027, seed])
    X = pd.DataFrame(rng.normal(0.7 * rng.normal(size=(3000, 1)), 0.7, (3000, 4))).add_prefix("x")
    eta = X.x0 - 0.7 * X.x1 + 0.5 * np.abs(X.x2) + 0.3 * rng.normal() * X.x0**2
    y = (
        1 * (rng.random(3000) < expit(1.5 * eta - 1))
        if is_risk
        else pd.Series(rng.normal(eta, 0.7))
    )
    whole, target = X[:_ROWS], y[:_ROWS]
    chances = (
        2 * share * (expit(2 * (target - target.mean()) / target.std()) if follows_target else 0.5)
    )
    blanks = whole.assign(**{c: whole[c].mask(rng.random(_ROWS) < chances) for c in ("x0", "x2")})
    imputed = IterativeImputer(random_state=0).set_output(transform="pandas").fit_transform(blanks)
    for table in blanks, blanks.dropna(), blanks.fillna(blanks.median()), imputed, whole:
        model = (SymbolicClassifier if is_risk else SymbolicRegressor)(random_state=seed)
        start = time.process_time()
        model.fit(table, target[table.index])
        seconds = time.process_time() - start
        if is_risk:
            yield log_loss(y[_ROWS:], model.predict_proba(X[_ROWS:])), seconds
        else:
            yield np.mean((model.predict(X[_ROWS:]) - y[_ROWS:]) ** 2), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="half of them for a yes or no")
    rows, seeds = [], range(parser.parse_args().runs)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for share, follows in product((0.1, 0.4), (False, True)):
            found = np.array([list(losses(share, follows, seed % 2 == 1, seed)) for seed in seeds])
            logs = pd.DataFrame(np.log(found[:, :1, 0] / found[:, 1:-1, 0]))
            ratios = [
                f"{np.exp(m):.3f} ± {e:.3f}" for m, e in zip(logs.mean(), logs.sem(), strict=True)
            ]
            name = f"{share:.0%} {'by the target' if follows else 'at random'}"
            rows.append([name, *ratios, f"{found[:, 0, 1].sum() / found[:, -1, 1].sum():.1f}"])
    print(markdown_table(["blanks", *_RIVALS, "CPU time over a whole table's"], rows))


if __name__ == "__main__":
    main()
