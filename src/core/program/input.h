/* Code as users hand it over: told apart by content, and checked as far as is quick. */
#pragma once

#include "core/program/container.h"

typedef struct input {
    saved_binary content; /* any other code is its one unit */
    blob binary;          /* the bytes given, if they are a saved or a vendor's binary */
    falx_context *context;
    falx_build_flags flags;
} input;

bool input_read(const falx_program_desc *desc, arena *memory, input *in, falx_error **err);

/* Such code goes to the driver, not to the compiler. */
static inline bool is_vendor_code(const unit *u) { return u->format >= FORMAT_PTX; }
static inline bool is_vendor_binary(const unit *u) { return u->format > FORMAT_PTX; }

bool build_flags_check(falx_build_flags flags, falx_error **err);

/* Zero if the unit has no specialization constant of this id. */
size_t unit_constant_size(const unit *u, uint32_t id);
/* Sets a specialization constant, if the unit has one of this id and size. */
bool unit_set_constant(unit *u, arena *memory, uint32_t id, const void *value, size_t bytes,
                       falx_error **err);
