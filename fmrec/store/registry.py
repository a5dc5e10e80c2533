"""The database's list of data sets, with the token that ties each to its model store."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from fmrec.data.changes import Counts
from fmrec.errors import WrongDatabase
from fmrec.store import schema
from fmrec.store.connections import Connections

_table = schema.datasets
_TOKEN = sa.select(_table.c.token).where(_table.c.name == sa.bindparam("name"))


@dataclass(frozen=True)
class Registration:
    """A data set's row. `head` is 0 until a change is stored. Format 1 has none of the rest."""

    name: str
    head: int
    token: str | None = None
    source: str | None = None
    store: str | None = None


class Registry:
    """`token` and `all` never create or migrate a table: the database may be someone else's."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def token(self, name: str) -> str | None:
        """None if the database has no token for a data set of this name."""
        with self._connections.inspecting() as connection:
            try:
                token: str | None = connection.scalar(_TOKEN, {"name": name})
            except sa.exc.DBAPIError:
                connection.rollback()
                if "token" in _column_names(connection):
                    raise
                return None
        return token

    def all(self) -> dict[str, Registration]:
        """By name."""
        with self._connections.inspecting() as connection:
            present = _column_names(connection) & Registration.__dataclass_fields__.keys()
            if not present:
                return {}
            query = sa.select(*[_table.c[name] for name in present]).order_by(_table.c.name)
            return {
                row["name"]: Registration(**row) for row in connection.execute(query).mappings()
            }

    def register(self, name: str, token: str) -> str:
        """Add the data set if it is new. Returns its token, which is `token` unless it had one."""
        without_token = _table.update().where(_table.c.name == name, _table.c.token.is_(None))
        with self._connections.writing() as connection:
            _add_if_new(connection, name)
            connection.execute(without_token.values(token=token))
            return str(connection.scalar(_TOKEN, {"name": name}))

    def describe(self, name: str, source: str, store: str) -> None:
        """Note where the data set's source and its models are."""
        own_row = _table.update().where(_table.c.name == name)
        with self._connections.writing() as connection:
            connection.execute(own_row.values(source=source, store=store))

    def counts(self, name: str) -> Counts:
        """What the data set's log holds."""
        log = schema.changes.c
        blocks = schema.blocks.c
        queries = [
            sa.select(log.kind, sa.func.count()).where(log.dataset == name).group_by(log.kind)
        ]
        kinds: Counter[str] = Counter()
        with self._connections.inspecting() as connection:
            if sa.inspect(connection).has_table(schema.blocks.name):
                for kind, column in (("event", blocks.events), ("forget", blocks.deletions)):
                    total = sa.select(sa.literal(kind), sa.func.sum(column))
                    queries.append(total.where(blocks.dataset == name))
            for kind, count in connection.execute(sa.union_all(*queries)):
                kinds[kind] += int(count or 0)
        return Counts(kinds["event"], kinds["forget"] + kinds["unrate"], kinds["item"])


def require_token(connection: sa.Connection, name: str, token: str) -> None:
    """Call within a write's transaction, so that no write reaches another database."""
    if connection.scalar(_TOKEN, {"name": name}) != token:
        raise WrongDatabase(f"the database no longer holds data set {name}, so nothing was stored")


def lock_head(connection: sa.Connection, name: str) -> int:
    """The data set's last `seq`. Other writers wait from now until the transaction ends."""
    query = sa.select(_table.c.head).where(_table.c.name == name).with_for_update()
    head = connection.scalar(query)
    if head is None:
        _add_if_new(connection, name)
        head = connection.execute(query).scalar_one()
    return int(head)


def _add_if_new(connection: sa.Connection, name: str) -> None:
    from sqlalchemy.dialects import postgresql, sqlite  # Slow to import, and seldom needed.

    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    connection.execute(dialect.insert(_table).values(name=name, head=0).on_conflict_do_nothing())


def _column_names(connection: sa.Connection) -> set[str]:
    """Those that the table has in this database's format; none if there is no table."""
    if schema.version(connection) == 0:
        return set()
    return {column["name"] for column in sa.inspect(connection).get_columns(_table.name)}
