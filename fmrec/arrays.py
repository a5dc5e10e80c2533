"""Names for the array types used throughout, and an index that NumPy lacks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the dtype through most operations, so these two only document it.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
# A scipy.sparse CSR array. Left loose so that the service need not import SciPy.
Sparse: TypeAlias = Any


def ranges(starts: Ints, stops: Ints) -> Ints:
    """The numbers from each start to its stop, end to end. Both are (ranges,)."""
    lengths = stops - starts
    numbers: Ints = (stops - lengths.cumsum()).repeat(lengths)
    numbers += np.arange(len(numbers))
    return numbers
