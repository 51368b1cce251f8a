"""The facts of a run that its model does not know, and what is said of the held-out error."""

from dataclasses import dataclass, field

import pandas as pd

from fewterms._common.wording import first_few
from fewterms._estimators.formula_regressor import FormulaRegressor
from fewterms._model.answers import Estimate
from fewterms._model.held_out import MEDIAN_MISS, Validation
from fewterms._model.likelihoods import Cox
from fewterms._summary.content import Figures, Plot, Section, counted, figures
from fewterms._tables.dataset import Dataset
from fewterms._validation.procedure import Fitted

HELD_OUT = "Held-out error"
_MOST_COUNTED = 12


@dataclass
class Analysis:
    dataset: Dataset
    target: str  # As a result names it: "yield", or "P(relapse = yes)".
    fitted: Fitted
    validation: Validation | None = None
    not_validated: str = ""  # Why, if it was not.
    interrupted: bool = False
    warnings: list[str] = field(default_factory=list)
    level: float = 0.9  # Of the intervals of constants and of what follows from them.
    derived: dict[str, Estimate] = field(default_factory=dict)
    derived_by_curve: dict[str, pd.DataFrame] = field(default_factory=dict)
    has_standards: bool = False  # Whether the user says that the rows are a calibration's.


def held_out_error(analysis: Analysis) -> Section:
    result = analysis.validation
    if result is None:
        is_moot = bool(analysis.fitted.model._label_columns)
        return Section(HELD_OUT, [] if is_moot else [f"Not measured. {analysis.not_validated}"])
    groups = analysis.dataset.groups_name
    together = f", with each {groups!r} kept together" if groups else ""
    if result.repeats_kept_together:
        together = ", with rows of the same inputs kept together"
    method = (
        f"Everything was repeated in each of {result.folds} folds{together}; "
        f"{counted(result.rows, 'row')} were scored."
    )
    if result.undefined:
        method += f" The formula had no value for {result.undefined} of them, scored as the mean."
    sentences = [result.verdict, *_on_calibration(result), method]
    if MEDIAN_MISS in result.other_errors:
        sentences.insert(1, "Wild values swamp the RMSE, so the verdict goes by the median miss.")
    elif "RMSE in error bars" in result.other_errors:
        sentences.insert(1, "The verdict goes by the RMSE in error bars, which is near 1 at best.")
    return Section(HELD_OUT, sentences, _table(result), plots=_plots(result))


def stability(analysis: Analysis) -> Section:
    """A formula that was given has its columns in every fold, and needs none."""
    result = analysis.validation
    if (
        result is None
        or not result.column_counts
        or isinstance(analysis.fitted.model, FormulaRegressor)
    ):
        return Section("Stability")
    counts = [f"{name} in {count}" for name, count in result.column_counts.items()]
    sentences = [f"Of {result.folds} folds, the formula used {first_few(counts, _MOST_COUNTED)}."]
    if result.prediction_spread is not None:
        sentences.append(
            f"Between folds, a prediction moves by {result.prediction_spread:.0%} of the "
            "predictions' spread."
        )
    return Section("Stability", sentences)


def held_out_findings(result: Validation) -> list[str]:
    """What must be said beside a formula."""
    if not result.beats_mean:
        return [result.verdict]
    if not result.is_far_above_training:
        return []
    times = (
        f"{figures(result.error / result.training_error, 2)} times"
        if result.training_error
        else "far above"
    )
    return [
        f"The held-out error is {times} the training error. The formula rests on a few rows, or "
        "changes when some are left out: expect the held-out error on new rows."
    ]


def _table(result: Validation) -> pd.DataFrame:
    table = _figures(result)
    others = (
        _figures(other)[:1].assign(model=f"with --refit {name}")
        for name, other in result.alternatives.items()
    )
    return pd.concat([table[:1], *others, table[1:]], ignore_index=True)


def _figures(result: Validation) -> pd.DataFrame:
    # The share of pairs misordered is only 1 minus the concordance.
    is_restated = "RMSE" in result.other_errors or result.metric == Cox.error_name
    errors = {result.metric: [result.error, result.linear_error, result.mean_error]}
    columns = {
        "model": ["this one", "linear, all columns", "the mean"],
        **({} if is_restated else errors),
        **result.other_errors,
        "Brier score": [result.brier_score, result.linear_brier_score, result.mean_brier_score],
        "log-loss": [result.log_loss, result.linear_log_loss, result.mean_log_loss],
    }
    table = pd.DataFrame(columns).dropna(axis=1, how="all")
    for name, own, linear, interval in (
        ("AUC", result.auc, result.linear_auc, result.auc_interval),
        ("concordance", result.concordance, result.linear_concordance, result.concordance_interval),
    ):
        if own is not None and interval is not None:
            table[name] = [own, linear, 0.5]
            table["its 95% interval"] = [Figures("{:.3f} to {:.3f}".format(*interval)), "", ""]
    return table


def _on_calibration(result: Validation) -> list[str]:
    if result.calibration_slope is None:
        return []
    return [
        f"The calibration slope is {result.calibration_slope:.2f}. At 1 the predictions vary as "
        "much as they should; below it they are too extreme, and above it too timid."
    ]


def _plots(result: Validation) -> list[Plot]:
    if not result.calibration:
        return []
    time = result.calibration_time
    share = "share" if time is None else f"Kaplan-Meier share of events by time {time:g}"
    caption = (
        f"Calibration on held-out rows. Rows of like risk are pooled, and their {share}, with its "
        "95% interval, should lie near the line."
    )
    return [Plot("plot_calibration", {"pools": pd.DataFrame(result.calibration)}, caption)]
