/* Making SPIR-V modules and running them. All of it lasts until the test ends, and fails the test
 * on an error unless it says otherwise. */
#pragma once

#include "base/blob.h"
#include "base/util.h"

/* cmocka has its own. */
#undef fail
#include "support/harness.h"

/* Runs a shell command with `input` as its standard input, and gives its standard output. */
blob filtered(const char *command, blob input);

/* The parts of a module with a kernel `k(global ulong *out, global ulong *in)`, as assembly. Common
 * types and constants are declared already: see preamble.spvasm. Any part may be null. */
typedef struct module_text {
    const char *annotations, *globals, *functions;
    const char *body; /* has in[0] and in[1] as %a and %b, and defines the ulong %r */
} module_text;

blob assembled(module_text text);
#define ASSEMBLED(...) assembled((module_text){__VA_ARGS__})

/* OpenCL C by way of falx, which leaves an error for the test to look at; and of clang. */
blob translated(const char *source, const char *options, falx_build_flags flags);
blob from_clang(const char *source, const char *options);

const char *disassembled(blob module);
/* The text of a file in tests/spirv. */
const char *sample(const char *name);

/* For the fixture's device. An error is left for the test to look at. */
falx_program *built(blob module);

/* Runs one item of the kernel "k" with in = {a, b}, and gives out[0]. */
uint64_t result_of(falx_program *program, uint64_t a, uint64_t b);
