"""An ordinary dpctl script that checks its own results. Its argument names the part to run."""

import ctypes
import sys

import dpctl
import dpctl.memory
import dpctl.program
import numpy as np


def programs():
    queue = dpctl.SyclQueue()
    assert queue.sycl_device.sycl_platform.name.startswith("falx ")
    source = "kernel void ramp(global int *x, int a) { x[get_global_id(0)] = a * get_global_id(0); }"
    kernel = dpctl.program.create_program_from_source(queue, source).get_sycl_kernel(
        "ramp"
    )
    memory = dpctl.memory.MemoryUSMDevice(400, queue=queue)
    queue.submit(kernel, [memory, ctypes.c_int(3)], [100])
    assert (memory.copy_to_host().view(np.int32) == 3 * np.arange(100)).all()


def peers():
    first, second = dpctl.get_devices()
    assert first.can_access_peer(second)
    first.enable_peer_access(second)
    first.disable_peer_access(second)


{"programs": programs, "peers": peers}[sys.argv[1]]()
