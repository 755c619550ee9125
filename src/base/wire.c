#include "base/wire.h"

#include "base/util.h"

enum { WORD = sizeof(uint32_t) };

/* Steps over the next bytes, and gives their address. Null on failure and while measuring. */
static char *advance(wire *w, size_t bytes) {
    if (!w->failure && bytes > w->end - w->position) w->failure = FALX_INVALID;
    if (w->failure) return NULL;
    w->position += bytes;
    return w->data ? w->data + w->position - bytes : NULL;
}

void wire_bytes(wire *w, void *data, size_t bytes) {
    char *at = advance(w, bytes);
    if (at) memcpy(w->reading ? data : at, w->reading ? at : data, bytes);
}

void wire_blob(wire *w, blob *b) {
    uint32_t length = w->reading ? 0 : (uint32_t)MIN(b->bytes, UINT32_MAX);
    WIRE_FIELD(w, length);
    char *at = advance(w, align_up((size_t)length + 1, WORD));
    if (!at) return;
    if (at[length] != '\0') w->failure = FALX_INVALID;
    else if (w->reading) *b = (blob){at, length};
    else if (length) memcpy(at, b->data, length);
}

void wire_string(wire *w, const char **text) {
    blob b = {0};
    if (!w->reading && *text) b = (blob){(char *)*text, strlen(*text)};
    wire_blob(w, &b);
    if (w->reading) *text = b.data;
}

void wire_array(wire *w, void *items, uint32_t *count, size_t size, wire_layout *each) {
    wire_bytes(w, count, sizeof *count);
    /* Each item takes a word at least, so a damaged count cannot ask for much memory. */
    if (!w->failure && *count > (w->end - w->position) / WORD) w->failure = FALX_INVALID;
    if (w->failure) return;

    char *first = NULL;
    if (w->reading) {
        first = arena_alloc(w->memory, *count, size, NULL);
        if (!first) w->failure = FALX_NO_MEMORY;
        memcpy(items, (const void *)&first, sizeof first);
    } else {
        memcpy((void *)&first, items, sizeof first);
    }
    for (uint32_t i = 0; i < *count && !w->failure; i++) each(w, first + i * size);
}

bool wire_encode(wire_layout *layout, const void *item, arena *memory, blob *encoded,
                 falx_error **err) {
    wire measure = {.end = GIB};
    layout(&measure, (void *)item);
    if (measure.failure) return fail(err, FALX_UNSUPPORTED, "the program is larger than 1 GiB");
    char *data = arena_alloc(memory, measure.position, 1, err);
    if (!data) return false;
    *encoded = (blob){data, measure.position};
    layout(&(wire){.data = encoded->data, .end = encoded->bytes}, (void *)item);
    return true;
}

bool wire_decode(wire_layout *layout, void *item, arena *memory, blob encoded, falx_error **err) {
    wire w = {.reading = true, .data = encoded.data, .end = encoded.bytes, .memory = memory};
    layout(&w, item);
    if (w.failure == FALX_NO_MEMORY) return fail_memory(err);
    return (!w.failure && w.position == w.end) ||
           fail(err, FALX_INVALID, "it is damaged near byte %zu", w.position);
}
