"""Run both kernels on the best device here, and compare them with NumPy."""

import numpy as np

import gpubuild
from demo import kernels

x = np.linspace(-4, 4, 1000, dtype=np.float32)
y = np.ones_like(x)

kernels.saxpy(2.0, x, y, grid=4, block=256)
np.testing.assert_allclose(y, 2 * x + 1, atol=1e-6)

kernels.gelu(x, y, grid=8)  # Its source fixes the block size.
expected = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
np.testing.assert_allclose(y, expected, atol=1e-5)

device = gpubuild.device_of(x)
print(f"saxpy and gelu match NumPy on {device} ({device.name})")
