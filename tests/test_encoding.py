from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fewterms._columns.encoding import (
    Column,
    Encoding,
    learn_encoding,
    ordered_categories,
    plain_table,
)


def learn(**columns):
    frame = pd.DataFrame(columns)
    return learn_encoding(frame, list(frame)), frame


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1, 2, 3], ()),
        (pd.array([1, None, 3], dtype="Int64"), ()),
        ([Decimal("1.5"), Decimal(2)], ()),
        ([True, True], ("False", "True")),
        (pd.array([True, None], dtype="boolean"), ("False", "True")),
        (["yes", "yes", "no"], ("no", "yes")),
        (["c", "b", "a", "b", None], ("b", "a", "c")),
        (pd.Categorical(["low", "high"], ["low", "mid", "high"]), ("low", "high")),
        (pd.Categorical([2.0, 1.5]), ("1.5", "2")),
    ],
)
def test_levels_come_with_the_reference_first(values, levels):
    assert learn(x=values)[0].columns == (Column("x", levels),)


def test_each_level_but_the_reference_gets_an_indicator():
    encoding, frame = learn(dose=[1.5, 2, 3, 4], site=list("bacb"), lone=list("zzzz"))
    assert encoding.names == ("dose", "site=a", "site=c", "lone=z")
    assert encoding.sources.tolist() == [0, 1, 1, 2]
    expected = [[1.5, 0, 0, 1], [2, 1, 0, 1], [3, 0, 1, 1], [4, 0, 0, 1]]
    assert encoding.encode(frame).tolist() == expected


def test_a_missing_value_stays_missing_in_every_indicator():
    encoding, frame = learn(site=["a", "b", "c", None], dose=pd.array([None, 1, 2, 3], "Int64"))
    assert np.argwhere(np.isnan(encoding.encode(frame))).tolist() == [[0, 2], [3, 0], [3, 1]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("levels", "values"),
    [
        (("1", "2"), [2.0, 1.0]),
        (("1", "2"), ["2", "1"]),
        (("False", "True"), [1, 0]),
        (("01", "02"), [2, 1]),
        (("no", "yes"), [True, False]),
        (("a", "b"), [" b", "a "]),
    ],
)
def test_a_level_is_recognised_in_another_type(levels, values):
    encoded = Encoding((Column("x", levels),)).encode(pd.DataFrame({"x": values}))
    assert encoded.tolist() == [[1], [0]]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "bool", "Int64", "boolean", "Sparse[int]"])
def test_a_numeric_column_is_read_from_any_type_of_number(dtype, monkeypatch):
    monkeypatch.setattr("fewterms._columns.encoding._CHUNK_CELLS", 2)
    encoding, frame = learn(a=[1, 0], site=["p", "q"], b=[0, 1], c=[1, 1], d=[0.5, 2])
    encoded = encoding.encode(frame.astype({"a": dtype, "c": dtype}))
    assert encoded.tolist() == [[1, 0, 0, 1, 0.5], [0, 1, 1, 1, 2]]


def test_an_unseen_level_is_the_reference_with_a_warning():
    encoding, _ = learn(site=list("aabc"))
    with pytest.warns(UserWarning, match="such as 'moon'.*reference level, 'a'"):
        assert encoding.encode(pd.DataFrame({"site": ["moon", "c"]})).tolist() == [[0, 0], [0, 1]]


def test_only_the_needed_columns_have_to_be_readable():
    encoding, _ = learn(a=[1, 2], b=[3, 4])
    frame = pd.DataFrame({"a": ["1", "n/a"], "b": [5, 6]})
    assert encoding.encode(frame, np.array([False, True])).tolist() == [[0, 5], [0, 6]]
    with pytest.raises(ValueError, match="'a' must hold numbers, but row 1 holds 'n/a'"):
        encoding.encode(frame)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"day": pd.period_range("2020", periods=3)}, "'day' holds period values"),
        ({"x": [1, "a"]}, "'x' holds mixed-integer values"),
        ({"id": [f"p{number}" for number in range(50)]}, "like an identifier"),
        ({"x": ["a", "b"], "x=b": [1, 2]}, "More than one column is named 'x=b'"),
    ],
)
def test_a_column_without_a_sound_encoding_is_refused_by_name(columns, message):
    with pytest.raises(ValueError, match=message):
        learn(**columns)


def test_indicators_past_the_limits_are_refused_before_they_are_allocated():
    encoding = Encoding((Column("x", tuple(map(str, range(50_000)))),))
    with pytest.raises(ValueError, match="cells; the limit is"):
        encoding.encode(pd.DataFrame({"x": np.zeros(100_000)}))


def test_labels_keep_the_digits_of_their_own_type():
    pl = pytest.importorskip("polars")
    ids = [10**17 + 1, 10**17 + 2] * 3
    columns = {
        "id": pl.Series([*ids[:-1], None]),
        "wide": pl.Series([10**15 * each for each in ids], dtype=pl.Int128),
        "dose": pl.Series([0.1, 0.3] * 3, dtype=pl.Float32),
    }
    frame = plain_table(pl.DataFrame(columns))
    encoding = learn_encoding(frame, list(frame), groups=list(frame))
    assert [column.seen_levels for column in encoding.columns] == [
        ("100000000000000001", "100000000000000002"),
        tuple(str(10**15 * each) for each in ids[:2]),
        ("0.1", "0.3"),
    ]
    assert encoding.encode(frame)[:2].tolist() == [[1, 0] * 3, [0, 1] * 3]
    numbers = learn_encoding(frame, list(frame)).encode(frame)
    assert numbers[0] == pytest.approx([1e17, 1e32, 0.1])
    assert plain_table(pl.Series([1, 2], dtype=pl.Int128)).tolist() == [1, 2]


def test_a_record_batch_keeps_its_names():
    batch = pytest.importorskip("pyarrow").record_batch({"dose": [1, 2], "site": ["a", "b"]})
    assert plain_table(batch).to_dict("list") == {"dose": [1, 2], "site": ["a", "b"]}


def test_an_enum_and_an_ordered_categorical_state_an_order():
    pl, grades = pytest.importorskip("polars"), ["low", "mid", "high"]
    assert ordered_categories(pl.Series(["high", "low"], dtype=pl.Enum(grades))) == grades
    assert ordered_categories(pd.Categorical(["high"], grades, ordered=True)) == grades
    assert ordered_categories(pd.Series(["high"], dtype="category")) == []
    assert ordered_categories(pl.Series(["high"], dtype=pl.Categorical)) == []
