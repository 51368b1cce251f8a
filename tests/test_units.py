import pytest

from fewterms import Expression
from fewterms._common.units import PLAIN, read_unit
from fewterms._model.units import Units


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("J", "kg*m**2*s**-2"),
        ("kg m^2/s^2", "N·m"),
        ("m s-1", "m/s"),
        ("m³/h", "m^3 h⁻¹"),
        ("W/(m^2*K)", "W.m-2.K-1"),
        ("µM", "umol/L"),
        ("1/s", "Hz"),
        ("(m/s)^2", "J/kg"),
        ("m^(1/2)", "m**0.5"),
        ("°C", "K"),
        ("rad", "-"),
        ("pH", "dB"),
    ],
)
def test_spellings_of_one_unit(text, same):
    assert read_unit(text) == read_unit(same)


def test_sizes_and_zeros_are_kept():
    assert read_unit("km") != read_unit("m")
    assert read_unit("%") != PLAIN
    assert read_unit("°C").zero == 273.15
    assert str(read_unit("J/(kg*°C)")) == "J/(kg*°C)"


@pytest.mark.parametrize(
    "text", ["blorps", "9**9**9", "m**9**9**9", "kg + m", "m/", "(m", ")m(", "m**", "3 m", "m" * 99]
)
def test_what_is_no_unit_is_refused(text):
    with pytest.raises(ValueError, match="unit"):
        read_unit(text)


@pytest.mark.parametrize(
    ("formula", "target", "carried", "fewest"),
    [
        ("a*x/t", "m/s", [], 0),
        ("a*x/t", "km/h", ["0.277778"], 0),
        ("a*sqrt(x)", "s", ["s/m^0.5"], 1),
        ("a*x**0.73", "s", ["s/m^0.73"], 1),
        ("a*exp(-b*t)", "m", ["m", "1/s"], 2),
        ("a*x/(b + x)", "kg", ["kg", "m"], 2),
        ("a*x + b*z", "s", ["s/m", "s/m"], 1),
        ("x*sin(a*x/z) + max(z, 0)", "m", [], 0),
        ("x + t", "m", ["m/s"], 1),
        ("x*log(t)", "m", ["1/s"], 1),
    ],
)
def test_the_constants_that_carry_units(formula, target, carried, fewest):
    units = Units(tuple(map(read_unit, ["m", "m", "s"])), read_unit(target))
    tree = Expression.parse(formula, ["x", "z", "t"])._tree
    assert [str(unit) for _, unit in sorted(units.carriers(tree).items())] == carried
    assert units.fewest_carriers(tree) == fewest
