"""Names for the array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the dtype through most operations, so these two only document it.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
# A scipy.sparse CSR array. Left loose so that the service need not import SciPy.
Sparse: TypeAlias = Any
