/* The parts of a program.
 *
 * A form is one loading of the code. A program gets another when it is linked dynamically, or when
 * the host asks for a constant that was built in; commands may still be running the earlier ones.
 * Where the original form deferred the kernels, each that is asked for gets a form of its own.
 * Each variable lives in the first form that had storage for it.
 *
 * An image is what other programs need of this one once they import from it: its units and its
 * variables. Images hold no references to each other, and a program holds every image that its
 * code can reach, so programs that import from each other are still freed. */
#pragma once

#include "base/array.h"
#include "core/crew.h"
#include "core/kernel.h"
#include "core/program/input.h"
#include "core/reclaim.h"

typedef struct form {
    struct form *earlier;
    arena memory;
    product made;
    const char *log;
    native_module *module; /* null if there is no code */
    bool is_vendors;
    function *functions; /* for each kernel */
    void **addresses;    /* for each variable; null for a constant that is built in */
    job discarding;
    void (*unload)(native_module *module);
} form;

typedef struct image {
    atomic_size_t references;
    deferred unloading;
    place *place;
    arena memory;
    unit *units;
    uint32_t unit_count;
    const form *original;
    /* Once the program is executable, these change only under relink.c's lock. */
    _Atomic(form *) newest;
    struct image **providers; /* for each import; null while they are open */
    bool shares_constants;
    _Atomic(struct variants *) variants; /* of all its kernels */
} image;

typedef ARRAY_OF(image *) image_list;

struct falx_program {
    object header;
    lock changing;
    _Atomic falx_program_state state; /* stored last, so that a state vouches for its fields */
    _Atomic(const char *) log;
    image *image;
    input given;
    blob binary;
    falx_kernel *kernels;
    uint32_t kernel_count;
    image_list reached; /* once it is relinked: `image`, then the others that its code reaches */
};

/* ---- program.c ------------------------------------------------------------------------------- */

/* Checks the handle, and that the program is executable. */
bool program_check_executable(falx_program *program, falx_error **err);
/* Checks a list to be linked: not empty, and all for one device of one context. */
bool programs_check(falx_program *const *programs, size_t count, falx_error **err);

/* ---- image.c --------------------------------------------------------------------------------- */

/* Takes over the arena, also on failure. */
image *image_new(place *where, arena *memory, falx_error **err);
void image_release(image *i);

form *form_new(falx_error **err);
/* Only for a form that no command has used. Accepts null. */
void form_discard(form *f, const place *where);

/* Loads `made`. `parts` has the image behind each part that it was made from. */
bool form_load(form *f, image *const *parts, falx_error **err);
/* Has the driver load and link the units, and reflects. */
bool form_load_vendor(form *f, const image *i, const unit *units, falx_error **err);
/* Has the driver describe the kernels of `module`. */
bool form_reflect(form *f, const place *where, falx_error **err);

/* The index of one of the form's own variables, or -1. */
ptrdiff_t form_find_variable(const form *f, const char *name);

/* ---- relink.c -------------------------------------------------------------------------------- */

/* Builds a kernel that was deferred, unless another thread has. */
bool relink_kernel(falx_kernel *kernel, falx_error **err);

/* ---- kernels.c ------------------------------------------------------------------------------- */

bool kernels_create(falx_program *program, form *f, falx_error **err);
/* Makes launches use this form. */
void kernels_switch(falx_program *program, const form *f);
