"""The rule by which every method's formula counts as the law."""

import pytest

from benchmarks.laws.grown import grown_law
from benchmarks.laws.problems import ROWS, WrittenLaw, textbook_laws
from benchmarks.laws.recovery import has_right_form, is_exact

SAMPLE = WrittenLaw("ratio", "3*a/(b + 2)", {"a": (1, 4), "b": (1, 4)}).draw(0)


def test_exact_means_nine_digits():
    assert is_exact(SAMPLE.y_test * (1 + 1e-10), SAMPLE)
    assert not is_exact(SAMPLE.y_test * (1 + 1e-8), SAMPLE)


@pytest.mark.parametrize(
    ("formula", "is_right"),
    [("2.9*a/(b + 2.2)", True), ("a/(0.3*b + 0.7) + 0.01", True), ("1.1*a/b**0.5", False)],
)
def test_the_right_form_needs_only_other_constants(formula, is_right):
    assert has_right_form(formula, SAMPLE) == is_right


def test_every_law_gives_a_whole_table():
    for law in [*textbook_laws(), *map(grown_law, range(4))]:
        assert law.draw(0).X_train.shape == (ROWS, len(law.ranges))
