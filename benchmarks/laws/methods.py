"""The methods that are asked for a law."""

import time
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from benchmarks import peers
from benchmarks.laws import pysr_peer
from benchmarks.laws.recovery import has_right_form, is_exact
from benchmarks.problems.sample import Sample
from benchmarks.runner import Method, Record
from fewterms import SymbolicRegressor
from fewterms._search.breeding import islands as archipelago


def fewterms(sample: Sample, seed: int, **settings: Any) -> list[Record]:
    start = time.process_time()
    model = SymbolicRegressor(random_state=seed, **settings).fit(sample.X_train, sample.y_train)
    seconds = time.process_time() - start
    predictions = model.expression_.evaluate(sample.X_test)
    exact = is_exact(predictions, sample)
    return [
        {
            "rmse": sample.test_rmse(predictions),
            "formula": model.formula_,
            "seconds": seconds,
            "found": model.found_,
            "exact": exact,
            "right_form": exact or has_right_form(model.formula_, _numbered(sample)),
        }
    ]


def with_units(sample: Any, seed: int) -> list[Record]:
    return fewterms(sample, seed, units=sample.units, target_units=sample.target_units)


def without_shapes(sample: Sample, seed: int) -> list[Record]:
    with patch.object(archipelago, "shape_skeletons", lambda rows: []):
        return fewterms(sample, seed)


def operon(sample: Sample, seed: int) -> list[Record]:
    return _most_right(peers.operon(sample, seed), sample)


def pysr(sample: Sample, seed: int) -> list[Record]:
    return _most_right(pysr_peer.pysr(sample, seed), _numbered(sample))


def _most_right(records: list[Record], sample: Sample) -> list[Record]:
    """A peer's constants may be coarse, so the right form counts as exact, under either rule."""
    for record in records:
        right = has_right_form(record["formula"].replace("^", "**"), sample)
        record |= {"exact": right, "right_form": right, "found": True}
    return [max(records, key=lambda record: record["right_form"])]


def _numbered(sample: Sample) -> Sample:
    return replace(sample, columns=tuple(f"x{k}" for k in range(len(sample.columns))))


METHODS: dict[str, Method] = {
    "fewterms": fewterms,
    "with_units": with_units,
    "without_shapes": without_shapes,
    "operon": operon,
    "pysr": pysr,
}
