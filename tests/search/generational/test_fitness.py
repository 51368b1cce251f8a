import numpy as np
import pytest

from fewterms import Expression, vc_bound
from fewterms._capacity.experiments import ExperimentDesign
from fewterms._kernels.generational import Population
from fewterms._published.gpsrm import population as meter_module
from fewterms._published.gpsrm.evolution import FITNESS, Context, orders_of, pareto_evaluation
from fewterms._published.gpsrm.population import Meter, TrainingSet, rmse
from fewterms._running.progress import team
from tests.reference_trees import plain_values, random_tree

ROWS = 30
X = np.random.default_rng(0).uniform(0.5, 2, (ROWS, 2))
Y = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(0, 0.1, ROWS)
# Each formula's count of non-scalar nodes. Every constant is 1.
COUNTS = {"x*z": 1, "a*x*z + b*x/(c + exp(x**3))": 6, "x + z - a": 0, "-x": 0, "log(-x)": 1}


def parsed(texts):
    return [Expression.parse(text, variables=["x", "z"])._tree for text in texts]


def population_of(trees):
    width = max(tree.size for tree in trees)
    codes, values = ([np.pad(tree[k], (0, width - tree.size)) for tree in trees] for k in (0, 1))
    return Population(np.array(codes), np.array(values), np.array([tree.size for tree in trees]))


TREES = parsed(COUNTS)
RESIDUALS = np.array([plain_values(tree, X) - Y for tree in TREES[:-1]])
ERRORS = np.sqrt(np.mean(RESIDUALS**2, axis=1))
K = np.array(list(COUNTS.values()))[:-1]


@pytest.fixture
def threads():
    with team(2) as two:
        yield two


@pytest.fixture
def evaluate(threads):
    def evaluation(fitness, top_share=1.0, bound_on="rmse"):
        meter = Meter(ExperimentDesign(0), "larger", "constants", threads)
        context = Context(TrainingSet(X, Y, threads), meter, top_share, bound_on, seed=0)
        return FITNESS[fitness](context)(population_of(TREES))

    return evaluation


@pytest.mark.parametrize("fitness", FITNESS)
def test_errors_are_the_rmse_and_an_undefined_tree_ranks_last(evaluate, fitness):
    evaluation = evaluate(fitness)
    assert evaluation.errors == pytest.approx([*ERRORS, np.inf])
    assert evaluation.ranking()[-1] == len(TREES) - 1


@pytest.mark.parametrize(
    ("fitness", "expected"),
    [
        ("rmse", ERRORS),
        ("aic", ROWS * np.log(ERRORS**2) + 2 * K),
        ("bic", ROWS * np.log(ERRORS**2) + np.log(ROWS) * K),
        ("srm_nonscalar", vc_bound(ERRORS, K, ROWS)),
    ],
)
def test_scores_follow_their_formulas(evaluate, fitness, expected):
    assert evaluate(fitness).scores[:-1] == pytest.approx(expected)


def test_only_the_top_share_is_measured_and_the_rest_rank_behind_by_error(evaluate):
    evaluation, order = evaluate("srm", top_share=0.6), np.argsort(ERRORS)
    assert set(np.flatnonzero(np.isfinite(evaluation.dimensions))) == set(order[:3])
    assert evaluation.dimensions[:3] == pytest.approx([0, 3, 1], abs=0.8)
    assert evaluation.scores[:3] == pytest.approx(
        vc_bound(ERRORS[:3], evaluation.dimensions[:3], ROWS)
    )
    assert evaluation.ranking()[3:].tolist() == [order[3], 4]


def test_the_bound_can_be_put_on_the_mse(evaluate):
    evaluation = evaluate("srm", bound_on="mse")
    bounds = vc_bound(ERRORS**2, evaluation.dimensions[:-1], ROWS)
    assert evaluation.scores[:-1] == pytest.approx(np.sqrt(bounds))


def test_the_non_uniform_design_gives_another_reading_of_the_same_dimension(evaluate):
    uniform, moved = (evaluate(fitness).dimensions[1] for fitness in ("srm", "srm_non_uniform"))
    assert 0 < abs(uniform - moved) < 1


def test_bias_variance_adds_the_errors_variance_over_resamples(evaluate):
    rows = np.random.default_rng(5).integers(ROWS, size=(5000, ROWS))
    variances = np.sqrt(np.mean(RESIDUALS[:, rows] ** 2, axis=2)).var(axis=1)
    measured = (2 * evaluate("bias_variance").scores[:-1] ** 2 - ERRORS**2) / ROWS
    assert measured == pytest.approx(variances, rel=0.6)  # 30 resamples give about 26%


def test_the_derivative_objective_compares_slopes_between_nearest_rows(evaluate):
    scaled = X / np.ptp(X, axis=0)
    distances = np.linalg.norm(scaled[:, None] - scaled, axis=2) + np.diag([np.inf] * ROWS)
    slopes = (RESIDUALS - RESIDUALS[:, distances.argmin(axis=1)]) / distances.min(axis=1)
    expected = pareto_evaluation(ERRORS, np.sqrt(np.mean(slopes**2, axis=1)))
    assert evaluate("derivative").fronts[:-1].tolist() == expected.fronts.tolist()


def test_fronts_peel_off_the_non_dominated_trees():
    objectives = np.random.default_rng(0).random((60, 2))
    left, expected = np.ones(60, dtype=bool), np.zeros(60)
    while left.any():
        left &= (objectives[left, None] < objectives).all(axis=2).any(axis=0)
        expected += left
    assert pareto_evaluation(*objectives.T).fronts.tolist() == expected.tolist()


def test_the_order_of_nonlinearity_is_the_degree_of_a_polynomial_stand_in():
    exact = {"a": 0, "x + z": 1, "-x*z": 2, "(x*z + x)**2": 4, "x**3*z - a": 4}
    assert orders_of(population_of(parsed(exact)), X).tolist() == list(exact.values())
    waves = population_of(parsed(["sin(x)", "sin(5*x)", "sin(x*z)", "log(x - 1)"]))
    slow, fast, of_product, undefined = orders_of(waves, X)
    series = np.polynomial.Chebyshev.interpolate(np.sin, 31, [X[:, 0].min(), X[:, 0].max()])
    assert slow == np.flatnonzero(abs(series.coef) > 1e-6)[-1]
    assert slow < fast < undefined == 32
    assert of_product >= 2 * slow


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_errors_are_right_across_blocks_chunks_and_scales(threads, scale):
    rng = np.random.default_rng(2)
    table, target = rng.uniform(1, 2, (5003, 3)), rng.normal(size=5003)
    trees = [random_tree(rng, 3, 3, ("add", "sub")) for _ in range(60)]
    expected = [np.sqrt(np.mean((plain_values(tree, table) - target) ** 2)) for tree in trees]
    population = population_of(trees)
    population.values[:] *= scale
    [errors] = TrainingSet(table * scale, target * scale, threads).summarise(population, rmse)
    assert errors / scale == pytest.approx(expected)


@pytest.mark.parametrize("reading", ["linearised", "larger"])
def test_the_meter_forgets_old_shapes_and_reads_them_alike_again(threads, monkeypatch, reading):
    monkeypatch.setattr(meter_module, "_REMEMBERED_SHAPES", 2)
    meter, population = Meter(ExperimentDesign(0), reading, "leaves", threads), population_of(TREES)
    first = meter.dimensions(population, range(5))
    assert len(meter._known) == 2
    assert meter.dimensions(population, [4, 3, 2, 1, 0, 0]).tolist() == [*first[::-1], first[0]]
