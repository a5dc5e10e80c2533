"""A table as it was found, before any column has a meaning."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

ROW = "__row__"


@dataclass(frozen=True)
class Table:
    """`frame` has an extra column ROW, which `place` turns into words such as "line 12".

    With no header, the columns are named "1", "2" and so on. `ragged` lists rows with cells to spare.
    """

    name: str
    frame: pl.DataFrame
    header: bool
    place: Callable[[int], str]
    ragged: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def typed(cls, name: str, frame: pl.DataFrame, unit: str = "row", passed: int = 0) -> "Table":
        """From a format that names its own columns."""
        return cls(name, frame.with_row_index(ROW), True, lambda row: f"{unit} {passed + row + 1}")

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name != ROW]

    def where(self, position: int) -> str:
        """The file and line of the frame's row at `position`."""
        return f"{self.name}, {self.place(self.frame[ROW][position])}"
