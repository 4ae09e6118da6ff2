"""The store: one SQLite file that keeps each reply as it arrives, and remembers open batches."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"ctom")
_TABLES = f"""
    BEGIN;
    CREATE TABLE replies (
        key TEXT PRIMARY KEY, request TEXT NOT NULL, status TEXT NOT NULL, text TEXT NOT NULL,
        input_tokens INTEGER, output_tokens INTEGER, reason TEXT
    );
    CREATE TABLE pending (key TEXT PRIMARY KEY, request TEXT NOT NULL, batch TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Reply(NamedTuple):
    # "ok", "refusal" or "truncated", which are final; or "failed", which is never stored.
    status: str
    text: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    reason: str | None = None


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()

    def reply(self, key: str) -> Reply | None:
        query = f"SELECT {', '.join(Reply._fields)} FROM replies WHERE key = ?"
        row = self._connection.execute(query, [key]).fetchone()
        # Text is stored as JSON, which can hold the half characters that a cut-off leaves.
        return row and Reply(row[0], json.loads(row[1]), *row[2:])

    def keep(self, key: str, request: str, reply: Reply) -> None:
        row = key, request, reply.status, json.dumps(reply.text), *reply[2:]
        self._write("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", [row])

    def batches(self) -> dict[str, dict[str, str]]:
        """Each open batch's requests, by key."""
        found: dict[str, dict[str, str]] = {}
        for key, request, batch in self._connection.execute("SELECT * FROM pending"):
            found.setdefault(batch, {})[key] = request
        return found

    def open_batch(self, batch: str, requests: dict[str, str]) -> None:
        self._write(
            "REPLACE INTO pending VALUES (?, ?, ?)", [(*item, batch) for item in requests.items()]
        )

    def close_batch(self, batch: str) -> None:
        self._write("DELETE FROM pending WHERE batch = ?", [(batch,)])

    def _write(self, statement: str, rows: Iterable[Any]) -> None:
        with self._lock, self._connection:
            self._connection.executemany(statement, rows)


@contextmanager
def opened(path: FilePath, *, creates: bool) -> Iterator[Store]:
    """Locked while open, since two runs on one store would pay twice."""
    file = Path(path).expanduser()
    file = file / "replies.sqlite" if file.is_dir() else file
    try:
        if creates:
            file.parent.mkdir(parents=True, exist_ok=True)
        name = file if creates or file.exists() else ":memory:"
        connection = sqlite3.connect(name, timeout=1, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"The store {file} cannot be opened: {error}.") from None
    with closing(connection):
        _prepare(connection, file)
        yield Store(connection)


def _prepare(connection: sqlite3.Connection, file: Path) -> None:
    try:
        connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            connection.executescript(_TABLES)
        query = "SELECT * FROM pragma_application_id, pragma_user_version"
        application, version = connection.execute(query).fetchone()
    except sqlite3.Error as error:
        cause = "another run is using it" if error.sqlite_errorname == "SQLITE_BUSY" else error
        raise InputError(f"The store {file} cannot be opened: {cause}.") from None
    if application != _APPLICATION:
        raise InputError(f"{file} is a database, but not a corrtom store. Choose another path.")
    if version > FORMAT_VERSION:
        raise InputError(f"The store {file} has format {version}, which needs a newer corrtom.")
