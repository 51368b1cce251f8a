import pytest
from joblib import parallel_config

from fewterms import EnsembleSelector
from tests.cli.commands import noise


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_a_progress_bar_changes_no_result_on_any_backend(backend, capsys):
    X = noise(40, 5)
    y = X.x0 + noise(40, 1, seed=1).x0
    selector = EnsembleSelector(n_estimators=40, random_state=0, n_jobs=2)
    quiet = selector.fit(X, y).feature_importances_.tolist()
    with parallel_config(backend=backend):
        assert selector.set_params(verbose=1).fit(X, y).feature_importances_.tolist() == quiet
    assert "100%" in capsys.readouterr().err
