"""Kept machine code is used only while it is whole, and all that it was made from is unchanged."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import corrtom as ct
from corrtom._core.compiling import compiled
from tests.llm.disk import full_disk

PARTS = """
from typing import NamedTuple
import numpy as np
from corrtom._core.compiling import compiled

IMPORTED, REACHED, DEEP, TABLE = 1, 10, 100, np.full(2000, 1000)

class Pair(NamedTuple):
    used: int; unused: int

@compiled(fastmath={"reassoc", "contract"})
def helper(i, scale=1):
    return scale * (DEEP + TABLE[i])
"""
KERNEL = """
import parts
from parts import IMPORTED, helper
from corrtom._core.compiling import compiled

@compiled()
def total(pair):
    return IMPORTED + parts.REACHED + helper(900) + pair.used
"""


@pytest.fixture
def total(tmp_path, monkeypatch):
    """Imports the kernel afresh, and gives its value and whether its machine code was on disk."""
    (tmp_path / "kernel.py").write_text(KERNEL)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def call(source=PARTS):
        monkeypatch.setitem(sys.modules, "parts", parts := ModuleType("parts"))
        exec(source, vars(parts))
        kernel = runpy.run_path(tmp_path / "kernel.py", run_name="kernel")["total"]
        return kernel(parts.Pair(0, 5)), bool(kernel.stats.cache_hits)

    return call


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("= 1, 10", "= 2, 10", 1112),
        ("10, 100,", "20, 100,", 1121),
        ("100, np", "200, np", 1211),
        ("1000)", "1000)\nTABLE[900] = 2000", 2111),
        ("DEEP + TABLE", "DEEP - TABLE", -889),
        ("scale=1", "scale=2", 2211),
        ("used: int; unused", "unused: int; used", 1116),
    ],
)
def test_a_change_to_anything_that_a_kernel_uses_is_seen(total, old, new, expected):
    assert total() == (1111, False)
    assert total(f"# A comment changes nothing.\n{PARTS}") == (1111, True)
    assert total(PARTS.replace(old, new)) == (expected, False)


def test_a_damaged_file_is_rebuilt(total, tmp_path):
    total()
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    whole = file.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in b"", whole[:middle], flipped:
        file.write_bytes(damaged)
        assert [total(), total()] == [(1111, False), (1111, True)]


def test_a_full_disk_costs_only_time(total):
    with full_disk(100):
        assert total() == (1111, False)
    assert total() == (1111, False)


def test_a_copy_of_the_package_follows_its_own_changed_rules(tmp_path):
    def score():
        code = "import corrtom as ct; print(ct.sims.Assignment().passive(3).mean())"
        return float(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))

    before = ct.sims.Assignment().passive(3).mean()  # which leaves machine code to be copied
    rules = shutil.copytree(Path(ct.__file__).parent, tmp_path / "corrtom")
    rules /= "sims/assignment/_rules.py"
    rules.write_text(rules.read_text().replace("= 0.6, 0.01, 0.4", "= 0.6, 0.01, 1.1"))
    assert before > 100 and score() == 0  # every episode now collapses at once


def test_a_small_report_does_not_wait_for_numba():
    code = """
import sys, corrtom as ct
table = ct.datasets.load_example("digits")
assert '"2pl"' in ct.report(table, n_resamples=40, rng=0).to_json()
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_loop_compiles_where_there_is_nowhere_to_keep_it():
    # Numba finds no cache folder for a function with no file, as it does on a read-only disk.
    scope = {}
    exec("def double(x):\n    return 2 * x", scope)
    double = compiled()(scope["double"])
    assert double(21) == 42 and double.signatures
