"""nulls.py DOOR HEADER: every null argument that ur_api.h documents gets its documented code.

Each call has that one argument null, and the others sound. Only an entry point that is unsupported
whatever it is given may say so instead.
"""

import ctypes
import re
import sys
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path

door = ctypes.CDLL(sys.argv[1])
header = Path(sys.argv[2]).read_text()
CODES = {
    name: int(value, 0)
    for name, value in re.findall(r"UR_RESULT_ERROR_(\w+) =\s+(\w+),", header)
}


class Triple(ctypes.Structure):
    _fields_ = [(name, c_uint64) for name in "xyz"]


def call(name, *arguments):
    wide = [c_uint64(a) if isinstance(a, int) else a for a in arguments]
    return getattr(door, name)(*wide)


def make(name, *before, after=()):
    handle = c_void_p()
    assert call(name, *before, byref(handle), *after) == 0, name
    return handle


def zeros():
    return ctypes.create_string_buffer(256)


def make_handles():
    adapter = make("urAdapterGet", 1, after=[0])
    platform = make("urPlatformGet", adapter, 1, after=[0])
    device = make("urDeviceGet", platform, 2, 1, after=[0])
    context = make("urContextCreate", 1, byref(device), 0)
    queue = make("urQueueCreate", context, device, 0)
    source = b"kernel void k(int a) {}"
    native = make("urContextGetNativeHandle", context)
    create = ctypes.CDLL("libOpenCL.so.1").clCreateProgramWithSource
    create.restype = c_void_p
    program = c_void_p(create(native, 1, byref(ctypes.c_char_p(source)), None, None))
    assert call("urProgramBuild", context, program, 0) == 0
    handles = {
        "loader_config": make("urLoaderConfigCreate"),
        "adapter": adapter,
        "platform": platform,
        "device": device,
        "context": context,
        "queue": queue,
        "program": program,
        "kernel": make("urKernelCreate", program, b"k"),
        "event": make("urEnqueueEventsWait", queue, 0, 0),
        "mem": make("urMemBufferCreate", context, 0, 256, 0),
        "usm_pool": make("urUSMPoolCreate", context, zeros()),
        "exp_command_buffer": make(
            "urCommandBufferCreateExp", context, device, zeros()
        ),
    }
    if hasattr(door, "urGraphCreateExp"):
        handles["exp_graph"] = make("urGraphCreateExp", context)
        plan = make("urGraphInstantiateGraphExp", handles["exp_graph"])
        handles["exp_executable_graph"] = plan
    return handles


def sound_argument(handles, notes, kind, name):
    handle = re.search(r"ur_(\w+)_handle_t", kind)
    if "[optional]" in notes or re.search(
        "InWaitList|Alternatives|numArgs|numProps", name
    ):
        return 0
    if handle and handle[1] in handles and "[out]" not in notes:
        return (
            byref(c_void_p(handles[handle[1]].value))
            if "*" in kind
            else handles[handle[1]]
        )
    if "ur_rect_" in kind:
        return Triple(1, 1, 1) if "region" in kind else Triple()
    if "*" in kind or re.search("handle_t|callback_t|deleter_t|function_t", kind):
        return zeros()
    return 0 if "ur_" in kind or re.search("[Oo]ffset|Index", name) else 1


def entry_points():
    for block in header.split("/" * 79):
        found = re.search(
            r"UR_APIEXPORT ur_result_t UR_APICALL\s+(\w+)\((.*?)\);\n", block, re.S
        )
        if found:
            parameters = re.findall(
                r"((?: *///.*\n)+) *([^/\n][^,/]*?)(\w+)(?:,|$)", found[2]
            )
            nulls = re.findall(r"ERROR_(INVALID_NULL_\w+)\n((?:/// +\+ .*\n)+)", block)
            rules = {
                n: code
                for code, text in nulls
                for n in re.findall(r"`NULL == (\w+)`", text)
            }
            if found[1] == "urCommandBufferAppendKernelLaunchExp":
                rules.pop(
                    "pGlobalWorkOffset", None
                )  # optional from 2026 on, and so in every door
            yield found[1], parameters, rules


def main():
    handles = make_handles()
    refusal = ctypes.cast(door.urSamplerCreate, c_void_p).value
    checked = faults = 0
    for name, parameters, rules in entry_points():
        if ctypes.cast(getattr(door, name), c_void_p).value == refusal:
            assert call(name) == CODES["UNSUPPORTED_FEATURE"]
            continue
        for null, code in rules.items():
            assert null in [p[2] for p in parameters], (name, null)
            result = call(
                name,
                *[
                    0 if p[2] == null else sound_argument(handles, *p)
                    for p in parameters
                ],
            )
            checked += 1
            if result != CODES[code]:
                faults += 1
                print(
                    f"{name} with a null {null} gives {result}, not {code}", flush=True
                )
    print(f"{checked} null arguments, {faults} wrong")
    assert checked > 250 and not faults


main()
