/* Runs a machine's kernel in the plainest way: each item in turn, up to its next barrier. */
#include <string.h>
#include <sys/param.h>

#include "machine.h"

typedef struct item {
    uint64_t registers[REGISTERS + UNIFORMS + COUNTERS];
    uint32_t own[2][PRIVATE_WORDS];
    size_t local_id[3], place[3], index, me;
    unsigned next;
} item;

typedef struct group {
    const machine_kernel *kernel;
    const machine_launch *launch;
    size_t id[3], size, items, width;
    uint32_t places[MAX_ITEMS], offers[MAX_ITEMS];
    bool overflowed;
} group;

static uint64_t checked_int(group *g, int64_t value) {
    g->overflowed |= value != (int32_t)value;
    return (uint64_t)value;
}

static uint64_t evaluate(group *g, const item *it, const expression *e) {
    if (!e) return 0;
    uint64_t a = evaluate(g, it, e->a), k = e->k;
    if (e->operation == OP_SELECT) return evaluate(g, it, a ? e->b : e->c);
    uint64_t b = evaluate(g, it, e->b);
    int64_t x = (int32_t)a, y = (int32_t)b, divisor = y == 0 || y == -1 ? 3 : y;
    switch (e->operation) {
    case OP_CONSTANT: return k;
    case OP_REGISTER: return it->registers[k];
    case OP_ARGUMENT: return g->launch->argument;
    case OP_GLOBAL_ID: return it->place[k] + g->launch->offset[k];
    case OP_PLACE: return it->place[k];
    case OP_LOCAL_ID: return it->local_id[k];
    case OP_GROUP_ID: return g->id[k];
    case OP_LOCAL_SIZE: return g->launch->local[k];
    case OP_SUB_GROUP_ID: return it->index / g->width;
    case OP_SUB_GROUP_LANE: return it->index % g->width;
    case OP_AS_INT: return (uint64_t)x;
    case OP_AS_UINT: return (uint32_t)a;
    case OP_AS_CHAR: return (uint64_t)(int64_t)(int8_t)a;
    case OP_AS_USHORT: return (uint16_t)a;
    case OP_SHIFT_LEFT: return a << k;
    case OP_SHIFT_RIGHT: return (uint32_t)a >> k;
    case OP_SHIFT_SIGNED: return (uint64_t)(x >> k);
    case OP_REAL: return (uint64_t)(int64_t)((int16_t)a * 3 / 4);
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_ADD_INT: return checked_int(g, x + y);
    case OP_SUBTRACT_INT: return checked_int(g, x - y);
    case OP_MULTIPLY_INT: return checked_int(g, x * y);
    case OP_ADD_UINT: return (uint32_t)(a + b);
    case OP_SUBTRACT_UINT: return (uint32_t)(a - b);
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_DIVIDE_INT: return (uint64_t)(x / divisor);
    case OP_REMAINDER_INT: return (uint64_t)(x % divisor);
    case OP_DIVIDE_UINT: return (uint32_t)a / (uint32_t)divisor;
    case OP_REMAINDER_UINT: return (uint32_t)a % (uint32_t)divisor;
    case OP_DIVIDE: return a / (uint64_t)divisor;
    case OP_REMAINDER: return a % (uint64_t)divisor;
    case OP_MIN_INT: return (uint64_t)MIN(x, y);
    case OP_MAX_INT: return (uint64_t)MAX(x, y);
    case OP_MIN_UINT: return MIN((uint32_t)a, (uint32_t)b);
    case OP_MAX: return MAX(a, b);
    case OP_LESS: return a < b;
    case OP_LESS_INT: return x < y;
    case OP_LESS_UINT: return (uint32_t)a < (uint32_t)b;
    default: return a == b;
    }
}

static uint64_t load(const uint8_t *input, uint64_t index, size_t size) {
    if (index >= INPUT_BYTES / size) return 0;
    uint32_t words[4] = {0};
    memcpy(words, input + index * size, size);
    if (size == 16) return words[0] + 3 * words[1] + 5 * words[3];
    return words[0] | (uint64_t)words[1] << 32;
}

static void store(const group *g, const item *it, const statement *s, uint64_t value) {
    const machine_launch *l = g->launch;
    switch (s->k) {
    case LAYOUT_WORDS: l->words[s->target * g->items + it->me] = (uint32_t)value; break;
    case LAYOUT_BACKWARDS:
        l->backwards[(s->target + 1) * g->items - 1 - it->me] = (uint32_t)value;
        break;
    case LAYOUT_BYTES: l->bytes[it->me * OUTPUTS + s->target] = (uint8_t)value; break;
    default:
        l->pairs[it->me * OUTPUTS + (s->target & 2)] = value;
        l->pairs[it->me * OUTPUTS + (s->target | 1)] = ~value;
    }
}

static uint32_t from_sub_group(const group *g, const item *it, bool sums, uint32_t lane) {
    size_t first = it->index / g->width * g->width, count = MIN(g->width, g->size - first);
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += g->offers[first + i];
    return sums ? sum : g->offers[first + lane % MAX(count, 1)];
}

static unsigned find_label(const machine_kernel *k, uint64_t label) {
    unsigned i = 0;
    while (k->statements[i].action != DO_LABEL || k->statements[i].k != label) i++;
    return i;
}

/* Returns true if it stopped to wait for the others. */
static bool run_item(group *g, item *it) {
    while (it->next < g->kernel->statement_count) {
        const statement *s = &g->kernel->statements[it->next++];
        uint64_t a = evaluate(g, it, s->a), b = evaluate(g, it, s->b);
        uint64_t *target = &it->registers[s->target];
        switch (s->action) {
        case DO_ASSIGN: *target = a; break;
        case DO_LABEL: break;
        case DO_JUMP_IF:
            if (a) it->next = find_label(g->kernel, s->k);
            break;
        case DO_LOAD: *target += load(g->launch->input, a, s->k); break;
        case DO_STORE: store(g, it, s, a); break;
        case DO_PRIVATE_LOAD:
            *target += s->k ? ((uint8_t *)it->own[1])[a % 32] : it->own[0][a % 8];
            break;
        case DO_PRIVATE_STORE: it->own[s->k][a % 8] = (uint32_t)b; break;
        case DO_TALLY: g->launch->tallies[a % TALLIES] += (uint32_t)b; break;
        case DO_PUBLISH: g->places[it->index] = (uint32_t)a; break;
        case DO_READ_LOCAL: *target += a < g->size ? g->places[a] : 0; break;
        case DO_OFFER: g->offers[it->index] = (uint32_t)a; return true;
        case DO_SUB_GROUP_SUM:
        case DO_SHUFFLE:
            *target += from_sub_group(g, it, s->action == DO_SUB_GROUP_SUM, (uint32_t)b);
            return true;
        case DO_BARRIER: return true;
        }
    }
    uint64_t result = 0;
    for (int i = 0; i < REGISTERS + UNIFORMS; i++) result = result * 31 + it->registers[i];
    g->launch->results[it->me] = result;
    return false;
}

static void run_group(group *g) {
    static item items[MAX_ITEMS];
    const machine_launch *l = g->launch;
    for (size_t i = 0; i < g->size; i++) {
        item *it = &items[i];
        *it = (item){.index = i};
        for (size_t axis = 0, rest = i; axis < 3; rest /= l->local[axis++]) {
            it->local_id[axis] = rest % l->local[axis];
            it->place[axis] = g->id[axis] * l->local[axis] + it->local_id[axis];
        }
        it->me = (it->place[2] * l->global[1] + it->place[1]) * l->global[0] + it->place[0];
    }
    for (bool waiting = true; waiting;) {
        waiting = false;
        for (size_t i = 0; i < g->size; i++) waiting |= run_item(g, &items[i]);
    }
}

bool machine_run(const machine_kernel *k, const machine_launch *l) {
    group g = {.kernel = k,
               .launch = l,
               .size = l->local[0] * l->local[1] * l->local[2],
               .items = l->global[0] * l->global[1] * l->global[2],
               .width = k->sub_group_size ? k->sub_group_size : 16};
    for (size_t number = 0; number < g.items / g.size; number++) {
        for (size_t axis = 0, rest = number; axis < 3; axis++) {
            g.id[axis] = rest % (l->global[axis] / l->local[axis]);
            rest /= l->global[axis] / l->local[axis];
        }
        run_group(&g);
    }
    return !g.overflowed;
}
