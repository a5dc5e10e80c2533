"""Cheap upper bounds on a large catalogue's scores, so that an exact top-N need not score it all."""

from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Floats
from fmrec.formula import FM

_LEAST_ITEMS = 40_000
_DIRECTIONS = 4
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Bounds:
    """w + p . v is at most w, plus its part in a few directions, plus the product of the lengths of the rest.

    `table` has a column an item: w, v in `basis`, and the length of the rest of v.
    """

    basis: Floats
    table: Floats

    @classmethod
    def of(cls, fm: FM) -> "Bounds | None":
        if len(fm.w) < _LEAST_ITEMS:
            return None
        basis = np.linalg.eigh(fm.V.T @ fm.V)[1][:, -_DIRECTIONS:]
        head = fm.V @ basis
        lengths = np.linalg.norm(fm.V - head @ basis.T, axis=1) + _ROUNDING * np.linalg.norm(head, axis=1)
        w = fm.w0 + fm.w + _ROUNDING * (1 + np.abs(fm.w))
        return cls(basis, np.ascontiguousarray(np.vstack([w, head.T, lengths]), np.float32))

    def above(self, p: Floats) -> Floats:
        head = p @ self.basis
        rest = np.linalg.norm(p - self.basis @ head) + _ROUNDING * np.linalg.norm(p)
        return np.asarray(np.array([1, *head, rest], np.float32) @ self.table)
