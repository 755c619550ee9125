/* Every kernel gives the same result in any order of its items, as long as `out` overlaps an input
 * only where both are the item's own element. Floats are made from a few bits, so none is a NaN. */
#include "fusion/support/kernels.h"

#include <stdio.h>

#include "support/harness.h"

#define PICK(seed, array) ((array)[test_random(seed) % (sizeof(array) / sizeof *(array))])

static const char prelude[] =
    "global uint carried;\n"
    "#define BITS(x) _Generic((x), float: as_uint((float)(x)), default: (uint)(x))\n"
    "#define SMALL(x) ((float)(BITS(x) & 0xfff) * 0.013f)\n";

static const struct type {
    const char *name;
    unsigned bytes;
} types[] = {{"uint", 4}, {"uint", 4},  {"float", 4},  {"float", 4},
             {"int", 4},  {"ulong", 8}, {"ushort", 2}, {"uchar", 1}};

/* Each has one %s, for the array. The first is the item's own, and the next few are near it. */
static const char *const reads[] = {
    "%s[i]",
    "%s[i + k]",
    "%s[(int)i - 1]",
    "(i > 0 ? %s[i - 1] : 1)",
    "(i + 1 < n ? %s[i + 1] : 2)",
    "%s[clamp((int)i - k, 0, n - 1)]",
    "%s[min((uint)i + 2, (uint)n - 1)]",
    "%s[i %% 32 ? i - 1 : i]",
    "%s[i >= 32 ? i - 32 : i]",
    "%s[n - 1 - i]",
    "%s[k]",
    "%s[i / 2]",
    "%s[i %% 7]",
    "%s[i ^ 1]",
    "%s[(i + 1) %% n]",
    "%s[2 * i + 1]",
    "%s[(uchar)i %% n]",
    "%s[(uint)i * 2654435761u %% (uint)n]",
    "%s[BITS(a[i]) & 7]",
    "%s[min(BITS(a[i]), (uint)n)]",
    "%s[abs((int)BITS(a[i]) %% n)]",
};

static const char *const places[] = {"i", "n - 1 - i", "2 * i", "i + k", "2 * i + 1"};

static const char *const values[] = {
    "BITS(x) + BITS(y)",
    "BITS(x) * 3 ^ BITS(y) >> k",
    "as_uint(SMALL(x) * s + SMALL(y))",
    "as_uint(SMALL(x) * s)",
    "as_uint(SMALL(x) / (SMALL(y) + 1) / n)",
    "as_uint(sin(SMALL(x)) + sqrt(SMALL(y) + k))",
    "as_uint(native_exp(SMALL(x) * -0.1f) + native_rsqrt((float)n))",
    "(uint)fmax(SMALL(x), SMALL(y) * s)",
    "BITS(x) & 1 ? BITS(y) : (uint)n",
    "7u",
};

static void write_read(FILE *out, uint64_t *seed, const char *name, bool grouped, operand *o) {
    enum { NEARBY = 9 };
    uint64_t choice = test_random(seed) % 5;
    const char *form = choice < 2   ? reads[0]
                       : choice < 4 ? reads[test_random(seed) % NEARBY]
                                    : PICK(seed, reads);
    o->from_end = *name == 'b' && test_random(seed) % 10 == 0;
    bool mirrors = grouped && !o->from_end && test_random(seed) % 3 == 0;
    if (mirrors) form = "%s[i + get_local_size(0) - 1 - 2 * get_local_id(0)]";
    o->is_own = form == reads[0] && !o->from_end;
    fprintf(out, "  __auto_type %s = ", *name == 'a' ? "x" : "y");
    if (o->from_end) fputs("b[-1 - (long)i]", out);
    else fprintf(out, form, name);
    fputs(";\n", out);
}

static void write_store(FILE *out, const struct type *type, const char *place) {
    fprintf(out, "  out[%s] = %s(v);\n", place, *type->name == 'f' ? "as_float" : "");
}

static void write_group_ending(FILE *out, uint64_t *seed, const struct type *type,
                               random_kernel *k) {
    fputs("  size_t me = get_local_id(0), size = get_local_size(0);\n", out);
    switch (test_random(seed) % 5) {
    case 0:
        fputs("  shared[me] = v; barrier(CLK_LOCAL_MEM_FENCE); v = shared[size - 1 - me];\n", out);
        break;
    case 1:
        fputs(
            "  shared[me] = v;\n"
            "  for (size_t w = size / 2; w; w /= 2) {\n"
            "    barrier(CLK_LOCAL_MEM_FENCE);\n"
            "    if (me < w) shared[me] += shared[me + w];\n"
            "  }\n"
            "  v = shared[me];\n"
            "  if (me == 0)\n",
            out);
        write_store(out, type, "get_group_id(0)");
        k->operands[0].is_own = false;
        return;
    case 2: fputs("  v += sub_group_scan_inclusive_add(v);\n", out); break;
    case 3: fputs("  v ^= work_group_reduce_max(v);\n", out); break;
    default:
        write_store(out, type, "get_group_id(0) * size + size - 1 - me");
        k->operands[0].is_own = false;
        return;
    }
    write_store(out, type, "i");
}

static void write_ending(FILE *out, uint64_t *seed, const struct type *type, random_kernel *k) {
    unsigned choice = (unsigned)(test_random(seed) % 12);
    k->operands[0].is_own = choice > 3 || k->layout == GROUPS;
    if (k->layout == GROUPS) {
        write_group_ending(out, seed, type, k);
    } else if (choice == 0 && type->bytes == 4) {
        fputs("  atomic_add((global uint *)out + v % 8, v);\n", out);
    } else if (choice <= 3) {
        write_store(out, type, PICK(seed, places));
    } else {
        if (choice == 4) fputs("  v += BITS(out[i]);\n", out);
        if (choice == 5) fputs("  if (v & 2)\n", out);
        if (choice == 6) fputs("  for (int j = 0; j < k; j++) v = v * 5 + j;\n", out);
        if (choice == 7) fputs(k->layout == SINGLE ? "  carried = v;\n" : "  v += carried;\n", out);
        write_store(out, type, "i");
    }
}

static void write_kernel(FILE *out, uint64_t *seed, int index, random_kernel *k) {
    static const layout layouts[] = {LINE,  LINE,    LINE,   LINE,   LINE,
                                     PLANE, STRIDES, GROUPS, GROUPS, SINGLE};
    static const char *const index_types[] = {"size_t", "int", "uint"};
    *k = (random_kernel){PICK(seed, layouts)};
    const struct type *type[3];
    fprintf(out, "kernel void k%d(", index);
    for (int i = 0; i < 3; i++) {
        type[i] = test_random(seed) % 4 ? &types[test_random(seed) % 5] : &PICK(seed, types);
        k->operands[i].element_bytes = type[i]->bytes;
        k->operands[i].is_constant = i && test_random(seed) % 6 == 0;
        fprintf(out, "%s %s *%s, ", k->operands[i].is_constant ? "constant" : "global",
                type[i]->name, (const char *[]){"out", "a", "b"}[i]);
    }
    fputs("float s, int n, int k) {\n  local uint shared[256];\n", out);

    const char *index_type = PICK(seed, index_types);
    k->has_guard = k->layout == LINE && test_random(seed) % 2;
    if (k->layout == STRIDES)
        fprintf(out, "  for (%s i = get_global_id(0); i < n; i += get_global_size(0)) {\n",
                index_type);
    else
        fprintf(out, "  %s i = get_global_id(1) * get_global_size(0) + get_global_id(0);\n  %s{\n",
                index_type, k->has_guard ? "if (i < n) " : "");
    write_read(out, seed, "a", k->layout == GROUPS, &k->operands[1]);
    write_read(out, seed, "b", k->layout == GROUPS, &k->operands[2]);
    fprintf(out, "  uint v = %s;\n", PICK(seed, values));
    write_ending(out, seed, type[0], k);
    fputs("  }\n}\n", out);
}

char *kernels_generate(uint64_t *seed, random_kernel kernels[RANDOM_KERNELS]) {
    char *source = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&source, &bytes);
    assert_non_null(out);
    fputs(prelude, out);
    fputs("kernel void forget(void) { carried = 1; }\n", out);
    for (int i = 0; i < RANDOM_KERNELS; i++) write_kernel(out, seed, i, &kernels[i]);
    assert_int_equal(fclose(out), 0);
    return source;
}
