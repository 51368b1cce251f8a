"""What is said about the error on held-out rows."""

import pandas as pd

from fewterms._summary.analysis import Analysis
from fewterms._summary.content import Plot, Section
from fewterms._summary.numbers import Figures, counted
from fewterms._validation.scores import Validation

_TITLE = "Held-out error"


def held_out_error(analysis: Analysis) -> Section:
    result = analysis.validation
    if result is None:
        return Section(_TITLE, [f"Not measured. {analysis.not_validated}"])
    groups = analysis.dataset.groups_name
    together = f", with each {groups!r} kept together" if groups else ""
    method = (
        f"Everything was repeated in each of {result.folds} folds{together}; "
        f"{counted(result.rows, 'row')} were scored."
    )
    if result.undefined:
        method += f" The formula had no value for {result.undefined} of them, scored as the mean."
    sentences = [result.verdict, *_on_calibration(result), method]
    return Section(_TITLE, sentences, _table(result), plots=_plots(result))


def _table(result: Validation) -> pd.DataFrame:
    table = _figures(result)
    others = (
        _figures(other)[:1].assign(model=f"with --refit {name}")
        for name, other in result.alternatives.items()
    )
    return pd.concat([table[:1], *others, table[1:]], ignore_index=True)


def _figures(result: Validation) -> pd.DataFrame:
    columns = {
        "model": ["this one", "linear, all columns", "the mean"],
        result.metric: [result.error, result.linear_error, result.mean_error],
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
        "much as they should; below it they are too extreme."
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
