"""y += a * x on NumPy arrays that are never copied, through ctypes alone.

Usage: axpy.py [SELECTOR], with libfalx.so.0 where the loader finds it.
"""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

SOURCE = b"""kernel void axpy(float a, global const float *x, global float *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}"""
MEMORY_SHARED, TYPE_F32, TYPE_POINTER = 3, 6, 8


class Arg(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("mode", c_uint32), ("offset", c_size_t),
                ("bytes", c_size_t), ("bits", c_uint64)]  # fmt: skip


class ProgramDesc(ctypes.Structure):
    """A descriptor gives its own size, so the fields that follow may be left out."""

    _fields_ = [
        ("struct_size", c_size_t),
        ("context", c_void_p),
        ("opencl_c", c_char_p),
    ]


class LaunchDesc(ctypes.Structure):
    _fields_ = [("struct_size", c_size_t), ("kernel", c_void_p), ("range", c_size_t * 3),
                ("local", c_size_t * 3), ("offset", c_size_t * 3), ("dimensions", c_uint32),
                ("args", POINTER(Arg)), ("arg_count", c_size_t)]  # fmt: skip


falx = ctypes.CDLL("libfalx.so.0")
falx.falx_error_message.restype = c_char_p


def call(name: str, *arguments: Any) -> c_void_p:
    """Every call that can fail takes an error slot last, so one wrapper serves them all."""
    function, error = falx["falx_" + name], c_void_p()
    function.restype = c_void_p
    result = function(*arguments, ctypes.byref(error))
    if error:
        message = falx.falx_error_message(error).decode(errors="replace")
        falx.falx_error_free(error)
        raise RuntimeError(message)
    return c_void_p(result)


def main(selector: str = "native_cpu:0") -> None:
    n = 1 << 20
    device = call("device_open", selector.encode())
    queue = call("queue_create", device, None)
    source = ProgramDesc(ctypes.sizeof(ProgramDesc), opencl_c=SOURCE)
    program = call("build", device, ctypes.byref(source))

    # NumPy can view falx's shared memory, on any device. The CPU also takes NumPy's own.
    memory = call("alloc", device, MEMORY_SHARED, c_size_t(2 * n), c_size_t(4))
    x, y = np.ctypeslib.as_array(ctypes.cast(memory, POINTER(c_float)), (2, n))
    if selector.startswith("native_cpu"):
        y = np.empty(n, np.float32)
    x[:], y[:] = np.arange(n), 2

    args = (Arg * 3)(
        Arg(TYPE_F32, bits=np.float32(4).view(np.uint32)),
        Arg(TYPE_POINTER, bits=x.ctypes.data),
        Arg(TYPE_POINTER, bits=y.ctypes.data),
    )
    kernel = call("program_kernel", program, b"axpy")
    launch = LaunchDesc(ctypes.sizeof(LaunchDesc), kernel, (n,), args=args, arg_count=3)
    call("launch", queue, ctypes.byref(launch), None)
    call("queue_wait", queue)

    np.testing.assert_array_equal(y, 4 * np.arange(n) + 2)
    print(selector, "says", y[10])

    call("free", memory)
    falx.falx_program_release(program)
    falx.falx_queue_release(queue)
    falx.falx_device_release(device)


if __name__ == "__main__":
    main(*sys.argv[1:])
