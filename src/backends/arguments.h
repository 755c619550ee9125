/* Packed arguments, for drivers that take them one at a time. */
#pragma once

#include <string.h>

#include "backends/command.h"

/* A parameter is open if the driver does not tell its size. It has room for MAX_OPEN_BYTES, after
 * a uint64_t that holds the size of the argument given, or 0 for local memory. That has
 * OPEN_POINTER added for a pointer or a buffer. */
#define OPEN_POINTER ((uint64_t)1 << 32)
enum { OPEN_STRIDE = 128, MAX_OPEN_BYTES = OPEN_STRIDE - sizeof(uint64_t) };

/* A kernel with `count` of these has count * OPEN_STRIDE argument bytes. */
static inline falx_parameter open_parameter(uint32_t index) {
    return (falx_parameter){"", FALX_TYPE_UNKNOWN, 0, (index + 1) * OPEN_STRIDE - MAX_OPEN_BYTES};
}

static inline bool parameter_is_open(const falx_parameter *p) { return !p->type && !p->bytes; }

typedef struct argument {
    const void *value; /* null for local memory */
    size_t bytes;      /* never 0 */
} argument;

static inline uint64_t packed_word(const command *c, size_t offset) {
    uint64_t word = 0;
    memcpy(&word, (const char *)c->payload + offset, sizeof word);
    return word;
}

/* 0 for local memory. */
static inline size_t packed_bytes(const command *c, const falx_parameter *p) {
    if (parameter_is_open(p)) return packed_word(c, p->offset - sizeof(uint64_t)) % OPEN_POINTER;
    return p->type == FALX_TYPE_LOCAL ? 0 : p->bytes;
}

static inline bool packed_is_pointer(const command *c, const falx_parameter *p) {
    return parameter_is_open(p) ? packed_word(c, p->offset - sizeof(uint64_t)) >= OPEN_POINTER
                                : p->type == FALX_TYPE_POINTER;
}

static inline argument launch_argument(const command *c, uint32_t index) {
    const kernel_facts *facts = &c->launch.function->facts;
    const falx_parameter *p = &facts->parameters[index];
    size_t bytes = packed_bytes(c, p);
    if (bytes) return (argument){(const char *)c->payload + p->offset, bytes};

    /* Local memory is packed as its offset, and reaches to the next. */
    const falx_parameter *next = p + 1, *end = facts->parameters + facts->parameter_count;
    while (next < end && packed_bytes(c, next)) next++;
    bytes = (next < end ? packed_word(c, next->offset) : c->launch.local_bytes) -
            packed_word(c, p->offset);
    return (argument){NULL, bytes ? bytes : 1};
}
