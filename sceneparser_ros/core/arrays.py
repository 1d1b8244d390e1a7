"""Names for the arrays that the layers exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]  # [height, width, 3]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Size = tuple[int, int]  # width, height
