"""A selector's `transform` for the frames of every library."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin

from fewterms._columns.frames import plain_table


class TransformsFrames(SelectorMixin):
    def transform(self, X: Any) -> Any:
        """The selected columns: an array, or the kind of frame that `set_output` asks for."""
        support, table = self.get_support(), plain_table(X)
        if not isinstance(table, pd.DataFrame) or not support.any():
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
