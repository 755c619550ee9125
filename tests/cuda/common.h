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

/* Skips the test except on a CUDA device that runs kernels. */
static inline void need_gpu(void) {
    if (fixture.info->backend != FALX_BACKEND_CUDA || !strcmp(fixture.info->name, STAND_IN_NAME))
        skip();
}

static inline falx_program *build_code(const void *code, size_t bytes) {
    return falx_build(fixture.device,
                      FALX_DESC(falx_program_desc, .code = code, .code_bytes = bytes), &err);
}

/* The text that falx writes for an architecture, or null with an error. The caller frees it. */
static inline char *ptx_with_options(const char *source, const char *architecture,
                                     const char *options) {
    const falx_program_desc *input =
        FALX_DESC(falx_program_desc, .opencl_c = source, .options = options);
    falx_translation *result = falx_translate(
        FALX_DESC(falx_translate_desc, .inputs = &input, .input_count = 1, .target = architecture),
        &err);
    char *text = result ? strndup(result->code, result->code_bytes) : NULL;
    falx_translation_free(result);
    return text;
}

static inline char *ptx_of(const char *source, const char *architecture) {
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
