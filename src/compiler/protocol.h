/* The one exchange between the library and the compiler. The request arrives on standard input,
 * the answer leaves on standard output after its 64-bit length, and standard error is the log. */
#pragma once

#include "base/digest.h"
#include "base/util.h"
#include "compiler/sketch.h"

#define COMPILER_FILE "falx-compiler"
#define STAGES_FILE "falx-stages.so" /* see entry.h */
#define SERVE_OPTION "--serve"
#define MAX_CODE_BYTES (256 * MIB) /* of any input, header or output */

/* ---- The request ----------------------------------------------------------------------------- */

/* Saved binaries store these numbers. */
typedef uint32_t code_format;
enum { FORMAT_SOURCE = 1, FORMAT_SPIRV, FORMAT_PTX, FORMAT_CUBIN /* or fatbin */, FORMAT_INTEL };

/* A header that was given in memory. */
typedef struct given_header {
    const char *name; /* a plain relative path, with nothing that JSON would escape */
    blob text;
} given_header;

/* One file's worth of code, with all that decides its meaning. */
typedef struct unit {
    code_format format;
    const char *name;
    const char *options;
    spec_constant *constants; /* in order of id */
    uint32_t constant_count;
    blob code;
    /* The rest is never saved. */
    const char *folder; /* of source whose includes are yet to be resolved; otherwise null or "" */
    given_header *headers; /* of such source */
    uint32_t header_count;
    blob bitcode; /* the front end's result, if it has run */
} unit;

typedef struct binding {
    const char *name;
    uint32_t provider; /* the index of a part */
} binding;

/* The units of one program, which are linked as a static linker would. */
typedef struct part {
    unit *units;
    uint32_t unit_count;
    binding *bindings; /* for its imports */
    uint32_t binding_count;
    uint32_t shares_constants; /* the host may write them, so their values are not built in */
} part;

enum {
    REQUEST_OBJECT = 1 << 0, /* stop after the front end */
    REQUEST_OPEN_SYMBOLS = 1 << 1,
    /* Only what the kernels reach must build. If the request names none, the answer may hold just
     * the variables and the names of the kernels, for later requests to ask for. */
    REQUEST_KERNELS_APART = 1 << 2,
};

/* The first part is the program to build. The others provide what it imports dynamically. For a
 * graph, the parts are the separate programs of its kernels. */
typedef struct request {
    target goal;
    uint32_t flags;
    part *parts;
    uint32_t part_count;
    uint32_t kernel_count;
    const char **kernels; /* of those that were deferred */
    sketch graph;         /* without nodes, unless the request is to optimise it */
} request;

/* ---- The answer ------------------------------------------------------------------------------ */

/* Kernels reach a variable through a slot, which starts with the address of the module's own
 * storage. The library may repoint it, so that several modules share one variable. */
typedef struct variable_facts {
    const char *name;
    const char *storage; /* symbols in the code; both "" for a constant that is built in */
    const char *slot;
    uint32_t part;
    uint32_t exported;
    uint64_t bytes;
} variable_facts;

/* With imports, the kernels are only described, and the code holds just the variables. */
typedef struct product {
    blob code; /* may be empty */
    kernel_facts *kernels;
    variable_facts *variables; /* these three are sorted by name, within a part */
    const char **imports;
    const char **exports;
    const char **deferred; /* the names of all the kernels, if `kernels` has none of them */
    uint32_t deferred_count;
    uint32_t kernel_count;
    uint32_t variable_count;
    uint32_t import_count;
    uint32_t export_count;
} product;

/* A place where a header was looked for. */
typedef struct dependency {
    const char *path;
    digest content; /* zero if there was no file */
} dependency;

/* What the front end made of a unit of the first part. Either may be empty. */
typedef struct unit_result {
    blob whole_source; /* with its headers written in */
    blob bitcode;      /* for REQUEST_OBJECT */
} unit_result;

typedef struct answer {
    falx_code code;
    const char *message;
    const char *log;   /* the library fills this in */
    uint32_t fleeting; /* the same request may get another answer, dependencies notwithstanding */
    dependency *dependencies;
    uint32_t dependency_count;
    unit_result *units;
    uint32_t unit_count;
    product made;
    rewrite graph;
} answer;

wire_layout layout_saved_unit, layout_unit, layout_request, layout_product, layout_answer;

/* What a dependency records of the file that is at `path` now. */
digest dependency_content(const char *path);

/* For qsort and bsearch over `const char *`, or over structs that start with one. */
int compare_names(const void *a, const void *b);

/* Reads "spirv" or "sm_NN". */
bool target_parse(const char *name, target *goal);
