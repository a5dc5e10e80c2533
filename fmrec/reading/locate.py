"""From what a user names (a file, folder, zip, MovieLens edition or frame) to a table."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fmrec.errors import FmrecError
from fmrec.reading import download, movielens, naming, sources
from fmrec.reading.movielens import File
from fmrec.reading.options import ReadOptions
from fmrec.reading.table import Table

SAMPLE = Path(__file__).parent / "sample"


def find(data: str | PathLike[str], options: ReadOptions) -> File:
    path = Path(data).expanduser()
    edition = naming.edition(path)
    folder = sources.as_folder(download.fetch(edition, options.mirror, options.cache) if edition else path)
    if folder is None:
        return path
    inside = sources.members(folder)
    if edition and len(path.parts) > 1:
        return movielens.beside(inside[0], "/".join(path.parts[1:]))
    file = movielens.ratings_file(inside) or (inside[0] if len(inside) == 1 else None)
    if file is None:
        listed = ", ".join(sorted(each.name for each in inside)[:8]) or "nothing"
        raise FmrecError(f"{data} holds no MovieLens ratings, but {listed}: name the file to read")
    return file


def open_table(data: Any, name: str, options: ReadOptions, hints: Sequence[str] = ()) -> Table:
    """A path, an edition or a frame, which messages call `name`."""
    if naming.is_url(data):
        return sources.open_query(data, options.query)
    if isinstance(data, str | PathLike):
        data = find(data, options)
    if isinstance(data, File):
        return sources.open_file(data, options.encoding, [*options.hints, *hints])
    return sources.open_frame(name, data)
