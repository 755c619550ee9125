/* Makes random kernels for the machine. A kernel is of one of three kinds: it knows nothing of
 * groups; it has barriers anywhere, but exchanges nothing; or it exchanges values, at points that
 * all items of a group reach together. */
#include <stdlib.h>

#include "machine.h"
#include "support/harness.h"

enum { MAX_DEPTH = COUNTERS, MAX_TARGETS = 32, LEAVE = 0 /* the label at the end */ };

typedef struct generator {
    machine_kernel *kernel;
    uint64_t state;
    bool has_barriers, exchanges, has_sub_groups;
    unsigned axes;
    int budget;
    uint64_t labels;
    uint64_t targets[MAX_TARGETS]; /* labels that lie ahead */
    unsigned target_count;
    /* In a kernel that exchanges, items that have parted stay within the construct that parted
     * them. */
    bool parted;
    unsigned first_target;
} generator;

static unsigned below(generator *g, unsigned limit) {
    return (unsigned)(test_random(&g->state) % limit);
}
static bool one_in(generator *g, unsigned n) { return below(g, n) == 0; }

static operation between(generator *g, operation first, operation last) {
    return first + below(g, last - first + 1);
}

/* ---- Expressions ----------------------------------------------------------------------------- */

static const expression *make(generator *g, expression e) {
    if (g->kernel->expression_count >= MAX_EXPRESSIONS) abort();
    expression *made = &g->kernel->expressions[g->kernel->expression_count++];
    *made = e;
    return made;
}

static const expression *leaf(generator *g, operation op, uint64_t k) {
    return make(g, (expression){.operation = op, .k = k});
}

static const expression *pair(generator *g, operation op, const expression *a,
                              const expression *b) {
    return make(g, (expression){.operation = op, .a = a, .b = b});
}

static const expression *with_constant(generator *g, operation op, const expression *a,
                                       uint64_t k) {
    return pair(g, op, a, leaf(g, OP_CONSTANT, k));
}

static const expression *uniform_leaf(generator *g) {
    static const uint64_t constants[] = {0, 1,  1,  2,  2,  3,   4,     5,
                                         7, 16, 31, 40, 63, 255, -1ULL, -32ULL};
    switch (below(g, 7)) {
    case 0: return leaf(g, OP_ARGUMENT, 0);
    case 1: return leaf(g, OP_REGISTER, REGISTERS + below(g, UNIFORMS));
    case 2:
        if (g->kernel->sees_groups)
            return leaf(g, between(g, OP_GROUP_ID, OP_LOCAL_SIZE), below(g, g->axes));
        return leaf(g, OP_ARGUMENT, 0);
    default: return leaf(g, OP_CONSTANT, constants[below(g, sizeof constants / sizeof *constants)]);
    }
}

static const expression *id_leaf(generator *g) {
    if (g->has_sub_groups && one_in(g, 4))
        return leaf(g, between(g, OP_SUB_GROUP_ID, OP_SUB_GROUP_LANE), 0);
    operation op = between(g, OP_GLOBAL_ID, g->kernel->sees_groups ? OP_LOCAL_ID : OP_PLACE);
    return leaf(g, op, one_in(g, 3) ? below(g, g->axes) : 0);
}

static const expression *condition(generator *g, bool uniform);

static const expression *value(generator *g, int depth, bool uniform) {
    if (depth == 0 || one_in(g, 6)) {
        if (uniform || one_in(g, 6)) return uniform_leaf(g);
        return one_in(g, 3) ? id_leaf(g)
                            : leaf(g, OP_REGISTER, below(g, REGISTERS + UNIFORMS + COUNTERS));
    }
    expression e = {.operation = between(g, OP_AS_INT, OP_SELECT), .k = 1 + below(g, 6)};
    /* Signed overflow wastes a launch. */
    if (e.operation >= OP_ADD_INT && e.operation <= OP_MULTIPLY_INT) e.operation = OP_XOR;
    e.a = e.operation == OP_SELECT ? condition(g, uniform) : value(g, depth - 1, uniform);
    if (e.operation >= OP_ADD) e.b = value(g, depth - 1, uniform);
    if (e.operation == OP_SELECT) e.c = value(g, depth - 1, uniform);
    return make(g, e);
}

/* Like the indices that people write: an id, and arithmetic with what the lanes agree on. */
static const expression *index_like(generator *g, int depth) {
    if (depth == 0) return one_in(g, 5) ? leaf(g, OP_REGISTER, 0) : id_leaf(g);
    expression e = {.operation = one_in(g, 2) ? between(g, OP_ADD, OP_SUBTRACT_UINT)
                                              : between(g, OP_AS_INT, OP_MAX),
                    .a = index_like(g, depth - 1),
                    .k = 1 + below(g, 6)};
    if (one_in(g, 10)) {
        e = (expression){.operation = OP_SELECT, .b = e.a, .c = index_like(g, depth - 1)};
        e.a = condition(g, one_in(g, 3));
    } else if (e.operation >= OP_ADD) {
        e.b = one_in(g, 6) ? index_like(g, depth - 1) : uniform_leaf(g);
        if (e.b->operation == OP_REGISTER && e.operation >= OP_ADD_INT)
            e.b = pair(g, OP_AS_CHAR, e.b, NULL);
        if (one_in(g, 5)) e = (expression){.operation = e.operation, .a = e.b, .b = e.a};
    }
    return make(g, e);
}

static const expression *any_index(generator *g) {
    return one_in(g, 5) ? with_constant(g, OP_AND, value(g, 1, one_in(g, 3)), 255)
                        : index_like(g, (int)below(g, 4));
}

static const expression *condition(generator *g, bool uniform) {
    if (uniform || one_in(g, 2)) {
        const expression *a = value(g, 1, uniform);
        return with_constant(g, OP_AND, a, 1 + below(g, 3));
    }
    const expression *a = index_like(g, one_in(g, 3));
    return pair(g, between(g, OP_LESS, OP_EQUAL), a, uniform_leaf(g));
}

/* ---- Statements ------------------------------------------------------------------------------ */

static void add(generator *g, statement s) {
    if (g->kernel->statement_count >= MAX_STATEMENTS) abort();
    g->kernel->statements[g->kernel->statement_count++] = s;
}

static void label(generator *g, uint64_t number) {
    add(g, (statement){.action = DO_LABEL, .k = number});
}

static void jump_if(generator *g, const expression *when, uint64_t to) {
    add(g, (statement){.action = DO_JUMP_IF, .a = when, .k = to});
}

static void assign(generator *g, unsigned target, const expression *a) {
    add(g, (statement){.action = DO_ASSIGN, .target = target, .a = a});
}

static void exchange(generator *g) {
    unsigned target = 1 + below(g, REGISTERS - 1);
    if (g->has_sub_groups && one_in(g, 2)) {
        add(g, (statement){.action = DO_OFFER, .a = value(g, 1, false)});
        const expression *lane = value(g, 1, one_in(g, 3));
        add(g, (statement){.action = one_in(g, 2) ? DO_SHUFFLE : DO_SUB_GROUP_SUM,
                           .target = target,
                           .b = lane});
        return;
    }
    add(g, (statement){.action = DO_PUBLISH, .a = value(g, 1, false)});
    add(g, (statement){.action = DO_BARRIER});
    add(g, (statement){.action = DO_READ_LOCAL, .target = target, .a = any_index(g)});
    add(g, (statement){.action = DO_BARRIER});
}

static void simple_statement(generator *g) {
    unsigned target = 1 + below(g, REGISTERS - 1), choice = below(g, 16);
    statement s = {.target = target};
    if (choice < 3) {
        s.a = leaf(g, OP_REGISTER, target);
        s.a = pair(g, OP_ADD, s.a, value(g, 2, false));
    } else if (choice < 5) { /* register 0 is an index */
        s.target = 0;
        s.a = one_in(g, 2) ? index_like(g, 1)
                           : with_constant(g, one_in(g, 2) ? OP_ADD_UINT : OP_ADD,
                                           leaf(g, OP_REGISTER, 0), below(g, 40));
    } else if (choice < 6) {
        s.target = g->parted ? target : REGISTERS + below(g, UNIFORMS);
        s.a = value(g, 2, true);
    } else if (choice < 11) {
        s.action = DO_LOAD;
        s.a = any_index(g);
        s.k = one_in(g, 2) ? 4 : 1u << below(g, 5);
    } else if (choice < 13) {
        s = (statement){.action = DO_STORE, .target = below(g, OUTPUTS)};
        s.a = value(g, 1, false);
        s.k = below(g, LAYOUT_COUNT);
    } else {
        s.action = DO_PRIVATE_LOAD + choice - 13;
        s.k = one_in(g, 3);
        s.a = value(g, 1, one_in(g, 2));
        s.b = value(g, 1, false);
    }
    add(g, s);
}

static void block(generator *g, unsigned depth);

static void block_before(generator *g, unsigned depth, uint64_t next) {
    g->targets[g->target_count++] = next;
    block(g, depth);
    g->target_count--;
}

static void branch(generator *g, unsigned depth, bool uniform) {
    uint64_t otherwise = ++g->labels, end = ++g->labels;
    g->targets[g->target_count++] = end;
    jump_if(g, condition(g, uniform), otherwise);
    block_before(g, depth, otherwise);
    jump_if(g, leaf(g, OP_CONSTANT, 1), end);
    label(g, otherwise);
    if (one_in(g, 2)) block(g, depth);
    g->target_count--;
    label(g, end);
}

static void loop(generator *g, unsigned depth, bool uniform) {
    uint64_t top = ++g->labels, middle = ++g->labels, step = ++g->labels, end = ++g->labels;
    unsigned counter = REGISTERS + UNIFORMS + depth - 1;
    const expression *count = leaf(g, OP_REGISTER, counter);
    const expression *trips = value(g, 1, uniform || one_in(g, 2));
    /* The same for all items, though no compiler can tell. */
    if (g->exchanges && one_in(g, 3))
        trips = pair(g, OP_ADD, trips, with_constant(g, OP_LESS, leaf(g, OP_PLACE, 0), 1 << 20));
    assign(g, counter, with_constant(g, OP_AND, trips, 3));
    /* A second way in makes it irreducible. */
    if ((g->parted || !g->exchanges) && one_in(g, 8))
        jump_if(g, condition(g, one_in(g, 2)), middle);
    label(g, top);
    jump_if(g, with_constant(g, OP_LESS_INT, count, 1), end);
    g->targets[g->target_count++] = end;
    block_before(g, depth, step);
    label(g, middle);
    if (one_in(g, 2)) block_before(g, depth, step);
    g->target_count--;
    label(g, step);
    assign(g, counter, with_constant(g, OP_SUBTRACT, count, 1));
    jump_if(g, leaf(g, OP_CONSTANT, 1), top);
    label(g, end);
}

static void construct(generator *g, unsigned depth) {
    bool was_parted = g->parted, uniform = one_in(g, 2);
    unsigned first_target = g->first_target;
    if (g->exchanges && !uniform && !g->parted) {
        g->parted = true;
        g->first_target = g->target_count;
    }
    (one_in(g, 2) ? branch : loop)(g, depth + 1, uniform);
    g->parted = was_parted;
    g->first_target = first_target;
}

static void block(generator *g, unsigned depth) {
    for (unsigned count = depth ? 1 + below(g, 3) : 100; count-- && g->budget-- > 0;) {
        unsigned choice = below(g, 16);
        if (choice < 4 && depth < MAX_DEPTH) {
            construct(g, depth);
        } else if (choice < 6 && (depth || one_in(g, 4))) {
            uint64_t to = g->targets[g->first_target + below(g, g->target_count - g->first_target)];
            jump_if(g, condition(g, (g->exchanges && !g->parted) || one_in(g, 3)), to);
        } else if (choice < 9 && g->exchanges && !g->parted) {
            exchange(g);
        } else if (choice < 8 && g->has_barriers && !g->exchanges) {
            add(g, (statement){.action = DO_BARRIER});
        } else {
            simple_statement(g);
        }
    }
}

void machine_generate(machine_kernel *k, uint64_t seed) {
    *k = (machine_kernel){.seed = seed};
    generator g = {.kernel = k, .state = seed, .targets = {LEAVE}, .target_count = 1};
    unsigned kind = below(&g, 8);
    k->sees_groups = kind >= 3;
    g.has_barriers = kind >= 4;
    g.exchanges = kind >= 6;
    g.has_sub_groups = k->sees_groups && one_in(&g, 3);
    if (g.has_sub_groups && one_in(&g, 2)) k->sub_group_size = 4u << below(&g, 4);
    if (k->sees_groups && one_in(&g, 4)) {
        static const size_t sizes[][3] = {{64, 1, 1}, {128, 1, 1}, {16, 4, 1},
                                          {8, 8, 1},  {5, 3, 2},   {1, 9, 1}};
        const size_t *size = sizes[below(&g, sizeof sizes / sizeof *sizes)];
        for (int axis = 0; axis < 3; axis++) k->required_size[axis] = size[axis];
    }
    g.axes = 1 + below(&g, 3);
    g.budget = 4 + (int)below(&g, 24);
    for (unsigned i = 0; i < 3; i++) assign(&g, i, index_like(&g, i > 0));
    block(&g, 0);
    label(&g, LEAVE);
}
