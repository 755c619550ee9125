#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct arena_item {
    struct arena_item *next;
    void *memory;
};

void *arena_adopt(arena *a, void *memory, falx_error **err) {
    struct arena_item *item = memory ? malloc(sizeof *item) : NULL;
    if (!item) {
        free(memory);
        (void)fail_memory(err);
        return NULL;
    }
    *item = (struct arena_item){a->items, memory};
    a->items = item;
    return memory;
}

void *arena_alloc(arena *a, size_t count, size_t size, falx_error **err) {
    return arena_adopt(a, calloc(count ? count : 1, size), err);
}

void *arena_copy(arena *a, const void *data, size_t bytes, falx_error **err) {
    blob copy;
    return blob_copy(&copy, data, bytes, err) ? arena_adopt(a, copy.data, err) : NULL;
}

char *arena_format(arena *a, falx_error **err, const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return arena_adopt(a, length < 0 ? NULL : text, err);
}

void arena_free(arena *a) {
    while (a->items) {
        struct arena_item *item = a->items;
        a->items = item->next;
        free(item->memory);
        free(item);
    }
}
