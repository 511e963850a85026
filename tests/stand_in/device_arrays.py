"""Arrays on a stand-in driver's devices, which show gpubuild what CuPy's do."""

import sys
from types import SimpleNamespace

DEVICE_BIT = 1 << 60
DLPACK_TYPES = {"cuda": 2, "hip": 10}

current_streams = {}  # Raw handles, by device.


class DeviceArray:
    def __init__(self, host, driver, ordinal=0):
        self.host, self.place = host, (DLPACK_TYPES[driver], ordinal)
        self.dtype, self.shape, self.strides = host.dtype, host.shape, host.strides
        self.data = SimpleNamespace(ptr=host.ctypes.data | DEVICE_BIT)
        self.device = SimpleNamespace(id=ordinal)

    def __dlpack_device__(self):
        return self.place


def get_current_stream(ordinal):
    return SimpleNamespace(ptr=current_streams.get(ordinal, 0))


sys.modules["cupy"] = SimpleNamespace(
    ndarray=DeviceArray, cuda=SimpleNamespace(get_current_stream=get_current_stream)
)
