#include "recipe.h"

#include <inttypes.h>

#include "seeds.h"

typedef struct printer {
    const recipe *recipe;
    uint64_t state;
    FILE *out;
} printer;

/* In a phrase, $ and a letter stands for one of that letter's phrases. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const struct phrases {
    char letter;
    const char *texts[24];
} grammar[] = {
    {'v', {"a", "b", "c"}},
    {'k', {"0", "1", "2", "3", "4", "5", "6"}},
    {'i', {"int", "int", "long", "uint", "size_t"}},
    {'e',
     {"$v", "$v", "($e * $v + $v)", "($v - $e * 0.3f)", "($e / scale)", "($e / (2 + fabs($v)))",
      "(float)((double)$v * $v + 0.1)", "$f(tame($e))", "(float)$f((double)tame($v))",
      "$g(1 + fabs($e))", "(float)$g(1.0 + fabs($v))", "pow(0.5f + fabs($v), $v)",
      "(float)pow(0.5 + fabs($v), (double)$v)", "$g(scale)", "$f(scale * y)", "fmod($v, scale)"}},
    {'f', {"sin", "exp", "erfc", "tanh", "expm1", "cbrt", "atan", "erf", "sinh"}},
    {'g', {"log", "rsqrt", "sqrt", "log1p", "acosh"}},
    /* Conditions. */
    {'c',
     {"$v > $v", "x % 3 == 1", "x < bound", "(long)x + y > width", "width & 1", "picks[me] & 4"}},
    {'r',
     {"x >= bound", "($i)x >= ($i)bound", "($i)x < 1", "($i)x + 1 > ($i)bound", "y >= width",
      "x == 0", "x < 2 || x > 40", "($i)x - 3 >= ($i)bound", "($i)x <= ($i)y", "$r || $r",
      "picks[me] % 5 == 0", "get_global_id(0) > bound"}},
    /* Indices that are mostly consecutive. */
    {'x',
     {"x", "x + 1", "x + width * y", "x - (x > 0)", "x + (x < bound)", "abs(x - (int)width)",
      "x ^ width", "x | width", "(x & (width - 1)) + ((x & -width) << 1)", "x >> (width & 7)",
      "x & bound", "moved", "moved + 1", "picks[me]"}},
    /* Statements. */
    {'s',
     {"$v = tame($e);",
      "$v = tame($e);",
      "$v = tame($e + table[$x]);",
      "$v = tame($v + table[$x] - table[$x]);",
      "if ($c) { $s } else { $s }",
      "if ($c) { moved = x + $k; OWN(own, $k) = $v; }",
      "for (uint n = picks[me] % 4; n > 0; n--) $v = tame($e);",
      "OWN(own, $k) = $v; $v = OWN(other, $k);",
      "OWN(other, $k) = $v; $v = OWN(own, $k);",
      "OWN(own, 0) = a; OWN(own, 1) = b; $v = OWN(other, 1); OWN(own, 2) = c; OWN(own, 3) = $v;",
      "OWN(other, 5) = a; OWN(other, 3) = b; OWN(other, 2) = c; OWN(other, 4) = a; OWN(other, 6) = "
      "c;",
      "$v = tame(OWN(own, 0) - OWN(own, 1) * OWN(own, 2) + OWN(own, 3) * OWN(own, $k));",
      "{ $t4 v = ((global const $t4 *)table)[picks[me]]; $v = tame(v.x * 0.01f + (v.y < v.z) - "
      "(v.w > 1)); }",
      "{ float3 v = ((global const float4 *)table)[picks[me]].xyz; $v = tame(v.x * v.y - v.z); }",
      "{ $t2 v = vload2(picks[me], (global const $t *)table); $v = tame((v.x > v.y) + (v.y > 1) * "
      "0.5f); }",
      "if ($c) { moved = x + width * 3; OWN(own, 0) = table[moved]; } else { moved = x + width * "
      "3; $v = table[moved]; }",
      "if ($c) { moved = x + 1; OWN(own, 1) = $v; } $v = tame($v + table[moved]);",
      "$w",
      "$w",
      "$l"}},
    /* Each item walks along its own row. */
    {'w',
     {"for ($i n = 0; n < width; n++) $v = tame($v * 0.5f + ((global const $t *)rows)[($i)me * "
      "($i)width + n]);",
      "for (int n = width - 1; n >= 0; n--) $v = $v * 0.5f + rows[(int)me * (int)width + n] * "
      "0.25f;",
      "for (int n = me * width, end = n + picks[me] % (2 * width - me % width) / 2; n < end; n++) "
      "a = a * 0.5f + rows[n];",
      "for (long n = 0; n < width; n++) OWN(own, 0) += rows[me * width + n] * 0.01f + OWN(other, "
      "0) * 0.001f;"}},
    /* The range strides over an array. */
    {'l',
     {"for ($i n = me; n < extent; n += items) $v = tame($v + spread[n]);",
      "for ($i n = me; n < extent; n += items) spread[n] = tame(spread[n] + $e);",
      "for ($i n = me; n < extent; n += items) { if (spread[n] > 1.5f) break; spread[n] = $v; }"}},
    /* What the whole group does. */
    {'b',
     {"near[lid] = $v; BARRIER; $v = tame($e + near[(lid + width) % size]); BARRIER;",
      "near[lid] = $v; BARRIER; for (uint w = size / 2; w > 0; w /= 2) { if (lid < w) near[lid] += "
      "near[lid + w];"
      " BARRIER; } $v = tame(near[0] * 0.1f); BARRIER;",
      "bins[lid] = 0; BARRIER; if ($c) atomic_add(bins + picks[me] % size, $k * (me & width) + 1); "
      "BARRIER;"
      " $v = tame(bins[lid] * 0.1f); BARRIER;",
      "$s", "$l"}},
    /* Atomics, at the end. */
    {'a',
     {"", "atomic_inc(counts + 1 + picks[me] * 37 % (BINS - 1));",
      "if ($c) atomic_sub(counts + 1 + width, x);",
      "atomic_add(counts + BINS + me, 3); result[me] = counts[BINS + me];",
      "for ($i n = me; n < extent; n += items) atomic_add(counts + 1 + (int)(fabs(tame(spread[n])) "
      "* 99), n);",
      "if ($c) atomic_fetch_add_explicit((global atomic_float *)counts, (float)(me % 7), "
      "memory_order_relaxed);",
      "for (uint seen = 0, was; (was = atomic_cmpxchg(counts + 1, seen, seen + 2)) != seen;) seen "
      "= was;",
      "$a $a"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void print_phrase(printer *p, const char *text) {
    static const char *const types[] = {"uchar", "ushort", "float", "float", "double"};
    const char *type = types[test_random(&p->state) % (sizeof types / sizeof *types)];
    for (; *text; text++) {
        if (*text != '$') {
            fputc(*text, p->out);
        } else if (*++text == 't') { /* the same throughout the phrase */
            fputs(type, p->out);
        } else {
            const struct phrases *choices = grammar;
            while (choices->letter != *text) choices++;
            size_t count = 1;
            while (choices->texts[count]) count++;
            print_phrase(p, choices->texts[test_random(&p->state) % count]);
        }
    }
}

recipe recipe_choose(uint64_t seed) {
    recipe r = {.seed = seed};
    uint64_t state = seed * 3;
    r.has_rows = PICK(&state, 0, 0, 1);
    r.has_barriers = PICK(&state, 0, 0, 1);
    r.is_restricted = PICK(&state, 0, 0, 1);
    r.required_size = (unsigned)PICK(&state, 0, 0, 0, 0, 0, 0, 64, 128);
    r.layout = PICK(&state, SLOTS_APART, SLOTS_TOGETHER, SLOTS_SHUFFLED);
    return r;
}

void recipe_print_prelude(FILE *out) {
    fprintf(out,
            "#define BINS %d\n"
            "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)\n"
            "float tame(float x) { return clamp(x, -3.0f, 3.0f); }\n",
            RECIPE_BINS);
}

static void print_head(printer *p, bool plain) {
    static const char *const slots[] = {"k * items + me", "me * 8 + k", "picks[me] * 8L + k"};
    const recipe *r = p->recipe;
    fprintf(p->out, "#undef OWN\n#undef R\n#define OWN(p, k) p[%s]\n#define R %s\n",
            slots[r->layout], r->is_restricted ? "restrict" : "");
    if (r->required_size)
        fprintf(p->out, "__attribute__((reqd_work_group_size(%u, 1, 1)))\n", r->required_size);
    fprintf(p->out,
            "kernel void %s%" PRIu64
            "(global const float *R table, global const uint *R picks,\n"
            "        global const float *R rows, global float *R own, global float *R other,\n"
            "        global float *R result, global float *R spread, global uint *R counts,\n"
            "        uint bound, uint width, uint extent, float scale) {\n",
            plain ? "plain" : "k", r->seed);
    /* Not on an input, which would lose its `restrict`, and so change which sums can contract. */
    if (plain) fputs("    while (*(volatile global const uint *)counts == 1) {}\n", p->out);
    bool from_group = PICK(&p->state, 0, 1) && !plain;
    fprintf(p->out,
            "    int x = %s, y = %s, moved = x;\n"
            "    size_t row = %s, me = y * row + x, items = row * get_global_size(1);\n"
            "    float a = x * 0.001f, b = scale, c = -0.5f;\n",
            from_group ? "get_group_id(0) * get_local_size(0) + get_local_id(0)"
                       : "get_global_id(0) - get_global_offset(0)",
            r->has_rows ? "get_global_id(1)" : "0",
            from_group ? "get_num_groups(0) * get_local_size(0)" : "get_global_size(0)");
    if (r->has_barriers)
        fprintf(p->out,
                "    local float near[256];\n    local uint bins[256];\n"
                "    uint lid = %s, size = get_local_size(0) * get_local_size(1);\n",
                r->has_rows ? "get_local_linear_id()" : "get_local_id(0)");
}

void recipe_print(const recipe *r, bool plain, FILE *out) {
    printer p = {r, r->seed, out};
    print_head(&p, plain);
    for (size_t guards = r->has_barriers ? 0 : PICK(&p.state, 0, 1, 1, 2); guards > 0; guards--)
        print_phrase(&p, "    if ($r) return;\n");
    print_phrase(&p, "    c = table[$x];\n");
    for (size_t count = PICK(&p.state, 1, 2, 3, 5); count > 0; count--)
        print_phrase(&p, r->has_barriers ? "    $b\n" : "    $s\n");
    print_phrase(&p, "    result[me] = a + b * c;\n    $a\n}\n");
}
