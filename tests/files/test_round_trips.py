"""Awkward tables read back whole in every format, and a damaged byte loses no row in silence."""

import csv
import gzip
import io
import json
import random
import re

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import corrtom as ct
from corrtom._tables.build import NO_ANSWER, NO_TRUTH

TEXTS = ['say "hi"', '"', '"open', '5"', "a,b", ",x", "a\tb", "a;b", "two\nlines", "x\r\n1,y", "é"]
TEXTS += ["target", "reader", "answer", "truth", "correct", "error", "plain"]
INTEGERS = [2**53, 2**53 + 1, 2**62, 2**62 + 1, -(2**60) - 1, 7]
N_TABLES = 12
pytestmark = pytest.mark.filterwarnings("ignore::corrtom.ReliabilityWarning")


def random_table(seed):
    """The columns, the arguments that read them, and the answers that they hold."""
    rng = random.Random(seed)
    labels = rng.choice([TEXTS, INTEGERS])
    targets = rng.sample(rng.choice([TEXTS, INTEGERS]), 5)
    truths = dict(zip(targets, rng.choices(labels, k=5), strict=True))
    cells = {(t, r): rng.choice([*labels, None, None]) for t in targets for r in ("ann", "bo")}
    cells |= {(targets[0], reader): truths[targets[0]] for reader in ("ann", "bo")}
    answers = {(*key, x, truths[key[0]]) for key, x in cells.items() if x is not None}
    if rng.random() < 0.5:
        columns = {name: [cells[t, name] for t in targets] for name in ("ann", "bo")}
        columns = {"target": targets, **columns, "truth": list(truths.values())}
        return columns, {"values": "answer", "readers": ["ann", "bo"]}, answers
    rows = [(*key, x, truths[key[0]], rng.choice(TEXTS)) for key, x in cells.items()]
    names = "target", "reader", "answer", "truth", "note"
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)), {}, answers


def rows_of(columns):
    return list(zip(*columns.values(), strict=True))


def delimited(columns, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([list(columns), *rows_of(columns)])
    return text.getvalue().encode()


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]


def parquet_bytes(columns):
    parquet.write_table(pa.table(columns), stream := io.BytesIO())
    return stream.getvalue()


def workbook(columns):
    # A spreadsheet's numbers are floats, so long ones are kept as text.
    texts = pd.DataFrame(columns, dtype=object).map(str, na_action="ignore")
    texts.to_excel(stream := io.BytesIO(), index=False, engine="openpyxl")
    return stream.getvalue()


WRITERS = {
    "a.csv": delimited,
    "quoted.csv": lambda columns: delimited(columns, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "semicolons.csv": lambda columns: delimited(columns, delimiter=";"),
    "a.tsv": lambda columns: delimited(columns, delimiter="\t"),
    "a.csv.gz": lambda columns: gzip.compress(delimited(columns), mtime=0),
    "a.json": lambda columns: json.dumps(records(columns)).encode(),
    "a.jsonl": lambda columns: "\n".join(map(json.dumps, records(columns))).encode(),
    "a.parquet": parquet_bytes,
    "a.xlsx": workbook,
}


def plain(answers):
    """XML keeps no carriage return."""
    return {tuple(str(x).replace("\r", "") for x in row) for row in answers}


def answers_of(table):
    rows = table.to_frame()
    return plain(
        rows_of({name: rows[name].tolist() for name in ("target", "reader", "answer", "truth")})
    )


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_reads_back_whole(tmp_path, name):
    for seed in range(N_TABLES):
        columns, options, answers = random_table(seed)
        (tmp_path / name).write_bytes(WRITERS[name](columns))
        assert answers_of(ct.read_errors(tmp_path / name, **options)) == plain(answers), seed


@pytest.mark.parametrize("kind", ["dict", "records", "arrow", "polars"])
def test_a_table_in_memory_reads_back_whole(kind):
    makers = {"dict": dict, "records": records, "arrow": pa.table}
    make = makers.get(kind) or pytest.importorskip("polars").DataFrame
    for seed in range(N_TABLES):
        columns, options, answers = random_table(seed)
        table = (ct.from_wide if options else ct.as_errors)(make(columns), **options)
        assert answers_of(table) == plain(answers), seed


@pytest.mark.parametrize(
    ("answer", "cells"),
    [("a", [[2**60 + 1, None], [2**60]]), ("a.x", [{"x": 2**60 + 1}, {"x": 2**60}, {"x": None}])],
)
def test_large_integers_within_lists_and_objects(answer, cells):
    data = pa.table({"target": range(len(cells)), "a": cells, "model": ["m"] * len(cells)})
    table = ct.as_errors(data, answer=answer, truth=[2**60] * len(cells))
    assert table.to_frame().error.tolist() == [1, 0]


def damaged(data, rng):
    """One byte lost, added or changed; half the time, one that gives a text file its structure."""
    marks = b'",;\t\n'
    places = [i for i, byte in enumerate(data) if byte in marks]
    place = rng.choice(rng.choice([places or [0], range(len(data))]))
    byte = bytes([rng.choice(rng.choice([marks, range(256)]))])
    new = rng.choice([b"", byte, byte + data[place : place + 1]])
    return data[:place] + new + data[place + 1 :]


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_byte_loses_no_row_in_silence(tmp_path, name, n_tables=N_TABLES):
    for seed in range(n_tables):
        columns, options, _ = random_table(seed)
        data, rng = WRITERS[name](columns), random.Random(seed)
        n_cells = len(columns["target"]) * (2 if options else 1)
        for _ in range(3):
            (tmp_path / name).write_bytes(broken := damaged(data, rng))
            try:
                table = ct.read_errors(tmp_path / name, **options)
            except ct.InputError:
                continue
            # Every cell is an answer, or is counted as left out; or else lost rows are suspected.
            remarks = table.remarks
            left_out = sum(remarks.get(remark, 0) for remark in (NO_ANSWER, NO_TRUTH))
            is_named = re.search("stray quotes|above the data|stop short", str(remarks))
            assert table.n_answers + left_out >= n_cells or is_named or not table.n_targets, broken
