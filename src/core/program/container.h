/* Saved binaries, whose format is in docs/binary-format.md. */
#pragma once

#include "compiler/protocol.h"

typedef struct saved_binary {
    unit *units;
    uint32_t unit_count;
    /* A cache: the encoded product that this compiler made of the units for this target. */
    digest compiler;
    target goal;
    blob native;
} saved_binary;

/* True if the bytes start as a saved binary does, whether or not they are whole. */
bool container_is(blob bytes);
/* The content points into `bytes`. */
bool container_read(blob bytes, arena *memory, saved_binary *content, falx_error **err);
/* `made` may be null. */
bool container_write(const unit *units, uint32_t count, target goal, const product *made,
                     arena *memory, blob *bytes, falx_error **err);
/* False if the native code is missing, or is not what a build would give now. */
bool container_product(const saved_binary *content, target goal, arena *memory, product *made);
