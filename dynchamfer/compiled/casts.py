"""Integer casts for kernels, where every width is a plain int to a type checker.

An unsigned index spares Numba its test for a negative one.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

_Cast = Callable[[Any], int]

int64, uint64, uint32 = cast(_Cast, np.int64), cast(_Cast, np.uint64), cast(_Cast, np.uint32)
