"""A clean table with footers, units, other spellings and joins gives its data, or is refused."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.files import dataset, text

CASES = 120
GRAMS_IN = {"g": 1, "kg": 1e3, "mg": 1e-3}
STATISTICS = {
    "sum": ["Total", "Totaal", "Σ", ""],
    "mean": ["Mean", "Média", "среднее"],
    "std": ["SD", "Écart type", "s"],
    "sem": ["SEM", "s.e."],
    "count": ["n", "Anzahl"],
}


def clean_table(rng):
    height = rng.integers(8, 30)
    return pd.DataFrame(
        {
            "sample": [f"S{number}" for number in range(height)],
            "mass": rng.uniform(50, 5000, height).round(1),
            "site": rng.permutation(np.resize(["north", "south"], height)),
            "z": rng.normal(0, 20, height).round(rng.choice([0, 2])),
            "y": rng.normal(100, 30, height).round(2),
        }
    )


def dressed_up(clean, rng):
    def chance():
        return rng.random() < 0.5

    cells = clean.astype(str)
    if chance():
        units = rng.choice(list(GRAMS_IN), len(clean))
        cells["mass"] = [
            f"{m / GRAMS_IN[u]:.8g} {u}" for m, u in zip(clean.mass, units, strict=True)
        ]
    if chance():
        ways = rng.choice([str.lower, str.upper, str.title, "{}.".format], len(clean))
        cells["site"] = [way(site) for way, site in zip(ways, clean.site, strict=True)]
    rows = cells.to_dict("records")
    for statistic in rng.permutation(list(STATISTICS))[: rng.integers(4)]:
        row = clean[["z", "y"]].agg(statistic).map("{:.2f}".format).to_dict()
        row["sample"] = rng.choice(STATISTICS[statistic])
        rows.insert(0 if statistic == "sum" and chance() else len(rows), row)
    lines = []
    join = rng.integers(3, len(clean) - 2) if chance() else len(rows)
    for part in filter(None, (rows[:join], rows[join:])):
        order = rng.permutation(clean.columns).tolist()
        lines += [order, *([row.get(name, "") for name in order] for row in part)]
    content = text(*lines, separator=rng.choice([";", "\t"]))
    return content.replace(".", ",").replace("h,", "h.") if chance() else content


def test_a_dressed_up_table_gives_the_clean_one_or_a_refusal(tmp_path):
    rng, refusals = np.random.default_rng(0), 0
    for _ in range(CASES):
        clean = clean_table(rng)
        content = dressed_up(clean, rng)
        try:
            found = dataset(tmp_path, content)
        except ValueError as error:
            assert " --" in str(error), content
            refusals += 1
            continue
        grams = found.X.mass * GRAMS_IN[found.legend.units.get("mass", "g")]
        assert found.y.tolist() == clean.y.tolist(), content
        assert sorted(found.X) == ["mass", "site", "z"], content
        assert grams.tolist() == pytest.approx(clean.mass.tolist()), content
        assert found.X.z.tolist() == clean.z.tolist(), content
        assert pd.factorize(found.X.site)[0].tolist() == pd.factorize(clean.site)[0].tolist()
    assert refusals < CASES / 10
