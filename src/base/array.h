/* Arrays that grow, and can fail to. */
#pragma once

#include "base/error.h"

/* All zeros is an empty one. Free `at`. */
#define ARRAY_OF(type) \
    struct {           \
        type *at;      \
        size_t count;  \
        size_t room;   \
    }

bool array_grow(void *at, size_t *room, size_t needed, size_t item_bytes, falx_error **err);

/* Makes room for so many more items. The array is named several times. */
#define array_reserve(array, more, err)                                                        \
    ((array)->at ? (array)->count + (more) <= (array)->room || array_grow_by(array, more, err) \
                 : (more) == 0 || array_grow_by(array, more, err))
#define array_grow_by(array, more, err) \
    array_grow(&(array)->at, &(array)->room, (array)->count + (more), sizeof((array)->at[0]), err)

/* After array_reserve. */
#define array_push(array, ...) ((array)->at[(array)->count++] = (__VA_ARGS__))

#define array_append(array, err, ...) \
    (array_reserve(array, 1, err) && (array_push(array, __VA_ARGS__), true))
