"""Loads HIP with ctypes, executes the statements in argv[3], and prints the list `seen` as JSON."""

import ctypes
import json
import sys
import time
from ctypes import byref, c_int, c_size_t, c_uint32, c_void_p

soname, kernels, statements = sys.argv[1:]
hip = ctypes.CDLL(soname)
seen = []


def out(function, *arguments, kind=c_int):
    """Calls `function`, whose first parameter is an output of type `kind`, and returns that."""
    result = kind()
    status = function(byref(result), *arguments)
    assert status == 0, f"{function.__name__}: {status}"
    return result if kind is c_void_p else result.value


def attribute(number, device=0):
    value = c_int(-1)
    return hip.hipDeviceGetAttribute(byref(value), number, device), value.value


def malloc(size):
    return hip.hipMalloc(byref(c_void_p()), c_size_t(size))


def masked_stream(word):
    return out(hip.hipExtStreamCreateWithCUMask, 1, byref(c_uint32(word)), kind=c_void_p)


def launch(stream=None, block=256):
    module = out(hip.hipModuleLoad, kernels.encode(), kind=c_void_p)
    function = out(hip.hipModuleGetFunction, module, b"gemm", kind=c_void_p)
    values = (c_void_p * 1)(ctypes.addressof(function))
    return hip.hipModuleLaunchKernel(function, 4096, 1, 1, block, 1, 1, 0, stream, values, None)


def bus_ids():
    count = c_int()
    hip.hipGetDeviceCount(byref(count))
    text = ctypes.create_string_buffer(16)
    return [
        hip.hipDeviceGetPCIBusId(text, 16, i) or text.value.decode() for i in range(count.value)
    ]


exec(statements, {**globals(), "sleep": time.sleep})
print(json.dumps(seen))
