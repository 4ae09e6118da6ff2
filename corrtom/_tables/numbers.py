"""Columns that must hold a finite number on every row."""

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray
from corrtom._core.wording import quoted
from corrtom._tables.columns import row_name

# 1,200 may be twelve hundred or one and a fifth.
THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"


def finite_column(column: pd.Series) -> FloatArray:
    """Text may have decimal commas, unless all of them could be thousands separators."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(column.astype(str), use_na_sentinel=False)
        texts = pd.Series(distinct).str.strip().str.replace("\N{MINUS SIGN}", "-")
        with_comma = texts[texts.str.contains(",")]
        if len(with_comma) and with_comma.str.fullmatch(THOUSANDS).all():
            raise InputError(
                f"Column {quoted(column.name)} holds {quoted(with_comma.iloc[0])}, whose comma may "
                "mark decimals or thousands. Write it with a decimal point and no separator."
            )
        values = np.array([_number(text) for text in texts.str.replace(",", ".").tolist()])[codes]
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"Column {quoted(column.name)} must hold a finite number on every row, but "
            f"{row_name(column, int(bad[0]))} has {quoted(column.iloc[bad[0]])}."
        )
    return values


def _number(text: str) -> float:
    # Not pandas.to_numeric, which can be off in the last digit.
    try:
        return float(text)
    except ValueError:
        return np.nan
