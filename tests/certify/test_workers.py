import sys
from types import ModuleType

import joblib
import numpy as np
import pytest

import corrtom as ct
from corrtom._certify import simulator as running
from corrtom._certify.simulator import _workers

TEAM = ct.sims.Assignment()


def everything(n_jobs=None):
    errors, options = np.tile(np.eye(12), (3, 1)), {"episodes": 40, "n_jobs": n_jobs, "rng": 0}
    return (
        ct.inject(TEAM, design="load", **options).to_frame().to_dict(),
        ct.benefit_curve(TEAM, np.arange(11) / 10, **options),
        ct.replay_gate(errors, TEAM, **options),
    )


def test_results_depend_on_neither_workers_nor_chunks(monkeypatch):
    expected = everything()
    assert everything(n_jobs=2) == expected
    monkeypatch.setattr(running, "_MOST_CHUNK_ROWS", 37)
    assert everything() == expected


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_gives_the_same_numbers():
    distributed = pytest.importorskip("distributed")
    # Workers in this process start at once, and over TCP their tasks are still serialised.
    options = {"n_workers": 2, "processes": False, "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, cluster.get_client():
        with joblib.parallel_config("dask"), distributed.get_task_stream() as stream:
            found = everything()
        assert stream.data
    assert found == everything()


def test_a_workers_exception_reaches_the_user():
    class Broken:
        beliefs = ("a",)

        def passive(self, episodes):
            raise KeyError("no such level")

        play = passive

    with pytest.raises(KeyError, match="no such level"):
        ct.inject(Broken(), n_jobs=2)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_backend_that_cannot_stream_its_results_gives_the_same_numbers(monkeypatch):
    monkeypatch.delitem(sys.modules, "jax", raising=False)
    expected = ct.inject(TEAM, episodes=10, rng=0).to_frame()
    with joblib.parallel_config("multiprocessing"):
        assert ct.inject(TEAM, episodes=10, n_jobs=2, rng=0).to_frame().equals(expected)


def test_workers_are_not_forked_once_jax_is_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", ModuleType("jax"))
    with joblib.parallel_config("multiprocessing", n_jobs=3):
        workers = _workers(None)
    assert (type(workers._backend).__name__, workers.n_jobs) == ("LokyBackend", 3)
