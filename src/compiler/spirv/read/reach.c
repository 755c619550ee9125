/* Finds the functions that some kernels can reach, so that the rest of a large module goes unread.
 * This looks ahead at unchecked instructions, and leaves their faults to the reader. */
#include "compiler/spirv/read/reader.h"

static SpvOp op_at(const reader *r, uint32_t at) { return r->words[at] & SpvOpCodeMask; }
static uint32_t after(const reader *r, uint32_t at) {
    return at + (r->words[at] >> SpvWordCountShift);
}

static void want(entry *function, entry ***pending) {
    if (!function || function->is_wanted) return;
    function->is_wanted = true;
    arrput(*pending, function);
}

/* An import may be defined in the same module, under another id. */
static void want_namesakes(const reader *r, const entry *import, entry ***pending) {
    const char *name = (const char *)note(r, import, NOTE_LINKAGE);
    for (size_t i = 0; name && i < arrlenu(r->symbols); i++) {
        const char *other = (const char *)note(r, r->symbols[i], NOTE_LINKAGE);
        if (other && strcmp(name, other) == 0) want(r->symbols[i], pending);
    }
}

static void want_callees(const reader *r, const entry *function, entry ***pending) {
    bool has_body = false;
    for (uint32_t at = function->start;
         at && at < r->word_count && op_at(r, at) != SpvOpFunctionEnd; at = after(r, at)) {
        has_body |= op_at(r, at) == SpvOpLabel;
        if (op_at(r, at) == SpvOpFunctionCall) want(id_at(r, at, 3), pending);
        if (op_at(r, at) == SpvOpFunction && at != function->start) break;
    }
    if (!has_body) want_namesakes(r, function, pending);
}

void find_wanted(reader *r) {
    uint32_t first = r->at;
    for (uint32_t at = first; at < r->word_count; at = after(r, at)) {
        entry *function = op_at(r, at) == SpvOpFunction ? id_at(r, at, 2) : NULL;
        if (function) function->start = at;
    }
    entry **pending = NULL;
    for (size_t i = 0; i < arrlenu(r->entry_points); i++) {
        seek(r, r->entry_points[i]);
        next_word(r);
        entry *function = id_at(r, r->at, 2);
        next_word(r);
        if (is_chosen(r, next_string(r))) want(function, &pending);
    }
    while (arrlen(pending)) want_callees(r, arrpop(pending), &pending);
    arrfree(pending);
    r->at = first;
}

bool is_chosen(const reader *r, const char *kernel) {
    for (size_t i = 0; i < r->kernel_count; i++)
        if (strcmp(r->kernels[i], kernel) == 0) return true;
    return !r->kernel_count;
}
