"""A selector's `transform` for the frames of every library."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import validate_data

from fewterms._columns.frames import plain_table

NOTHING = "nothing_selected"


class TransformsFrames(SelectorMixin):
    def transform(self, X: Any) -> Any:
        """The selected columns: an array, or the kind of frame that `set_output` asks for.

        If there are none, it is one column of zeros, so that the next step can fit a constant.
        """
        support, table = self.get_support(), plain_table(X)
        if not support.any():
            rows = validate_data(self, table, reset=False, dtype=None, ensure_all_finite=False)
            return np.zeros((len(rows), 1), np.float32 if rows.dtype == np.float32 else float)
        if not isinstance(table, pd.DataFrame):
            return super().transform(table)
        # A row of zeros has the names checked, and shows which kind of output is wanted.
        kind = super().transform(pd.DataFrame(0.0, index=[0], columns=table.columns))
        if isinstance(kind, np.ndarray):
            return super().transform(table)
        # By way of one array, a text column would turn all the others into objects.
        positions = np.flatnonzero(support).tolist()
        if isinstance(kind, pd.DataFrame):
            return (X if isinstance(X, pd.DataFrame) else table).iloc[:, positions]
        frame = nw.from_native(X).lazy().collect()[:, positions]
        return frame.to_polars()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        names = super().get_feature_names_out(input_features)
        return names if len(names) else np.array([NOTHING], object)

    def inverse_transform(self, X: Any) -> Any:
        """With zeros in the place of the columns that were left out."""
        if self.get_support().any():
            return super().inverse_transform(X)
        return np.zeros((len(X), len(self.get_support())))
