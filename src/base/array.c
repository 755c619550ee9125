#include "base/array.h"

#include <stdlib.h>

#include "base/util.h"

bool array_grow(void *at, size_t *room, size_t needed, size_t item_bytes, falx_error **err) {
    size_t wanted = MAX(MAX(needed, 2 * *room), 4);
    void *items;
    memcpy(&items, at, sizeof items);
    if (!(items = reallocarray(items, wanted, item_bytes))) return fail_memory(err);
    memcpy(at, &items, sizeof items);
    *room = wanted;
    return true;
}
