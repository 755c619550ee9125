/* What the tests of programs share. All of it fails the test on an error, and lasts until the
 * process ends. */
#pragma once

#include "base/arena.h"
#include "base/util.h"

/* cmocka has its own. */
#undef fail
#include "support/harness.h"

/* Each takes the code, and then any other fields. */
#define SOURCE(...) FALX_DESC(falx_program_desc, .opencl_c = __VA_ARGS__)
#define AT_PATH(...) FALX_DESC(falx_program_desc, .path = __VA_ARGS__)
#define CODE_WITH(b, ...) \
    FALX_DESC(falx_program_desc, .code = (b).data, .code_bytes = (b).bytes, __VA_ARGS__)
#define CODE(b) CODE_WITH(b, .flags = 0)
/* A kernel for `result_of`, after the given declarations. */
#define RETURNING(declarations, value) \
    declarations "\nkernel void k(global long *out) { *out = " value "; }"

/* Releases the program at exit, and gives it back. It may be null, and an error stays. */
falx_program *held(falx_program *program);

falx_program *created(const falx_program_desc *desc);
falx_program *built(const falx_program_desc *desc);
/* By way of SPIR-V on that route. */
falx_program *object(const char *source, const char *name);
/* An error is left for the test to look at. */
#define linked(...) \
    held(falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(__VA_ARGS__)), &err))
blob binary_of(falx_program *program);
/* An error is left for the test to look at. */
blob translated(const falx_program_desc *desc, const char *target_name);

/* Runs the kernel "k" once. */
int64_t result_of(falx_program *program);

/* Unlike test_format, it may be used while there is an error, and outside a test. */
#define formatted(...) arena_format(&test_memory, NULL, __VA_ARGS__)
extern arena test_memory;

/* In the build tree, from its root. */
const char *build_path(const char *name);
/* In a temporary folder. The folders on the way are made. */
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const char *text);
const char *scratch_bytes(const char *name, const void *data, size_t bytes);
blob file_content(const char *path);

/* Runs a command in the temporary folder, with falx on the PATH, and returns its exit status.
 * `output` gets both its streams. */
int shell(const char *command, const char **output);

void assert_contains(const char *text, const char *part);
