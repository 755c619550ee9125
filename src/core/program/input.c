#include "core/program/input.h"

#include <ctype.h>
#include <elf.h>
#include <libgen.h>
#include <spirv/unified1/spirv.h>
#include <stdlib.h>

#include "core/object.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define SPIRV_ASSEMBLY "; SPIR-V" /* as spirv-dis starts it */

static bool begins(blob code, const char *magic) {
    return code.bytes >= strlen(magic) && memcmp(code.data, magic, strlen(magic)) == 0;
}

/* ---- SPIR-V ---------------------------------------------------------------------------------- */

enum { SPIRV_HEADER_WORDS = 5 };

static bool is_swapped_spirv(blob code) { return begins(code, "\x07\x23\x02\x03"); }
static bool is_spirv(blob code) {
    return begins(code, "\x03\x02\x23\x07") || is_swapped_spirv(code);
}

/* Zero past the end. */
static uint32_t word_at(blob code, size_t index) {
    uint32_t word = 0;
    if (index < code.bytes / sizeof word)
        memcpy(&word, code.data + index * sizeof word, sizeof word);
    return is_swapped_spirv(code) ? __builtin_bswap32(word) : word;
}

/* The first instruction from `at` on with this opcode, before the functions. Zero if none. */
static size_t find_instruction(blob code, size_t at, SpvOp opcode) {
    for (uint32_t first; (first = word_at(code, at)) >> SpvWordCountShift;
         at += first >> SpvWordCountShift) {
        if ((first & SpvOpCodeMask) == opcode) return at;
        if ((first & SpvOpCodeMask) == SpvOpFunction) break;
    }
    return 0;
}

/* The first instruction with this opcode whose word `index` is `value`. */
static size_t find_with(blob code, size_t at, SpvOp opcode, size_t index, uint32_t value) {
    while ((at = find_instruction(code, at, opcode)) && word_at(code, at + index) != value)
        at += word_at(code, at) >> SpvWordCountShift;
    return at;
}

static size_t next_spec_id(blob code, size_t after) {
    size_t at = after ? after + (word_at(code, after) >> SpvWordCountShift) : SPIRV_HEADER_WORDS;
    return find_with(code, at, SpvOpDecorate, 2, SpvDecorationSpecId);
}

size_t unit_constant_size(const unit *u, uint32_t id) {
    if (u->format != FORMAT_SPIRV) return 0;
    blob code = u->code;
    size_t at = next_spec_id(code, 0);
    while (at && word_at(code, at + 3) != id) at = next_spec_id(code, at);
    if (!at) return 0;
    size_t constant = find_with(code, at, SpvOpSpecConstant, 2, word_at(code, at + 1));
    if (!constant) return sizeof(bool);
    size_t type = find_with(code, at, SpvOpTypeInt, 1, word_at(code, constant + 1));
    if (!type) type = find_with(code, at, SpvOpTypeFloat, 1, word_at(code, constant + 1));
    uint32_t bits = type ? word_at(code, type + 2) : 0;
    return bits <= 64 ? bits / 8 : 0;
}

bool unit_set_constant(unit *u, arena *memory, uint32_t id, const void *value, size_t bytes,
                       falx_error **err) {
    size_t size = unit_constant_size(u, id);
    if (!size) return fail(err, FALX_INVALID, "%s has no specialization constant %u", u->name, id);
    if (bytes != size)
        return fail(err, FALX_INVALID, "specialization constant %u has %zu bytes, not %zu", id,
                    size, bytes);
    if (!value) return fail(err, FALX_INVALID, "the constant's value is null");

    if (!u->constants) {
        size_t most = 0;
        for (size_t at = 0; (at = next_spec_id(u->code, at));) most++;
        u->constants = arena_alloc(memory, most, sizeof *u->constants, err);
        if (!u->constants) return false;
    }
    spec_constant *slot = u->constants;
    spec_constant *end = slot + u->constant_count;
    while (slot < end && slot->id < id) slot++;
    if (slot == end || slot->id != id) {
        memmove(slot + 1, slot, (size_t)(end - slot) * sizeof *slot);
        u->constant_count++;
    }
    *slot = (spec_constant){id, (uint32_t)bytes, 0};
    memcpy(&slot->bits, value, bytes);
    return true;
}

/* ---- Text ------------------------------------------------------------------------------------ */

/* Drops a byte-order mark, and the terminators that arrays and old editors leave. */
static blob trim_text(blob text) {
    static const char mark[] = "\xef\xbb\xbf";
    if (begins(text, mark)) text = (blob){text.data + strlen(mark), text.bytes - strlen(mark)};
    while (text.bytes && (text.data[text.bytes - 1] == '\0' || text.data[text.bytes - 1] == '\x1a'))
        text.bytes--;
    return text;
}

static bool is_wide_text(blob code) {
    const char *c = code.data;
    bool unmarked = code.bytes >= 4 && !c[0] != !c[1] && !c[0] == !c[2] && !c[1] == !c[3];
    return unmarked || begins(code, "\xff\xfe") || begins(code, "\xfe\xff");
}

static bool is_text(blob text) {
    return text.bytes && !memchr(text.data, '\0', text.bytes) &&
           (isspace((unsigned char)text.data[0]) || !iscntrl((unsigned char)text.data[0]));
}

/* PTX opens with its version, after any comments. */
static bool is_ptx(const char *text) {
    for (;;) {
        text += strspn(text, " \t\r\n");
        const char *closer = strncmp(text, "//", 2) == 0   ? "\n"
                             : strncmp(text, "/*", 2) == 0 ? "*/"
                                                           : NULL;
        if (!closer) return strncmp(text, ".version", strlen(".version")) == 0;
        text = strstr(text + 2, closer);
        if (!text) return false;
        text += strlen(closer);
    }
}

/* ---- Telling them apart ---------------------------------------------------------------------- */

static bool is_elf_for(blob code, Elf64_Half wanted) {
    Elf64_Half machine = 0;
    size_t at = offsetof(Elf64_Ehdr, e_machine);
    if (code.bytes >= at + sizeof machine) memcpy(&machine, code.data + at, sizeof machine);
    return begins(code, ELFMAG) && machine == wanted;
}

/* Zero if it is none that the descriptor's field takes. */
static code_format format_of(const falx_program_desc *desc, blob code) {
    if (is_wide_text(code)) return 0;
    if (desc->opencl_c) return FORMAT_SOURCE;
    if (is_spirv(code)) return FORMAT_SPIRV;
    if (begins(code, FATBIN_MAGIC) || is_elf_for(code, EM_CUDA)) return FORMAT_CUBIN;
    if (is_elf_for(code, EM_INTELGT)) return FORMAT_INTEL;
    blob text = trim_text(code);
    if (!is_text(text)) return 0;
    if (is_ptx(text.data)) return FORMAT_PTX;
    return desc->path && !begins(text, SPIRV_ASSEMBLY) ? FORMAT_SOURCE : 0;
}

static bool classify(const falx_program_desc *desc, unit *u, falx_error **err) {
    enum { MIN_TEXT_BYTES = 16 }; /* the magic numbers of other formats are shorter */
    u->format = format_of(desc, u->code);
    if (u->format == FORMAT_SOURCE || u->format == FORMAT_PTX) u->code = trim_text(u->code);
    if (u->format) return true;

    if (!trim_text(u->code).bytes) return fail(err, FALX_INVALID, "it is empty");
    if (is_wide_text(u->code))
        return fail(err, FALX_INVALID, "it is UTF-16 or UTF-32 text; save it as UTF-8");
    if (begins(trim_text(u->code), SPIRV_ASSEMBLY))
        return fail(err, FALX_INVALID, "it is SPIR-V assembly; make a module of it with spirv-as");
    if (begins(u->code, "BC\xc0\xde"))
        return fail(err, FALX_INVALID, "it is LLVM bitcode; make SPIR-V of it with llvm-spirv");
    size_t length = strlen(u->code.data);
    if (length >= MIN_TEXT_BYTES && length < u->code.bytes && desc->path)
        return fail(err, FALX_INVALID, "it starts as text, but has a zero at byte %zu", length);
    return fail(err, FALX_INVALID,
                "it has an unknown format: not %sSPIR-V, PTX, a GPU's binary or a saved binary",
                desc->path ? "OpenCL C, " : "");
}

static bool fetch_code(const falx_program_desc *desc, arena *memory, blob *code, falx_error **err) {
    if (desc->path) {
        if (blob_read_path(code, desc->path, MAX_CODE_BYTES))
            return arena_adopt(memory, code->data, err);
        if (errno == ENOMEM) return fail_memory(err);
        falx_code cause = errno == ENOENT      ? FALX_NOT_FOUND
                          : errno == EACCES    ? FALX_PERMISSION
                          : errno_is_passing() ? FALX_RUNTIME
                                               : FALX_INVALID;
        if (errno != EFBIG) return fail(err, cause, "%s", strerror(errno));
    } else {
        code->bytes = desc->opencl_c ? strlen(desc->opencl_c) : desc->code_bytes;
        if (code->bytes <= MAX_CODE_BYTES)
            return (code->data = arena_copy(memory, desc->code ? desc->code : desc->opencl_c,
                                            code->bytes, err));
    }
    return fail(err, FALX_INVALID, "it is over the limit of %zu MiB", MAX_CODE_BYTES / MIB);
}

/* ---- Headers --------------------------------------------------------------------------------- */

enum { MAX_HEADERS = 4000, MAX_HEADER_NAME_BYTES = 1024 };

static bool check_header_name(const char *name, falx_error **err) {
    if (!name || !*name) return fail(err, FALX_INVALID, "it has no name");
    if (strnlen(name, MAX_HEADER_NAME_BYTES + 1) > MAX_HEADER_NAME_BYTES)
        return fail(err, FALX_INVALID, "its name is over the limit of %d bytes",
                    MAX_HEADER_NAME_BYTES);
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || strchr("\"<>\\\x7f", *c))
            return fail(err, FALX_INVALID,
                        "byte %td of its name is a control character or one of \" < > \\",
                        c - name);
    for (const char *step = name, *end = name; *end; step = end + 1) {
        end = strchrnul(step, '/');
        if (end - step <= 2 && step + strspn(step, ".") == end)
            return fail(err, FALX_INVALID,
                        "\"%s\" is not a relative path like \"math/util.h\", free of . and ..",
                        name);
    }
    return true;
}

/* `room` is how many bytes the headers may still have. */
static bool read_header(const falx_header *given, arena *memory, size_t *room, given_header *copy,
                        falx_error **err) {
    if (!check_header_name(given->name, err)) return false;
    if (!given->text) return fail(err, FALX_INVALID, "the text of \"%s\" is null", given->name);
    blob text = {(char *)given->text, strnlen(given->text, *room + 1)};
    if (text.bytes > *room)
        return fail(err, FALX_INVALID, "the headers are over the limit of %zu MiB in all",
                    MAX_CODE_BYTES / MIB);
    if (is_wide_text(text))
        return fail(err, FALX_INVALID, "\"%s\" is UTF-16 or UTF-32 text; give it as UTF-8",
                    given->name);
    *room -= text.bytes;
    text = trim_text(text);
    copy->name = arena_format(memory, err, "%s", given->name);
    copy->text = (blob){arena_copy(memory, text.data, text.bytes, err), text.bytes};
    return copy->name && copy->text.data;
}

static int rank_in_path(char c) { return c == '/' ? 1 : (unsigned char)c; }

/* What is in a folder comes straight after the folder's own name. */
static int compare_headers(const void *left, const void *right) {
    const char *a = ((const given_header *)left)->name, *b = ((const given_header *)right)->name;
    while (*a && *a == *b) a++, b++;
    return rank_in_path(*a) - rank_in_path(*b);
}

/* Sorts them, which also keeps their order out of the cache's key. */
static bool read_headers(const falx_program_desc *desc, arena *memory, unit *u, falx_error **err) {
    size_t count = desc->header_count, room = MAX_CODE_BYTES;
    if (!list_check(desc->headers, count, "headers", err)) return false;
    if (count > MAX_HEADERS)
        return fail(err, FALX_INVALID, "%zu headers are over the limit of %d", count, MAX_HEADERS);
    if (!count) return true;
    if (!(u->headers = arena_alloc(memory, count, sizeof *u->headers, err))) return false;
    for (size_t i = 0; i < count; i++)
        if (!read_header(&desc->headers[i], memory, &room, &u->headers[i], err))
            return fail_while(err, "header %zu", i);

    qsort(u->headers, count, sizeof *u->headers, compare_headers);
    for (size_t i = 1; i < count; i++) {
        const char *first = u->headers[i - 1].name, *second = u->headers[i].name;
        size_t length = strlen(first);
        if (strncmp(first, second, length) != 0) continue;
        if (!second[length]) return fail(err, FALX_INVALID, "two headers are named \"%s\"", first);
        if (second[length] == '/')
            return fail(err, FALX_INVALID, "\"%s\" names a header, and a folder of \"%s\"", first,
                        second);
    }
    u->header_count = (uint32_t)count;
    return true;
}

/* ---- The descriptor -------------------------------------------------------------------------- */

static bool read_code(const falx_program_desc *desc, const char *name, arena *memory, input *in,
                      falx_error **err) {
    blob code = {0};
    if (!fetch_code(desc, memory, &code, err)) return false;
    if (!desc->opencl_c && container_is(code)) {
        in->binary = code;
        return container_read(code, memory, &in->content, err);
    }
    unit *u = arena_alloc(memory, 1, sizeof *u, err);
    char *path = arena_format(memory, err, "%s", desc->path ? desc->path : "");
    if (!u || !path) return false;
    *u = (unit){.name = arena_format(memory, err, "%s", name),
                .options = arena_format(memory, err, "%s", desc->options ? desc->options : ""),
                .code = code,
                .folder = dirname(path)};
    if (!u->name || !u->options || !classify(desc, u, err)) return false;
    if (u->format == FORMAT_SOURCE && !read_headers(desc, memory, u, err)) return false;
    in->content = (saved_binary){.units = u, .unit_count = 1};
    if (is_vendor_binary(u)) in->binary = code;
    return true;
}

bool build_flags_check(falx_build_flags flags, falx_error **err) {
    const falx_build_flags both = FALX_BUILD_OPEN_SYMBOLS | FALX_BUILD_KERNELS_APART;
    return flags_check(flags, both, err) &&
           (flags != both ||
            fail(err, FALX_INVALID, "a program with open symbols cannot build its kernels apart"));
}

bool input_read(const falx_program_desc *desc, arena *memory, input *in, falx_error **err) {
    falx_program_desc storage;
    desc = desc_read(desc, &storage, sizeof storage, err);
    if (!desc || !build_flags_check(desc->flags, err)) return false;
    if (!!desc->opencl_c + !!desc->code + !!desc->path != 1)
        return fail(err, FALX_INVALID, "give exactly one of opencl_c, code and path");

    const char *name = desc->name ? desc->name : desc->path;
    if (!name) name = desc->opencl_c ? "<source>" : "<code>";
    *in = (input){.context = desc->context, .flags = desc->flags};
    return read_code(desc, name, memory, in, err) || fail_while(err, "%s", name);
}
