"""Tells a database that is down, and may come back, from one that is set up wrongly."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from fmrec.errors import Unavailable, WrongDatabase

# PostgreSQL's insufficient_privilege and invalid_schema_name, and SQLite's like.
_MISTAKEN_STATES = ("42501", "3F000")
_MISTAKEN_SQLITE_ERRORS = ("SQLITE_NOTADB", "SQLITE_READONLY")
# A refused connection comes with no code, but only the words of libpq, the server or PgBouncer.
_REFUSED_CONNECTION = re.compile(
    r'(database|role) ".*" does not exist|no such (database|user)'
    r"|authentication failed|no password supplied|pg_hba\.conf"
    r"|permission denied for database|not permitted to log in"
    r"|invalid connection option|unsupported .*startup parameter"
    r"|unrecognized configuration parameter|invalid value for parameter"
)


@contextmanager
def explained() -> Iterator[None]:
    """A failure of the database becomes `WrongDatabase` if waiting cannot cure it.

    Any other becomes `Unavailable`.
    """
    try:
        yield
    except TimeoutError as error:
        raise Unavailable("the database is unavailable: it is locked") from error
    except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
        cause = getattr(error, "orig", error)  # the driver's own error, if SQLAlchemy wraps one
        first_line, _, _ = str(cause).partition("\n")
        if _is_mistake(cause):
            raise WrongDatabase(f"--database cannot be used: {first_line}") from error
        raise Unavailable(f"the database is unavailable: {first_line}") from error


def _is_mistake(cause: BaseException) -> bool:
    if isinstance(cause, PermissionError):
        return True
    if hasattr(cause, "sqlite_errorname"):
        return cause.sqlite_errorname in _MISTAKEN_SQLITE_ERRORS
    state = getattr(cause, "sqlstate", None)
    if state:
        return state in _MISTAKEN_STATES
    return _REFUSED_CONNECTION.search(str(cause)) is not None
