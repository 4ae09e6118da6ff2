"""Columns of numbers, however they are written."""

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import FloatArray, IntArray
from corrtom._core.wording import quoted
from corrtom._tables.columns import row_name
from corrtom._tables.labels import DECIMAL, NA_SPELLINGS

# A letter that is in no number, and in neither "true" nor "false".
_WORD = r"[b-dg-kmn-qv-zB-DG-KMN-QV-Z]"


def finite_column(column: pd.Series) -> FloatArray:
    values = number_column(column)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"Column {quoted(column.name)} must hold a finite number on every row, but "
            f"{row_name(column, int(bad[0]))} has {quoted(column.iloc[bad[0]])}."
        )
    return values


def number_column(column: pd.Series) -> FloatArray:
    """NaN for what is no number. Commas mark decimals, unless all could separate thousands."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    plain = column.astype(str) if column.dtype == object else column
    codes, distinct = pd.factorize(plain, use_na_sentinel=False)
    texts = pd.Series(distinct).astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
    if (doubtful := _ambiguous_commas(texts)).size:
        raise InputError(
            f"Column {quoted(column.name)} holds {quoted(doubtful.iloc[0])}, whose comma may "
            "mark decimals or thousands. Write it with a decimal point and no separator."
        )
    return np.array([_number(text) for text in texts.str.replace(",", ".").tolist()])[codes]


def _ambiguous_commas(texts: pd.Series) -> pd.Series:
    """The texts with a comma, if all are like 1,200: twelve hundred, or one and a fifth."""
    found = texts[texts.str.contains(",", na=False)]
    return found if found.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all() else found[:0]


def _number(text: str) -> float:
    # Not pandas.to_numeric, which can be off in the last digit.
    try:
        return float(text)
    except (TypeError, ValueError):
        return np.nan


def typed(column: pd.Series) -> pd.Series:
    """A column of text as numbers or Booleans where nothing is lost by it, else trimmed."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not is_categorical or column.cat.categories.inferred_type != "string":
        return column
    codes, texts = column.cat.codes.to_numpy(), pd.Series(column.cat.categories).str.strip()
    if _is_plain_text(texts, column.cat.categories, codes):
        return column
    is_given = (np.bincount(codes[codes >= 0], minlength=len(texts)) > 0) & texts.ne("")
    values = _parsed(texts[is_given & ~texts.isin(NA_SPELLINGS)])
    values = texts[is_given] if values is None else values
    merged, labels = pd.factorize(values)
    new_code = np.full(len(texts) + 1, -1, np.int32)
    new_code[values.index] = merged
    return pd.Series(pd.Categorical.from_codes(new_code[codes], labels), index=column.index)


def _is_plain_text(texts: pd.Series, categories: pd.Index, codes: IntArray) -> bool:
    """Whether nothing needs trimming, and the first rows already show that these are no numbers."""
    head = texts.take(np.unique(codes[:100][codes[:100] >= 0]))
    has_words = head[~head.isin(NA_SPELLINGS)].str.contains(_WORD).any()
    return bool(has_words and texts.ne("").all() and texts.eq(categories).all())


def _parsed(texts: pd.Series) -> pd.Series | None:
    if texts.empty:
        return None
    if texts.str.lower().isin(["true", "false"]).all():
        return texts.str.lower().eq("true")
    pointed = texts.str.replace(",", ".")
    if _ambiguous_commas(texts).size or not pointed.str.fullmatch(DECIMAL.pattern).all():
        return None
    is_whole = pointed.str.fullmatch(r"-?\d{1,18}").all()
    if not is_whole and pointed.str.fullmatch(r"-?\d{16,}").any():
        return None
    numbers = pointed.astype("int64" if is_whole else "float64")
    # Sections 1.1 and 1.10 must not become one.
    return numbers if numbers.nunique() == texts.nunique() else None
