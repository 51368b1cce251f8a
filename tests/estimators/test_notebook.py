import pytest
from sklearn import clone, config_context

from tests.saving.models import ESTIMATORS, fitted


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name.endswith("Regressor")])
def test_a_fitted_regressor_shows_its_formula(name):
    model = fitted(name)
    shown = model._repr_mimebundle_(include=None, exclude=None)
    assert "<math" in shown["text/html"]
    assert name in shown["text/html"]
    if name == "FormulaRegressor":  # Its groups are not written out.
        assert shown["text/latex"].endswith(r"+ \mathrm{b[site]}$")
    else:
        short = getattr(model, "short_expression_", model.expression_)
        assert shown["text/latex"] == short._repr_latex_()
    with config_context(display="text"):
        assert clone(model)._repr_mimebundle_() == {"text/plain": repr(model)}
