"""A framework's program as linalg, with calls whose results that framework has computed."""

from dataclasses import dataclass

import numpy as np
from harness import assert_close


@dataclass
class Exported:
    text: str
    calls: list  # Of (arguments, results), both lists of arrays.
    element: str = "f32"  # The narrowest float type, which sets the tolerance.

    def check(self, tirx):
        """Compiles once, and makes each call."""
        for arguments, results in self.calls:
            run = tirx.run(self.text, arguments, outputs=len(results), sms=4)
            for actual, expected in zip(run.outputs, results, strict=True):
                if expected.dtype.kind in "biu":
                    np.testing.assert_array_equal(actual, expected)
                else:
                    assert_close(actual, expected, self.element)
