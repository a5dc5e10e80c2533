"""Copies one database into another."""

import sqlalchemy as sa

from fmrec.errors import FmrecError
from fmrec.store import rows, schema
from fmrec.store.connections import Connections

_BLOCKS_AT_ONCE = 8


def copy(source: Connections, target: Connections) -> list[str]:
    """Copy everything or nothing, and return the names of the data sets.

    Each change keeps its `seq`, so models' cursors hold.
    """
    heads = _heads(source)
    block_keys = _block_keys(source)
    shared = sorted(heads.keys() & _heads(target).keys())
    if shared:
        raise FmrecError(
            f"--database already has stored ratings of data set {shared[0]}: name an empty one"
        )
    with target.writing() as writer, source.reading() as reader:
        for table in schema.DATA_TABLES:
            _copy_table(table, reader, writer)
        if _heads(source) != heads or _block_keys(source) != block_keys:
            raise FmrecError(
                "the source was written to during the copy, so nothing was copied: stop the service"
            )
    return list(heads)


def _copy_table(table: sa.Table, reader: sa.Connection, writer: sa.Connection) -> None:
    at_once = _BLOCKS_AT_ONCE if table is schema.blocks else rows.PAGE_ROWS
    found = reader.execute(table.select().execution_options(yield_per=at_once))
    for page in found.mappings().partitions():
        writer.execute(table.insert(), [dict(row) for row in page])


def _heads(connections: Connections) -> dict[str, int]:
    """Each data set's last `seq`."""
    with connections.reading() as connection:
        return {row.name: row.head for row in connection.execute(schema.datasets.select())}


def _block_keys(connections: Connections) -> set[tuple[str, int]]:
    """These change with every compaction."""
    with connections.reading() as connection:
        keys = connection.execute(sa.select(schema.blocks.c.dataset, schema.blocks.c.last_seq))
        return {(dataset, last_seq) for dataset, last_seq in keys}
