import gzip
import io
import json
import zipfile

import pandas as pd
import pytest

import corrtom as ct

CLEAN = "target,reader,correct,score\n1,NA,1,0.5\n1,Zoë,0,0.25\n2,NA,0,0.75\n2,Zoë,0,1.5\n"
EXPECTED = [[1, "NA", 0, 0.5], [1, "Zoë", 1, 0.25], [2, "NA", 1, 0.75], [2, "Zoë", 1, 1.5]]
LINES = CLEAN.splitlines(keepends=True)
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "title": f"Results, week 3\n\n{CLEAN}".encode(),
    "padded title": f"Results,,,\n,,,\n{CLEAN}".encode(),
    "sep line": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "empty rows": (CLEAN.replace("\n2", "\n\n,,,\n  \n2") + "\n\n").encode(),
    "header case and spaces": CLEAN.replace("target,reader,c", " Target , READER,C").encode(),
    "spaces after commas": CLEAN.replace(",", ", ").encode(),
    "write.csv": "".join(f'"{i or ""}",{line}' for i, line in enumerate(LINES)).encode(),
    "write.table": "".join(f"{i}," * (i > 0) + line for i, line in enumerate(LINES)).encode(),
    "trailing commas": (LINES[0] + "".join(LINES[1:]).replace("\n", ",\n")).encode(),
    "words": CLEAN.replace(",1,0", ",TRUE,0").replace(",0,", ",no,").encode(),
    "two files joined": "".join([*LINES[:3], LINES[0], *LINES[3:]]).encode(),
}


def rows(path, **arguments):
    frame = ct.read_errors(path, **arguments).to_frame()
    return frame[["target", "reader", "error", "score"]].values.tolist()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="errors.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def frame(saved):
    return pd.read_csv(saved(CLEAN), keep_default_na=False)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it(saved, name):
    assert rows(saved(SAVED[name])) == EXPECTED


@pytest.mark.parametrize(
    ("name", "remark"),
    [
        ("utf-16", "files read as utf-16"),
        ("windows-1252", "files read as windows-1252"),
        ("title", "lines above the data left out, which header= can change ('Results')"),
        ("two files joined", "repeats of the header"),
    ],
)
def test_a_guess_is_remarked(saved, name, remark):
    (found,) = ct.read_errors(saved(SAVED[name])).remarks
    assert found.startswith(remark) and not ct.read_errors(saved(SAVED["bom"])).remarks


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace(",", ":"), {"sep": ":"}),
        (CLEAN.replace(",", "\t"), {"sep": r"\t"}),
        (CLEAN.encode("utf-16-be"), {"encoding": "utf-16-be"}),
        (CLEAN.encode("mac-roman"), {"encoding": "mac-roman"}),
        (f'"Notes\na,b,c,d\n{CLEAN}', {"header": 3}),
        (CLEAN.replace("target", "x"), {"header": 1, "columns": LINES[0].strip()}),
    ],
)
def test_each_guess_can_be_overruled(saved, content, options):
    assert rows(saved(content), **options) == EXPECTED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": ";"}, "pass the file's header=, sep="),
        ({"sep": "::"}, "one character"),
        ({"encoding": "ascii"}, "can't decode"),
        ({"encoding": "elvish"}, "unknown encoding"),
        ({"header": 9}, "past the end"),
        ({"header": 0}, "header"),
        ({"sheet": "a"}, "sheet= does not apply"),
        ({"rows": "readers"}, "takes no rows="),
    ],
)
def test_a_wrong_option_is_named(saved, options, message):
    with pytest.raises(ct.InputError, match=message):
        rows(saved(CLEAN), **options)


def test_rows_between_two_stray_quotes_are_named(saved):
    text = 'target\treader\terror\tnote\n1\ta\t0\t"so\n2\ta\t1\tx\n3\ta\t0\ta 5"\n4\ta\t0\tx\n'
    with pytest.warns(ct.ReliabilityWarning, match="stray quotes, from line 2 of errors.csv"):
        ct.read_errors(saved(text))
    assert not ct.read_errors(saved(text.replace('"so', "so"))).remarks


def test_a_column_that_groups_or_selects_is_not_a_reader(saved, cli):
    path = saved("a,b,hard\n" + "1,0,1\n1,1,0\n0,0,0\n" * 2)
    table = ct.read_errors(path, values="error", query="hard == 0")
    assert (table.readers, table.n_targets) == (("a", "b"), 4)
    assert "not readers ('hard')" in str(table.remarks)
    flags = "--values", "error", "--by", "hard", "--n", 2, "--n-resamples", 20, "--json"
    assert json.loads(cli("report", path, *flags)[1])["data"]["n_readers"] == 2


def test_records_in_each_of_several_objects(saved):
    marks = [{"reader": "a", "error": 1}, {"reader": "b", "error": 0}]
    tasks = [{"target": 1, "marks": marks}, {"target": 2, "marks": []}]
    for text in json.dumps(tasks), "\n".join(map(json.dumps, tasks)):
        table = ct.read_errors(saved(text, "a.json"), records="marks")
        assert table.to_frame().values.tolist() == [[1, "a", 1], [1, "b", 0]]
        assert table.remarks == {"objects left out that have nothing at 'marks'": 1}
    keyed = saved('{"q1": {"a": 1, "b": 0}, "q2": {"a": 0, "b": 0}}', "a.json")
    table = ct.read_errors(keyed, records=".", target="key", values="error")
    assert table.to_frame().error.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "-"])
def test_bytes_are_counted_as_they_are_decompressed(saved, monkeypatch, name):
    monkeypatch.setattr("corrtom._tables.limits.MAX_FILE_BYTES", 5000)
    monkeypatch.setattr("corrtom._files.frames._SAFE_BYTES", 40)
    assert rows(saved(gzip.compress(CLEAN.encode()), "b.csv.gz")) == EXPECTED
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", CLEAN * 100)
    content = book.getvalue() if name == "a.xlsx" else gzip.compress(CLEAN.encode() * 100)
    with pytest.raises(ct.InputError, match="the limit is 5,000"):
        ct.read_errors(io.BytesIO(content) if name == "-" else saved(content, name))


def test_other_formats(saved, frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    frame.set_index("target").to_parquet(tmp_path / "b.parquet")
    frame.to_excel(tmp_path / "c.XLSX", startrow=2, startcol=1, index=False, engine="openpyxl")
    saved(frame.to_json(orient="records", lines=True).encode("utf-16"), "d.jsonl")
    saved(frame.to_json(orient="records"), "e.json")
    saved(gzip.compress(CLEAN.encode()), "f.csv.gz")
    for path in tmp_path.iterdir():
        assert rows(path) == EXPECTED, path


def test_a_workbook_with_several_sheets(frame, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a study"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="first")
    assert rows(path) == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        frame.head(2).to_excel(book, sheet_name="second")
    with pytest.raises(ct.InputError, match="several tables. Pass sheet="):
        rows(path)
    assert rows(path, sheet="second") == EXPECTED[:2]


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,0\n1,1\n",
        '"","a","b"\n"1",TRUE,FALSE\n"2",TRUE,TRUE\n',
        "a\tb\nx\t1\t0\ny\t1\t1\n",
        "rownames,a,b\n0,1,0\n1,1,1\n",
        "My results\n\na;b\n1,0;0,0\n1,0;1,0\n",
        ",1,0\n0,1,0\n1,1,1\n",
    ],
)
def test_wide_files(saved, text):
    assert ct.read_errors(saved(text), values="correct").to_frame().error.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("PASS,FAIL\nPASS,PASS\n", "correct"),
        ("1,,0\n1,1,0\n0,1,\n", "correct"),
        ("1,1\n0,1\n", "error"),
        ("q1,x,y\nq2,x,x\nq3,y,y\n", "answer"),
    ],
)
def test_a_first_row_of_data_is_not_taken_for_the_header(saved, text, values):
    with pytest.raises(ct.InputError, match="has no header, name its columns"):
        ct.read_errors(saved(text), values=values)


def test_a_file_of_several_blocks(saved):
    rows = [[f"q{i * 7 % 50_000}", f"reader-{i // 50_000}", i % 3 // 2] for i in range(100_000)]
    text = "target,reader,error\n" + "\n".join(",".join(map(str, row)) for row in rows)
    assert ct.read_errors(saved(text)).to_frame().values.tolist() == rows


def test_counts_file(saved):
    table = ct.read_errors(saved("kind,Bad,All\nx,1,4\ny,0,3\n"), wrong="bad", total="all")
    assert (table.n_answers, table.query("kind == 'x'").n_answers) == (7, 4)


def test_kept_columns_become_numbers_only_where_nothing_is_lost(saved):
    text = 'target,reader,error,part,zip,cost,x\n1,a,0,1.1,01,"1,200",NA\n2,a,0,1.10,02,"3,400",2\n'
    last = ct.read_errors(saved(text)).to_frame().iloc[-1]
    assert last[["part", "zip", "cost", "x"]].tolist() == ["1.10", "02", "3,400", 2]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("\n \n", "a.csv", "is empty"),
        (LINES[0], "a.csv", "no rows"),
        (f"Title\n\n{CLEAN}\n3,a,2,0\n", "a.csv", "line 9 has '2'"),
        (CLEAN + "3,a\n", "a.csv", "Line 6 of a.csv has 2 cells"),
        ("target,error,error\n1,0,0\n", "a.csv", "Two columns are called 'error'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "a.csv", "not text"),
        ("version https://git-lfs.github.com/spec/v1\n", "a.csv", "Git LFS pointer"),
        ('{"q1": [1, 0], "q2": [0, 0]}', "a.json", "not plain where its rows are"),
        pytest.param("[" * 10**5, "a.json", "nested too deeply", id="deep"),
        pytest.param(
            '{"a": 1}\n' + '{"a": ' * 10**5, "a.jsonl", "Line 2.*too deeply", id="deep line"
        ),
        ('target,"reader,error\n1,a,0\n2,"a",0\n', "a.csv", "line 1 of a.csv is never closed"),
        (CLEAN, "a.parquet", "cannot be read"),
        (CLEAN, "a.xlsx", "cannot be read"),
        ('{"target": 1}\n{"target": \n', "a.jsonl", "Line 2 of a.jsonl is not JSON"),
    ],
)
def test_unreadable_files_say_why(saved, content, name, message):
    with pytest.raises(ct.InputError, match=message):
        ct.read_errors(saved(content, name))


def test_several_files_say_which_is_at_fault(saved):
    first = saved(CLEAN, "a.csv")
    with pytest.raises(ct.InputError, match="line 3 of b.csv has '2'"):
        ct.read_errors([first, saved(CLEAN.replace("Zoë,0", "Zoë,2"), "b.csv")], model="file")
    with pytest.raises(ct.InputError, match="c.csv has no column 'correct'"):
        ct.read_errors([first, saved(CLEAN.replace("correct", "ok"), "c.csv")], model="file")


def test_flags_reach_the_reader(saved, cli):
    files = [saved("1,x\n2,x\n2,y\n", "a.csv"), saved("1,y\n2,y\n", "b.csv")]
    flags = ["--columns", "target,answer", "--reader", "file", "--n-resamples", 20]
    flags += ["--truth-file", saved("target,gold\n1,x\n2,y\n3,y\n", "gold.csv")]
    assert "--duplicates 'last'" in cli("report", *files, *flags)[2]
    data = json.loads(cli("report", *files, *flags, "--duplicates", "last", "--json")[1])["data"]
    assert (data["n_answers"], data["remarks"]) == (
        4,
        {"targets of the truth file that are not in the table": 1, "duplicate rows left out": 1},
    )


def test_a_mistyped_argument_or_path_is_named(saved, tmp_path):
    with pytest.raises(ct.InputError, match="takes no targets="):
        ct.read_errors(saved(CLEAN), targets="x")
    with pytest.raises(ct.InputError, match="No file"):
        ct.read_errors(tmp_path / "absent.csv")
