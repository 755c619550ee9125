#include "core/program/container.h"

#include "core/program/child.h"

enum { CONTAINER_VERSION = 1 };

/* As in PNG, the odd bytes show up a transfer that took the file for text. */
static const char magic[8] = {(char)0x89, 'F', 'A', 'L', 'X', '\r', '\n', '\n'};
enum { NAME_BYTES = 5 };

typedef struct header {
    char magic[sizeof magic];
    uint32_t version;
    uint32_t body_bytes;
    digest body;
} header;

static void layout_body(wire *w, void *item) {
    saved_binary *content = item;
    WIRE_ARRAY(w, content->units, content->unit_count, layout_saved_unit);
    WIRE_FIELD(w, content->compiler);
    WIRE_FIELD(w, content->goal);
    wire_blob(w, &content->native);
}

bool container_is(blob bytes) {
    return bytes.bytes && memcmp(bytes.data, magic, MIN(bytes.bytes, NAME_BYTES)) == 0;
}

static bool unit_is_sound(const unit *u) {
    for (size_t i = 0; i < u->constant_count; i++)
        if (!u->constants[i].bytes || u->constants[i].bytes > sizeof u->constants[i].bits)
            return false;
    return u->format >= FORMAT_SOURCE && u->format <= FORMAT_INTEL;
}

bool container_read(blob bytes, arena *memory, saved_binary *content, falx_error **err) {
    header head;
    if (bytes.bytes < sizeof head)
        return fail(err, FALX_INVALID, "the saved binary is cut short at byte %zu", bytes.bytes);
    memcpy(&head, bytes.data, sizeof head);
    blob body = {bytes.data + sizeof head, bytes.bytes - sizeof head};
    if (memcmp(head.magic, magic, sizeof magic) != 0)
        return fail(err, FALX_INVALID, "the saved binary is damaged, as if it was copied as text");
    if (head.version != CONTAINER_VERSION)
        return fail(err, FALX_UNSUPPORTED, "the saved binary has version %u, and falx %s reads %d",
                    head.version, FALX_VERSION, CONTAINER_VERSION);
    if (body.bytes != head.body_bytes)
        return fail(err, FALX_INVALID,
                    "the saved binary is %s: it has %zu bytes and should have %zu",
                    body.bytes < head.body_bytes ? "cut short" : "damaged", bytes.bytes,
                    sizeof head + head.body_bytes);
    if (!digest_equal(digest_of(body.data, body.bytes), head.body))
        return fail(err, FALX_INVALID, "the saved binary is damaged: its checksum is wrong");

    if (!wire_decode(layout_body, content, memory, body, err))
        return fail_while(err, "the saved binary's body");
    for (uint32_t i = 0; i < content->unit_count; i++)
        if (!unit_is_sound(&content->units[i]))
            return fail(err, FALX_INVALID, "unit %u of the saved binary is damaged", i);
    return content->unit_count || fail(err, FALX_INVALID, "the saved binary holds no code");
}

bool container_write(const unit *units, uint32_t count, target goal, const product *made,
                     arena *memory, blob *bytes, falx_error **err) {
    arena scratch = {0};
    saved_binary content = {.units = (unit *)units, .unit_count = count, .goal = goal};
    blob body = {0};
    bool ok = (!made || (child_identity(&content.compiler, err) &&
                         wire_encode(layout_product, made, &scratch, &content.native, err))) &&
              wire_encode(layout_body, &content, &scratch, &body, err);
    header head = {{0}, CONTAINER_VERSION, (uint32_t)body.bytes, digest_of(body.data, body.bytes)};
    if (ok && sizeof head + body.bytes > MAX_CODE_BYTES)
        ok = fail(err, FALX_UNSUPPORTED, "the binary is over the limit of %zu MiB",
                  MAX_CODE_BYTES / MIB);
    char *data = ok ? arena_alloc(memory, sizeof head + body.bytes, 1, err) : NULL;
    if (data) {
        memcpy(head.magic, magic, sizeof magic);
        memcpy(mempcpy(data, &head, sizeof head), body.data, body.bytes);
        *bytes = (blob){data, sizeof head + body.bytes};
    }
    arena_free(&scratch);
    return data != NULL;
}

bool container_product(const saved_binary *content, target goal, arena *memory, product *made) {
    digest compiler;
    return content->native.bytes && content->goal.kind == goal.kind &&
           content->goal.level == goal.level && child_identity(&compiler, NULL) &&
           digest_equal(compiler, content->compiler) &&
           wire_decode(layout_product, made, memory, content->native, NULL);
}
