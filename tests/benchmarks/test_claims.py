"""A quick part of the benchmark of claims. The limits are three standard errors of its runs."""

import pytest

from benchmarks.claims.cells import CELLS, readings

BY_NAME = {cell[:3]: cell for cell in CELLS}
DESIGNS = ["growing noise", "triplicates", "subjects whose slopes differ", "overdispersed counts"]


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_and_are_about_as_wide_as_the_oracles(design):
    found = readings(BY_NAME["interval", "formula", design], 80, seed=0).mean()
    assert found["rate"] >= 0.8 and 0.9 < found["width"] / found["oracle_width"] < 1.2


@pytest.mark.parametrize("design", DESIGNS)
def test_noise_is_seldom_selected(design):
    assert readings(BY_NAME["false find", "selector", design], 30, seed=0)["rate"].mean() <= 0.17


def test_a_band_holds_where_the_noise_grows():
    assert readings(BY_NAME["band", "formula", "growing noise"], 30, seed=0)[
        "rate"
    ].mean() == pytest.approx(0.9, abs=0.04)
