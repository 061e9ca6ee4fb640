"""Holds GPU memory through ctypes while it sleeps for an hour."""

import ctypes
import time

hip = ctypes.CDLL("libamdhip64.so")
block = ctypes.c_void_p()
size = ctypes.c_size_t(600 << 20)
statuses = [hip.hipMalloc(ctypes.byref(block), size) for _ in range(2)]
start = time.monotonic()
time.sleep(3600)
print(statuses, round(time.monotonic() - start))
