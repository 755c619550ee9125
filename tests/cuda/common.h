/* Helpers for the CUDA tests. */
#pragma once

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stand_in/control.h"
#include "support/child.h"

#define PTX_PRELUDE ".version 7.0\n.target sm_70\n.address_size 64\n"

/* Stores parts of doubled numbers, each in a word of its own. */
#define LOW_BITS                                                                             \
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"                                        \
    "kernel void k(global uint *out, float f, double d) { half h = (half)f;"                 \
    "  *(global uchar *)out = as_uint(f + f); *(global ushort *)(out + 1) = as_uint(f + f);" \
    "  out[2] = as_ulong(d + d); *(global ushort *)(out + 3) = as_ulong(d + d);"             \
    "  *(global uchar *)(out + 4) = as_ushort(h + h);"                                       \
    "  *(global uchar2 *)(out + 5) = (uchar2)(as_uint(f + f), as_uint(4 * f)); }"

static inline bool on_stand_in(void) { return !test_runs_kernels(fixture.device); }

/* These skip the test on other back ends, and the second also on the stand-in. */
static inline void need_cuda(void) {
    if (fixture.info->backend != FALX_BACKEND_CUDA) skip();
}

static inline void need_gpu(void) {
    need_cuda();
    if (on_stand_in()) skip();
}

/* What a strided copy should do. */
static inline void copy_rows(char *to, const size_t to_pitch[2], const char *from,
                             const size_t from_pitch[2], const size_t extent[3]) {
    for (size_t z = 0; z < extent[2]; z++)
        for (size_t y = 0; y < extent[1]; y++)
            memcpy(to + z * to_pitch[1] + y * to_pitch[0],
                   from + z * from_pitch[1] + y * from_pitch[0], extent[0]);
}

static inline falx_program *build_code(const void *code, size_t bytes) {
    return falx_build(fixture.device,
                      FALX_DESC(falx_program_desc, .code = code, .code_bytes = bytes), &err);
}

/* The text that falx writes for an architecture, until the test ends. Null with an error. */
static inline const char *ptx_with_options(const char *source, const char *architecture,
                                           const char *options) {
    const falx_translation *made = test_translate(
        FALX_DESC(falx_program_desc, .opencl_c = source, .options = options), architecture);
    return made ? test_keep(strndup(made->code, made->code_bytes), free) : NULL;
}

static inline const char *ptx_of(const char *source, const char *architecture) {
    return ptx_with_options(source, architecture, "-cl-std=CL3.0");
}

/* Runs a tool with `text` as its standard input. Returns its status, or -1 if there is no such
 * tool. */
static inline int run_tool(char *const *arguments, const char *text) {
    FILE *input = tmpfile();
    if (!input) abort();
    fputs(text, input);
    assert_int_equal(fseek(input, 0, SEEK_SET), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    pid_t child = 0;
    int refused = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    fclose(input);
    return refused ? -1 : child_finish(child);
}

/* Where the build found the toolkit. */
static inline void assert_assembles(const char *ptx) {
    assert_non_null(ptx);
#ifdef PTXAS
    char *arguments[] = {PTXAS, "-arch=sm_90", "-Werror", "/dev/stdin", "-o", "/dev/null", NULL};
    assert_int_equal(run_tool(arguments, ptx), 0);
#endif
}
