"""Write the example tables. They are made up: each target follows the formula given here.

Run `python examples/generate.py`. It needs openpyxl, which comes with the `test` extra.
"""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

SENSORS = {
    "temp": ("°C", 180, 12),
    "pressure": ("bar", 6, 0.9),
    "flow": ("m³/h", 40, 7),
    "level": ("%", 60, 9),
    "ph": ("-", 7, 0.4),
    "speed": ("rpm", 900, 60),
    "current": ("A", 25, 3),
}


def lab_table() -> pd.DataFrame:
    """30 reaction rates: 4.2e-7 * substrate / (1.5 + substrate), with uneven error bars."""
    rng = np.random.default_rng(1)
    substrate = np.geomspace(0.1, 12, 30).round(3)
    true_rate = 4.2e-7 * substrate / (1.5 + substrate)
    error = 2e-9 + 0.025 * true_rate
    rate = rng.normal(true_rate, error)
    return pd.DataFrame({"substrate": substrate, "rate": rate, "rate_error": error})


def assay_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Standards in duplicate, and five unknowns: 2.4 + (0.08 - 2.4) / (1 + (dose / 12)**1.3)."""
    rng = np.random.default_rng(4)
    dose = np.r_[np.repeat([0, 1, 2, 4, 8, 16, 32, 64, 128], 2), 3, 9, 20, 75, 5000]
    signal = rng.normal(2.4 + (0.08 - 2.4) / (1 + (dose / 12) ** 1.3), 0.025).round(3)
    standards = pd.DataFrame({"dose": dose[:-5], "signal": signal[:-5]})
    return standards, pd.DataFrame({"sample": list("ABCDE"), "signal": signal[-5:]})


def subjects_table() -> pd.DataFrame:
    """8 subjects at 6 times: top * exp(-0.25 * hours), with each one's top near 20."""
    rng = np.random.default_rng(5)
    subject, hours = np.repeat(np.arange(1, 9), 6), np.tile([0.5, 1, 2, 4, 6, 10], 8)
    level = rng.normal(rng.normal(20, 4, 9)[subject] * np.exp(-0.25 * hours), 0.6)
    return pd.DataFrame({"subject": subject, "hours": hours, "level": level.round(2)})


def enzyme_table() -> pd.DataFrame:
    """60 assays: 0.8 * enzyme * substrate / (substrate + 1.5 + 2 * inhibitor)."""
    rng = np.random.default_rng(8)
    enzyme, substrate, inhibitor = rng.uniform([1, 0.5, 0], [10, 20, 4], (60, 3)).round(1).T
    rate = rng.normal(0.8 * enzyme * substrate / (substrate + 1.5 + 2 * inhibitor), 0.15)
    columns = {"enzyme": enzyme, "substrate": substrate, "inhibitor": inhibitor}
    return pd.DataFrame(columns | {"rate": rate.round(2)})


def wires_table() -> pd.DataFrame:
    """12 plucked wires: 0.5 * sqrt(tension / (density * area)) / length in SI, with 3% of noise."""
    rng = np.random.default_rng(6)
    length, tension = rng.uniform(30, 110, 12).round(1), rng.uniform(40, 200, 12).round()
    diameter = rng.uniform(0.25, 0.9, 12).round(2)
    density = rng.choice([2700, 4500, 7850, 8900], 12)
    area = np.pi * (diameter / 2000) ** 2
    pitch = 0.5 * np.sqrt(tension / (density * area)) / (length / 100) * rng.normal(1, 0.03, 12)
    return pd.DataFrame(
        {
            "length (cm)": length,
            "tension (N)": tension,
            "diameter (mm)": diameter,
            "density (kg/m³)": density,
            "pitch (Hz)": pitch.round(1),
        }
    )


def plate_table() -> pd.DataFrame:
    """12 compounds in duplicate: 100 / (1 + dose / ic50). Two are inactive, and two very weak."""
    rng, doses = np.random.default_rng(9), np.geomspace(1, 10_000, 9).round().repeat(2)
    ic50 = np.array([12, 40, 1e9, 300, 25, 2e4, 150, 800, 1e9, 60, 3e4, 90]).repeat(len(doses))
    table = pd.DataFrame({"compound": [f"C{n:02}" for n in range(1, 13) for _ in doses]})
    table["dose"] = np.tile(doses, 12)
    return table.assign(activity=rng.normal(100 / (1 + table["dose"] / ic50), 4).round(1))


def elisa_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Standards, and three diluted samples of 120, 900 and 4,000 pg/mL, all in triplicate."""
    rng = np.random.default_rng(10)
    standards = np.repeat([0, 7.8, 15.6, 31.2, 62.5, 125, 250, 500, 1000], 3)
    dilutions = np.repeat([2, 10, 10], 3)
    mean = 3.1 - 3.05 / (1 + (np.r_[standards, np.repeat([60, 90, 400], 3)] / 300) ** 1.1)
    od = rng.normal(mean, np.hypot(0.006, 0.03 * mean)).round(3)
    samples = {"sample": np.repeat(["S1", "S2", "S3"], 3), "dilution": dilutions, "OD": od[-9:]}
    return pd.DataFrame({"conc": standards, "OD": od[:-9]}), pd.DataFrame(samples)


def shift_table() -> pd.DataFrame:
    """Two data sets side by side: 100 * dose / (dose + ec50), with an EC50 of 10 and of 40."""
    dose = np.geomspace(0.3, 3000, 9).round(1).repeat(3)
    control, treated = np.random.default_rng(11).normal(100 * dose / (dose + np.c_[[10, 40]]), 4)
    return pd.DataFrame({"dose": dose, "Control": control.round(1), "Treated": treated.round(1)})


def toxicity_table() -> pd.DataFrame:
    """Deaths among 40 at each dose, with an LD50 of 8 and a slope of 2.5."""
    dose = np.array([1, 2, 4, 8, 16, 32])
    dead = np.random.default_rng(12).binomial(40, 1 / (1 + (8 / dose) ** 2.5))
    return pd.DataFrame({"dose": dose, "total": 40, "dead": dead})


def methods_table() -> pd.DataFrame:
    """40 samples by two methods that agree, each with errors of 1.5."""
    rng = np.random.default_rng(13)
    old, new = rng.normal(rng.uniform(5, 20, 40), 1.5, (2, 40)).round(1)
    return pd.DataFrame({"old": old, "old_sd": 1.5, "new": new, "new_sd": 1.5})


def surface_table() -> pd.DataFrame:
    """A central composite design, whose yield is highest at 34 minutes and 156 degrees."""
    a, b = np.array(
        [[-1, -1, 1, 1, -1.4, 1.4, 0, 0, *[0] * 5], [-1, 1, -1, 1, 0, 0, -1.4, 1.4, *[0] * 5]]
    )
    mean = 80 - 3 * (a - 0.4) ** 2 - 2 * (b - 0.3) ** 2
    product = np.random.default_rng(14).normal(mean, 0.3).round(1)
    return pd.DataFrame({"minutes": 30 + 10 * a, "degrees": 150 + 20 * b, "yield": product})


def with_blanks(table: pd.DataFrame, column: str, is_spared: pd.Series) -> pd.DataFrame:
    """As in a clinic, which tests nearly all of the sick but only some of the others."""
    is_blank = np.random.default_rng(15).random(len(table)) < np.where(is_spared, 0.3, 0.05)
    return table.assign(**{column: table[column].mask(is_blank)})


def patients_table(seed: int = 2, rows: int = 180) -> pd.DataFrame:
    """Relapse depends on the marker, on smoking and a little on age; not on sex."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient_id": np.arange(1001, 1001 + rows),
            "age": rng.integers(30, 85, rows),
            "sex": rng.choice(["female", "male"], rows),
            "smoking": rng.choice(["never", "former", "current"], rows, p=[0.45, 0.3, 0.25]),
            "site": rng.choice(["east", "north", "south", "west"], rows),
            "diabetes": rng.choice(["no", "yes"], rows, p=[0.8, 0.2]),
            "bmi": rng.normal(27, 4, rows).round(1),
            "systolic": rng.normal(135, 16, rows).round(),
            "cholesterol": rng.normal(5.2, 0.9, rows).round(1),
            "marker": rng.gamma(6, 0.6, rows).round(2),
        }
    )
    smoking = table["smoking"].map({"never": 0.0, "former": 0.7, "current": 2.2})
    log_odds = -6.2 + 0.02 * table["age"] + 1.0 * table["marker"] + smoking
    relapsed = rng.random(rows) < 1 / (1 + np.exp(-log_odds))
    return table.assign(relapse=np.where(relapsed, "yes", "no"))


def trial_table(seed: int) -> pd.DataFrame:
    """300 patients. The hazard is exp(0.04*age) * crp**0.6, and half of that on the new drug."""
    rng = np.random.default_rng(seed)
    rows = 300
    table = pd.DataFrame(
        {
            "arm": rng.choice(["control", "drug"], rows),
            "age": rng.integers(40, 86, rows),
            "sex": rng.choice(["female", "male"], rows),
            "crp": rng.lognormal(1.5, 1.1, rows).round(1).clip(0.1),
            "albumin": rng.normal(40, 4, rows).round(),
        }
    )
    hazard = np.exp(0.04 * table["age"]) * table["crp"] ** 0.6 / (1 + (table["arm"] == "drug"))
    lifetime = 36 * (rng.exponential(size=rows) * hazard.median() / hazard) ** (1 / 1.3)
    followed = rng.uniform(12, 72, rows)
    months = np.minimum(lifetime, followed).round(1)
    return table.assign(months=months, status=np.where(lifetime <= followed, "dead", "alive"))


def plant_workbook() -> openpyxl.Workbook:
    """200 runs of a plant, in 40 columns: yield = 0.25 * temp_2 + 220 * pressure_1 / flow_3."""
    rng = np.random.default_rng(3)
    rows = 200
    readings, units = {}, {}
    for kind, (unit, centre, spread) in SENSORS.items():
        for number in range(1, 6):
            readings[f"{kind}_{number}"] = centre + spread * rng.uniform(-1.7, 1.7, rows)
            units[f"{kind}_{number}"] = unit
    sensors = pd.DataFrame(readings)
    product = 0.25 * sensors["temp_2"] + 220 * sensors["pressure_1"] / sensors["flow_3"]
    sensors["temp_2_spare"] = sensors["temp_2"] + rng.normal(0, 0.2, rows)
    cells = sensors.round(2).astype(object).mask(rng.random(sensors.shape) < 0.02, None)
    cells.loc[17, "level_4"], cells.loc[90, "current_2"] = "#DIV/0!", "<0.01"
    cells.insert(0, "batch", [f"B-{101 + run // 4}" for run in range(rows)])
    cells.insert(1, "date", pd.date_range("2025-01-06", periods=rows).date)
    cells["setpoint"] = 180
    cells["yield"] = rng.normal(product, 0.8).round(2)
    units |= {"temp_2_spare": "°C", "setpoint": "°C", "yield": "kg/h"}

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.title = "Runs"
    heading = [["Reactor 2: daily runs"], [], list(cells), [units.get(name) for name in cells]]
    for row in (*heading, *cells.itertuples(index=False)):
        sheet.append(row)
    return book


def main(folder: Path) -> None:
    lab_table().to_csv(folder / "lab.csv", index=False, float_format="%.4g", lineterminator="\n")
    clinic, trial = patients_table(16, 300), trial_table(17)
    tables = {
        "patients": patients_table(),
        "clinic": with_blanks(clinic, "marker", clinic["relapse"] == "no"),
        "trial": trial_table(4),
        "first_trial": with_blanks(trial, "crp", trial["status"] == "alive"),
        **dict(zip(("standards", "unknowns"), assay_tables(), strict=True)),
        **dict(zip(("elisa", "elisa_samples"), elisa_tables(), strict=True)),
        "plate": plate_table(),
        "shift": shift_table(),
        "toxicity": toxicity_table(),
        "methods": methods_table(),
        "surface": surface_table(),
        "subjects": subjects_table(),
        "enzyme": enzyme_table(),
        "wires": wires_table(),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    plant_workbook().save(folder / "plant.xlsx")


if __name__ == "__main__":
    main(Path(__file__).parent)
