"""However a command ends, it says so in one line and with its documented status."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "corrtom"]


@pytest.mark.parametrize(
    ("step", "error", "status", "message"),
    [
        ("options.load_table", MemoryError, 2, "Out of memory"),
        ("options.load_table", RecursionError, 2, "nested too deeply"),
        ("main._parser", KeyboardInterrupt, 130, "Interrupted"),
    ],
)
def test_a_failure_is_one_line(cli, monkeypatch, step, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(f"corrtom._cli.{step}", fail)
    found, out, said = cli("report", "digits")
    assert (found, out, said.count("\n")) == (status, "", 1) and message in said


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output():
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*COMMAND, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1) and "cannot be written" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_leaves_no_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "team", "-", "--fails", "all"], **pipes) as process:
        while not any(tmp_path.glob("*/input")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert process.communicate()[1] == b"corrtom: Interrupted.\n"
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [])


@pytest.mark.parametrize(
    ("short", "name"), [("--se", "seed"), ("--e", "error"), ("--sep", "sep"), ("--enc", "encoding")]
)
def test_a_new_flag_takes_no_old_abbreviation(short, name):
    from corrtom._cli.main import _parser

    words = ["report", "a.csv", short, "5"]
    assert str(vars(_parser(words).parse_args(words))[name]) == "5"


def test_the_gates_old_abbreviations_stay_too():
    from corrtom._cli.main import _parser

    words = ["gate", "a.csv", "b.csv", "--la", "2", "--w", "x"]
    found = _parser(words).parse_args(words)
    assert (found.lam, found.wrong) == (2, "x")
