/* OpenCL C that declares the built-ins which clang does not: those of cl_intel_subgroups and of
 * cl_khr_work_group_uniform_arithmetic. Each is a macro that declares the one overload it calls, as
 * some hundreds of prototypes would slow every build. */
#pragma once

#define DECLARE_UNARY(name) "#define " name "(x) __falx_call(" name ", x, (__T), (__x))\n"
#define DECLARE_COLLECTIVE(operation)                     \
    DECLARE_UNARY("work_group_reduce_" operation)         \
    DECLARE_UNARY("work_group_scan_inclusive_" operation) \
    DECLARE_UNARY("work_group_scan_exclusive_" operation)

#define DECLARE_SHUFFLE(name) \
    "#define " name "(x, n) __falx_call(" name ", x, (__T, uint), (__x, n))\n"
#define DECLARE_SLIDE(name) \
    "#define " name "(x, y, n) __falx_call(" name ", x, (__T, __T, uint), (__x, y, n))\n"

#define DECLARE_BLOCK(lanes)                                         \
    "__falx_built_in uint" lanes " intel_sub_group_block_read" lanes \
    "(const global uint *);\n"                                       \
    "__falx_built_in void intel_sub_group_block_write" lanes "(global uint *, uint" lanes ");\n"

/* clang-format off */
#define BUILTINS_DECLARATIONS                                                          \
    "#define __falx_built_in __attribute__((overloadable, convergent))\n"              \
    "#define __falx_call(name, x, parameters, arguments) ({ __auto_type __x = (x); "   \
        "typedef __typeof_unqual__(__x) __T; __falx_built_in __T name parameters; "    \
        "name arguments; })\n"                                                         \
    DECLARE_COLLECTIVE("mul")                                                          \
    DECLARE_COLLECTIVE("and")                                                          \
    DECLARE_COLLECTIVE("or")                                                           \
    DECLARE_COLLECTIVE("xor")                                                          \
    DECLARE_COLLECTIVE("logical_and")                                                  \
    DECLARE_COLLECTIVE("logical_or")                                                   \
    DECLARE_COLLECTIVE("logical_xor")                                                  \
    DECLARE_SHUFFLE("intel_sub_group_shuffle")                                         \
    DECLARE_SHUFFLE("intel_sub_group_shuffle_xor")                                     \
    DECLARE_SLIDE("intel_sub_group_shuffle_up")                                        \
    DECLARE_SLIDE("intel_sub_group_shuffle_down")                                      \
    DECLARE_BLOCK("") DECLARE_BLOCK("2") DECLARE_BLOCK("4") DECLARE_BLOCK("8")
/* clang-format on */
