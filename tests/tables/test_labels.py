import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrtom._tables.labels import encode, identifier, joint_codes, repeated

CODES = st.sampled_from([-1, 0, 1, 2, 127, 255, 256, 65_535, 65_536])
PAIRS = st.lists(st.tuples(CODES, CODES), min_size=1)
TEXTS = ["a", "b_1", " a", "1", "1.0", "007", "", "é", None]


@given(PAIRS)
def test_pairs_are_numbered_and_found_again_as_a_list_would(pairs):
    left, right = np.array(pairs).T
    distinct = list(dict.fromkeys(pairs))
    assert joint_codes([left, right]).tolist() == [distinct.index(pair) for pair in pairs]
    assert repeated(left, right).tolist() == [pair in pairs[:i] for i, pair in enumerate(pairs)]


@pytest.mark.parametrize("dtype", [None, object, "category"])
@given(
    st.lists(st.sampled_from(TEXTS), min_size=1)
    | st.lists(st.integers(-3, 3) | st.sampled_from([-(2**63), 2**63 - 1]), min_size=1)
)
def test_a_column_is_encoded_alike_however_it_is_stored(dtype, values):
    coded, names = encode(pd.Series(values, dtype=dtype)), list(map(identifier, values))
    distinct = [name for name in dict.fromkeys(names) if name is not None]
    assert coded.labels.tolist() == distinct
    assert coded.codes.tolist() == [-1 if name is None else distinct.index(name) for name in names]
