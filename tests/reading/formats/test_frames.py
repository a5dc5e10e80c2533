import pandas as pd
import pytest

from fmrec.reading.formats import frames
from fmrec.reading.options import ReadOptions
from fmrec.trainer.data import dataset
from tests.reading.tables import DATED

PANDAS = pd.DataFrame(DATED.to_dict(as_series=False))
TOKYO_TIMES = PANDAS["timestamp"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
FRAMES = {
    "Polars": DATED,
    "lazy": DATED.lazy(),
    "pandas": PANDAS,
    "a time zone": PANDAS.assign(timestamp=TOKYO_TIMES),
    "categories and an index": PANDAS.astype({"item_id": "category"}).set_index("user_id"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_give_the_same_data(plain, kind):
    assert dataset.load(FRAMES[kind], ReadOptions()).fingerprint == plain.fingerprint


@pytest.mark.parametrize("dtype", [object, "string", "string[python]"])
@pytest.mark.parametrize("cells", [["007", None, "é"], [None, None]])
def test_pandas_text_keeps_its_cells_and_its_blanks(dtype, cells):
    piece = pd.DataFrame({"name": pd.Series(cells, dtype=dtype)})
    table = frames.read("a frame", pd.concat([piece, piece]))
    assert table.frame["name"].to_list() == cells * 2
