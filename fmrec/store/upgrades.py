"""Brings the manifest of an older format up to today's. Stored files are never changed.

A new field with a default needs nothing here. To rename, move or reinterpret a field, append a
function to `UPGRADES`. Each array's entry names its file, so entries can be moved freely.

A format also fixes what its arrays were computed with: the constants of `model.signals` and
`model.ranking`, the weights of `data.feedback`, and the hashes and word rules of `data`. To change
one, store it in the model, with today's value as its default.
"""

from collections.abc import Callable
from typing import Any

# A manifest's description of a model: JSON that mirrors the `Model` dataclass of its time.
Description = dict[str, Any]


def _from_format_1(model: Description) -> Description:
    """Format 1 called the metadata `report`, and named each array's file after its field."""
    parts = {name: part for name, part in model.items() if name != "report"}
    upgraded: Description = _with_file_names(parts, "model")
    upgraded["metadata"] = model["report"]
    return upgraded


def _with_file_names(entry: Any, path: str) -> Any:
    if isinstance(entry, list):
        return [_with_file_names(each, f"{path}.{at}") for at, each in enumerate(entry)]
    if not isinstance(entry, dict):
        return entry
    if "sha256" in entry:
        return {"file": f"{path}.npy", "sha256": entry["sha256"]}
    return {name: _with_file_names(each, f"{path}.{name}") for name, each in entry.items()}


# The first takes format 1 to format 2, and so on.
UPGRADES: list[Callable[[Description], Description]] = [_from_format_1]
FORMAT = len(UPGRADES) + 1


def upgraded(model: Description, stored_format: int) -> Description:
    """The description as today's format would have it."""
    for upgrade in UPGRADES[stored_format - 1 :]:
        model = upgrade(model)
    return model
