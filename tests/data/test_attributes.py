import pytest

from fmrec import FmrecError
from fmrec.data.attributes import Attribute, Attributes

BOTH = Attributes(
    (Attribute("tags", ("a", "b", "c"), "|"), Attribute("Age", knots=(10.0, 20.0, 40.0)))
)


def encoded(**values):
    return dict(zip(*(part.tolist() for part in BOTH.encode(values)), strict=True))


def test_labels_have_unit_length_and_numbers_fall_between_knots():
    assert encoded(tags="C | a|new", age="25") == pytest.approx(
        {0: 0.5**0.5, 2: 0.5**0.5, 4: 0.75, 5: 0.25}
    )
    assert encoded(tags=["b"], age=99, other=1) == {1: 1, 5: 1}
    assert encoded(tags=None, age="") == {}
    with pytest.raises(FmrecError, match="Age must be a number"):
        encoded(age="old")
