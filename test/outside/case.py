"""What the tests need to know about a kernel from another compiler."""

from dataclasses import dataclass

import numpy as np
from launches import Launch


@dataclass
class Case:
    launch: Launch
    expected: np.ndarray
    element: str  # The type whose precision the result has.
