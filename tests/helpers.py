"""Tables and a server for tests."""

import contextlib
import http.server
import threading

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit

# Tiny generated tables rightly warn of few clusters and undefined values.
tiny_tables = pytest.mark.filterwarnings(
    "ignore::corrtom.ReliabilityWarning", "ignore::corrtom.UndefinedWarning"
)


def error_arrays(targets=(2, 7), readers=(2, 6), missing=True):
    """Arrays of errors in which the first target has every reader."""
    cells = st.sampled_from([0.0, 1.0, 0.0, 1.0, np.nan] if missing else [0.0, 1.0])
    shapes = st.tuples(st.integers(*targets), st.integers(*readers))
    return arrays(float, shapes, elements=cells, fill=st.nothing()).map(
        lambda array: np.vstack([np.nan_to_num(array[:1]), array[1:]])
    )


def rasch_errors(rng, n_targets, intercepts, slopes=1.5, missing=0.0):
    rates = expit(np.asarray(intercepts) + slopes * rng.normal(size=(n_targets, 1)))
    errors = (rng.random(rates.shape) < rates).astype(float)
    errors[rng.random(errors.shape) < missing] = np.nan
    return errors


def one_line(text):
    return " ".join(str(text).split())


@contextlib.contextmanager
def serving(handler):
    """A loopback HTTP server; gives its address."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
