"""A selector's `transform` for the frames of every library."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import validate_data

from fewterms._columns.frames import plain_table


class TransformsFrames(SelectorMixin):
    def transform(self, X: Any) -> Any:
        """The selected columns: an array, or the kind of frame that `set_output` asks for."""
        support, table = self.get_support(), plain_table(X)
        output = _get_output_config("transform", self)["dense"]
        if output == "default" or not isinstance(table, pd.DataFrame) or not support.any():
            return super().transform(table)
        # By way of one array, a text column would turn all the others into objects.
        validate_data(self, table, reset=False, skip_check_array=True)
        positions = np.flatnonzero(support).tolist()
        if output == "pandas":
            return (X if isinstance(X, pd.DataFrame) else table).iloc[:, positions]
        frame = nw.from_native(X).lazy().collect()[:, positions]
        return frame.to_polars()
