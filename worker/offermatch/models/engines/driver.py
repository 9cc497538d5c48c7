"""Ask the NVIDIA driver about the GPU, without loading any engine."""

import ctypes
from functools import cache


@cache
def gpu_name() -> str | None:
    """Name the first visible GPU, or return None where there is none."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
    )
    return None if failed else name.value.decode()
