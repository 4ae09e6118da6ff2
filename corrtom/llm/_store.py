"""The store: one SQLite file that keeps each reply as it arrives, and remembers open batches."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from corrtom._core.exceptions import InputError
from corrtom._core.types import FilePath
from corrtom.llm._replies import Reply, read_reply

FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"ctom")
_FORMAT_1 = f"""
    BEGIN;
    CREATE TABLE replies (
        key TEXT PRIMARY KEY, request TEXT NOT NULL, status TEXT NOT NULL, text TEXT NOT NULL,
        input_tokens INTEGER, output_tokens INTEGER, reason TEXT
    );
    CREATE TABLE pending (key TEXT PRIMARY KEY, request TEXT NOT NULL, batch TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = 1;
    COMMIT;
"""
_TO_FORMAT_2 = "BEGIN; ALTER TABLE replies ADD served_by TEXT; PRAGMA user_version = 2; COMMIT;"
# Wiping the pages also grows the journal, which keeps its size for as long as the store is open.
_ROOM = """
    PRAGMA secure_delete = ON;
    DROP TABLE IF EXISTS room;
    CREATE TABLE room AS SELECT zeroblob({n_bytes}) AS filler;
    DROP TABLE room;
"""
_MOST_ROOM = 64_000_000


class Store:
    def __init__(self, connection: sqlite3.Connection, file: Path) -> None:
        self.file = file
        self._connection, self._lock = connection, threading.Lock()
        self._has_reserved = False

    def reply(self, key: str) -> Reply:
        """Read afresh from the server's own values, which an earlier release may have misread."""
        with self._transaction() as connection:
            row = connection.execute("SELECT * FROM replies WHERE key = ?", [key]).fetchone()
            if row is None:
                return Reply("unasked")
            _, _, status, text, *rest = row
            # Text is stored as JSON, which can hold the half characters that a cut-off leaves.
            return read_reply(json.loads(text), *rest, is_refusal=status == "refusal")

    def pending(self) -> dict[str, str]:
        """The batch of each request that is in an open one, by key."""
        with self._transaction() as connection:
            return dict(connection.execute("SELECT key, batch FROM pending"))

    def held(self, batch: str) -> dict[str, str]:
        """An open batch's requests, by key."""
        query = "SELECT key, request FROM pending WHERE batch = ?"
        with self._transaction() as connection:
            return dict(connection.execute(query, [batch]))

    def open_batch(self, batch: str, requests: dict[str, str]) -> None:
        rows = [(key, request, batch) for key, request in requests.items()]
        with self._transaction() as connection:
            connection.executemany("REPLACE INTO pending VALUES (?, ?, ?)", rows)

    def rename_batch(self, old: str, new: str) -> None:
        with self._transaction() as connection:
            connection.execute("UPDATE pending SET batch = ? WHERE batch = ?", [new, old])

    def settle(self, replies: dict[str, tuple[str, Reply]], ended: Iterable[str] = ()) -> None:
        """Keep replies with their requests, and take the `ended` keys out of their batch."""
        rows = [
            (key, request, reply.status, json.dumps(reply.text), *reply[2:])
            for key, (request, reply) in replies.items()
        ]
        with self._transaction() as connection:
            connection.executemany("DELETE FROM pending WHERE key = ?", [[key] for key in ended])
            connection.executemany("REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def reserve(self, n_bytes: int) -> None:
        """Hold free pages in the file, so that a full disk shows before a reply is paid for."""
        n_bytes = min(n_bytes, _MOST_ROOM)
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        with self._transaction() as connection:
            if not self._has_reserved or connection.execute(query).fetchone()[0] < n_bytes:
                connection.executescript(_ROOM.format(n_bytes=3 * n_bytes // 2))
                self._has_reserved = True

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _explained(self.file), self._connection:
            yield self._connection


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
    with closing(Store(connection, file)) as store:
        with _explained(file):
            # A dry run changes nothing, and reads either format.
            if _checked_format(connection, file) == 1 and creates:
                connection.executescript(_TO_FORMAT_2)
        yield store


def _checked_format(connection: sqlite3.Connection, file: Path) -> int:
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        connection.executescript(_FORMAT_1)
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    application, version = connection.execute(query).fetchone()
    if application != _APPLICATION:
        raise InputError(f"{file} is a database, but not a corrtom store. Choose another path.")
    if version > FORMAT_VERSION:
        raise InputError(f"The store {file} has format {version}, which needs a newer corrtom.")
    # A damaged index would hide replies, which would then be bought again.
    if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise _damaged(file, "it fails SQLite's integrity check")
    return version


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError):
        raise _damaged(file, "some of its text cannot be read") from None
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise _damaged(file, error) from None
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise InputError(
                f"The store {file} cannot be written: {error}. It keeps the replies so far; free "
                "some space and run again to resume."
            ) from None
        cause = "another run is using it" if name == "SQLITE_BUSY" else error
        raise InputError(f"The store {file} cannot be opened: {cause}.") from None


def _damaged(file: Path, cause: object) -> InputError:
    return InputError(
        f"The store {file} is damaged: {cause}. Restore a copy if you have one: with a new store, "
        "every reply is paid for again."
    )
