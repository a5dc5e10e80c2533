"""Factorization machines for ratings and top-N lists."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fmrec.errors import FmrecError
    from fmrec.estimators import FMClassifier, FMRegressor
    from fmrec.recommender import Recommender

__version__ = "0.2.0"
__all__ = ["FMClassifier", "FMRegressor", "FmrecError", "Recommender"]

_MODULE_OF_NAME = {
    "FMClassifier": "estimators",
    "FMRegressor": "estimators",
    "FmrecError": "errors",
    "Recommender": "recommender",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the service and `--help` load neither Numba nor scikit-learn.
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'fmrec' has no attribute {name!r}")
    if name != "FmrecError":
        import_module("fmrec.platforms").check()
    module = import_module(f"fmrec.{_MODULE_OF_NAME[name]}")
    return getattr(module, name)
