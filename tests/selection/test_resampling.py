import numpy as np
import pytest

from fewterms._published.ensembles.voting import Resampler


@pytest.mark.parametrize("scale", [1, 0.3, 2.5, 1e11])
def test_halves_share_out_the_weights(scale):
    weights = scale * np.array([1.0, 4, 2, 1])
    resampler = Resampler.of(weights, np.arange(4))
    halves = np.array([resampler.split(2, np.random.default_rng(seed)) for seed in range(400)])
    assert halves.sum(axis=1) == pytest.approx(np.tile(weights, (400, 1)), abs=1.3)
    assert halves.mean(axis=0) == pytest.approx(np.tile(weights / 2, (2, 1)), rel=0.15)


def test_a_bootstrap_draws_each_repeat_on_its_own():
    counts, rng = np.array([1.0, 9, 30]), np.random.default_rng(0)
    samples = np.array([Resampler.of(counts, np.arange(3)).bootstrap(rng) for _ in range(2000)])
    assert set(samples.sum(axis=1)) == {40}
    assert samples.mean(axis=0) == pytest.approx(counts, rel=0.1)
    assert samples.var(axis=0) == pytest.approx(counts * (1 - counts / 40), rel=0.15)


def test_a_group_of_rows_is_drawn_whole():
    weights, rng = np.arange(1.0, 21), np.random.default_rng(0)
    resampler = Resampler.of(weights, np.arange(20) % 10)
    for sample in (resampler.bootstrap(rng), *resampler.split(5, rng)):
        times = sample / weights
        assert times[:10] == pytest.approx(times[10:].round())
        assert times.min() == 0
