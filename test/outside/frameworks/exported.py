"""A framework's program as linalg, with calls whose results that framework has computed."""

import re
from dataclasses import dataclass

import numpy as np
from harness import assert_close


@dataclass
class Exported:
    text: str
    calls: list  # Of (arguments, results), both lists of arrays.
    element: str = "f32"  # The narrowest float type, which sets the tolerance.

    def check(self, tirx):
        """Compiles once, and makes each call. A 16-bit model must multiply 16-bit operands."""
        if self.element != "f32":
            products = re.findall(
                r"tile\.mma .* : (\S+),", tirx.emit(self.text, "tile").read_text()
            )
            assert products
            assert all(operand.endswith(f"x{self.element}>") for operand in products)
        for arguments, results in self.calls:
            run = tirx.run(self.text, arguments, outputs=len(results), sms=4)
            for actual, expected in zip(run.outputs, results, strict=True):
                if expected.dtype.kind in "biu":
                    np.testing.assert_array_equal(actual, expected)
                else:
                    assert_close(actual, expected, self.element)
