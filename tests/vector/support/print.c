/* A machine's kernel as OpenCL C. */
#include <inttypes.h>

#include "machine.h"

#define X(name, text) text,
static const char *const operation_texts[] = {MACHINE_OPERATIONS(X)};
#undef X

static void print_text(FILE *out, const char *text, const expression *e, unsigned target) {
    for (; *text; text++) {
        if (*text != '$') {
            fputc(*text, out);
        } else if (*++text == 'k') {
            fprintf(out, "%" PRIu64, e->k);
        } else if (*text == 't') {
            fprintf(out, "%u", target);
        } else {
            const expression *operand = *text == 'a' ? e->a : *text == 'b' ? e->b : e->c;
            print_text(out, operation_texts[operand->operation], operand, 0);
        }
    }
}

static const char *statement_text(const statement *s) {
    static const char *const stores[LAYOUT_COUNT] = {
        "words[$t * items + me] = $a;",
        "backwards[($t + 1) * items - 1 - me] = $a;",
        "bytes[me * 4 + $t] = $a;",
        "t = $a; pairs[me * 2 + $t / 2] = (ulong2)(t, ~t);",
    };
    switch (s->action) {
    case DO_ASSIGN: return "r$t = $a;";
    case DO_LABEL: return "label$k:;";
    case DO_JUMP_IF: return "if ($a) goto label$k;";
    case DO_LOAD: return "t = $a; if (t < INPUT_BYTES / $k) r$t += load$k(input, t);";
    case DO_STORE: return stores[s->k];
    case DO_PRIVATE_LOAD: return s->k ? "r$t += mixed.bytes[$a % 32];" : "r$t += own[$a % 8];";
    case DO_PRIVATE_STORE: return s->k ? "mixed.words[$a % 8] = $b;" : "own[$a % 8] = $b;";
    case DO_TALLY: return "atomic_add(tallies + $a % 4, (uint)$b);";
    case DO_BARRIER: return "barrier(CLK_LOCAL_MEM_FENCE);";
    case DO_PUBLISH: return "places[get_local_linear_id()] = $a;";
    case DO_READ_LOCAL: return "t = $a; if (t < group_items()) r$t += places[t];";
    case DO_OFFER: return "t = $a;";
    case DO_SUB_GROUP_SUM: return "r$t += sub_group_reduce_add((uint)t);";
    default: return "r$t += sub_group_shuffle((uint)t, (uint)$b % get_sub_group_size());";
    }
}

void machine_print_prelude(FILE *out) {
    fprintf(out, "#define INPUT_BYTES %d\n", INPUT_BYTES);
    fputs(
        "int divisor(ulong x) { return (int)x == 0 || (int)x == -1 ? 3 : (int)x; }\n"
        "size_t group_items(void) {\n"
        "    return get_local_size(0) * get_local_size(1) * get_local_size(2);\n"
        "}\n"
        "ulong load1(global const void *p, ulong i) { return ((global const uchar *)p)[i]; }\n"
        "ulong load2(global const void *p, ulong i) { return ((global const ushort *)p)[i]; }\n"
        "ulong load4(global const void *p, ulong i) { return ((global const uint *)p)[i]; }\n"
        "ulong load8(global const void *p, ulong i) { return ((global const ulong *)p)[i]; }\n"
        "ulong load16(global const void *p, ulong i) {\n"
        "    uint4 v = ((global const uint4 *)p)[i];\n"
        "    return v.x + 3 * v.y + 5 * v.w;\n"
        "}\n",
        out);
}

void machine_print(const machine_kernel *k, FILE *out) {
    if (k->sub_group_size)
        fprintf(out, "__attribute__((intel_reqd_sub_group_size(%u)))\n", k->sub_group_size);
    if (k->required_size[0])
        fprintf(out, "__attribute__((reqd_work_group_size(%zu, %zu, %zu)))\n", k->required_size[0],
                k->required_size[1], k->required_size[2]);
    fprintf(out,
            "kernel void k%" PRIu64
            "(uint argument, global const void *input, global uint *words,\n"
            "        global uint *backwards, global uchar *bytes, global ulong2 *pairs,\n"
            "        global ulong *results, global uint *tallies) {\n"
            "    size_t me = get_global_linear_id(), t;\n"
            "    size_t items = get_global_size(0) * get_global_size(1) * get_global_size(2);\n"
            "    uint own[8] = {0};\n"
            "    union { uint words[8]; uchar bytes[32]; } mixed = {0};\n"
            "    local uint places[%d];\n",
            k->seed, MAX_ITEMS);
    for (int i = 0; i < REGISTERS + UNIFORMS + COUNTERS; i++)
        fprintf(out, "    ulong r%d = 0;\n", i);
    for (unsigned i = 0; i < k->statement_count; i++) {
        const statement *s = &k->statements[i];
        fputs("    ", out);
        print_text(out, statement_text(s), &(expression){.a = s->a, .b = s->b, .k = s->k},
                   s->target);
        fputc('\n', out);
    }
    fputs("    t = 0;\n", out);
    for (int i = 0; i < REGISTERS + UNIFORMS; i++) fprintf(out, "    t = t * 31 + r%d;\n", i);
    fputs("    results[me] = t;\n}\n", out);
}
