/* Values as sums of symbols, with ranges that follow from the branches taken.
 *
 * An estimate is always true. Where arithmetic might wrap, or a value is of a kind that is not
 * understood, the value becomes a symbol of its own with the whole range of its type. A fact is an
 * estimate whose range a branch has narrowed, and it narrows every estimate that contains its
 * terms: `i - 1 < n` bounds the address of `x[i + 1]`. What is true depends on the path, so nothing
 * is cached but the bounds of loops, and fuel limits the work instead. */
#include "compiler/fuse/estimate.h"

#include "base/util.h"
#include "compiler/inspect.h"

enum { FUEL = 4000, MAX_FACTS = 48 };

/* No counter is followed beyond this, so that scaling it cannot overflow. */
#define MAX_COUNT ((int64_t)1 << 48)

typedef struct fact {
    LLVMValueRef value; /* may be null */
    estimate is;
} fact;

/* A loop's counter never gets beyond `limit`. */
typedef struct induction {
    LLVMValueRef key;
    bool is_bounded;
    int64_t limit;
} induction;

typedef struct quotient {
    struct division {
        LLVMValueRef dividend;
        int64_t divisor;
    } key;
    uintptr_t value;
} quotient;

static estimate estimate_any(estimator *e, LLVMValueRef value);

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static bool multiply_add(int64_t *sum, int64_t x, int64_t scale) {
    return !__builtin_mul_overflow(x, scale, &x) && !__builtin_add_overflow(*sum, x, sum);
}

bool interval_add(interval *sum, interval x, int64_t scale) {
    return multiply_add(&sum->low, scale < 0 ? x.high : x.low, scale) &&
           multiply_add(&sum->high, scale < 0 ? x.low : x.high, scale);
}

/* Ranges that exclude each other are in code that never runs, where anything is true. */
static void narrow(interval *range, interval by) {
    if (by.low <= by.high && by.low <= range->high && by.high >= range->low)
        *range = (interval){MAX(range->low, by.low), MIN(range->high, by.high)};
}

static interval hull(interval a, interval b) {
    return (interval){MIN(a.low, b.low), MAX(a.high, b.high)};
}

static estimate constant(int64_t x) { return (estimate){.constant = x, .range = {x, x}}; }

estimate estimate_symbol(uintptr_t symbol, interval range) {
    if (range.low == range.high) return constant(range.low);
    return (estimate){.range = range, .count = 1, .terms = {{symbol, 1, range}}};
}

static unsigned find_term(const estimate *x, uintptr_t symbol) {
    unsigned i = 0;
    while (i < x->count && x->terms[i].symbol != symbol) i++;
    return i;
}

bool estimate_add(estimate *sum, const estimate *x, int64_t scale) {
    for (const term *t = x->terms; t < x->terms + x->count; t++) {
        unsigned i = find_term(sum, t->symbol);
        if (i == MAX_TERMS) return false;
        if (i == sum->count) sum->terms[sum->count++] = (term){t->symbol, 0, t->range};
        narrow(&sum->terms[i].range, t->range);
        if (!multiply_add(&sum->terms[i].scale, t->scale, scale)) return false;
        if (!sum->terms[i].scale) sum->terms[i] = sum->terms[--sum->count];
    }
    return multiply_add(&sum->constant, x->constant, scale) &&
           interval_add(&sum->range, x->range, scale);
}

static interval range_of_type(LLVMValueRef value) {
    unsigned bits = bits_of(LLVMTypeOf(value));
    int64_t most = bits && bits < 64 ? ((int64_t)1 << (bits - 1)) - 1 : INT64_MAX;
    return (interval){-most - 1, most};
}

static bool is_address(LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind;
}

static bool read_constant(LLVMValueRef value, int64_t *x) {
    bool known = LLVMIsAConstantInt(value) && bits_of(LLVMTypeOf(value)) <= 64;
    if (known) *x = LLVMConstIntGetSExtValue(value);
    return known;
}

/* Of an operation on a value and a constant, in this order if that matters: the value, else null.
 */
static LLVMValueRef split_constant(LLVMValueRef value, int64_t *k) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    bool commutes =
        opcode == LLVMAdd || opcode == LLVMMul || opcode == LLVMAnd || opcode == LLVMXor;
    for (unsigned side = 1; LLVMIsABinaryOperator(value) && side < 2U + commutes; side++)
        if (read_constant(LLVMGetOperand(value, side % 2), k))
            return LLVMGetOperand(value, side - 1);
    return NULL;
}

/* ---- Using facts ----------------------------------------------------------------------------- */

/* Narrows each term by the facts about its symbol alone, and the whole by its terms. */
static void narrow_by_terms(const estimator *e, estimate *x) {
    interval total = {x->constant, x->constant};
    bool fits = true;
    for (term *t = x->terms; t < x->terms + x->count; t++) {
        for (size_t f = e->hidden_facts; f < arrlenu(e->facts); f++) {
            const estimate *known = &e->facts[f].is;
            interval range = known->range;
            if (known->count == 1 && known->terms->symbol == t->symbol &&
                known->terms->scale == 1 &&
                interval_add(&range, (interval){known->constant, known->constant}, -1))
                narrow(&t->range, range);
        }
        fits = fits && interval_add(&total, t->range, t->scale);
    }
    if (fits) narrow(&x->range, total);
}

static void apply_facts(const estimator *e, LLVMValueRef value, estimate *x) {
    narrow_by_terms(e, x);
    for (size_t f = e->hidden_facts; f < arrlenu(e->facts); f++) {
        const estimate *known = &e->facts[f].is;
        if (value && e->facts[f].value == value) narrow(&x->range, known->range);
        unsigned i = known->count ? find_term(x, known->terms->symbol) : x->count;
        if (i == x->count || x->terms[i].scale == INT64_MIN ||
            x->terms[i].scale % known->terms->scale)
            continue;
        int64_t times = x->terms[i].scale / known->terms->scale;
        estimate rest = *x;
        if (!estimate_add(&rest, known, -times)) continue;
        narrow_by_terms(e, &rest);
        if (interval_add(&rest.range, known->range, times)) narrow(&x->range, rest.range);
    }
}

/* ---- Learning facts -------------------------------------------------------------------------- */

static void learn(estimator *e, LLVMValueRef value, const estimate *x) {
    if (x->count && arrlenu(e->facts) - e->hidden_facts < MAX_FACTS)
        arrput(e->facts, ((fact){value, *x}));
}

/* The orders in which a comparison can find its operands. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, ANY_ORDER = 7, UNSIGNED = 8 };

static unsigned orders_of(LLVMIntPredicate predicate) {
    static const unsigned from_ugt[] = {GREATER, GREATER | EQUAL, LESS, LESS | EQUAL};
    if (predicate < LLVMIntUGT) return predicate == LLVMIntEQ ? EQUAL : LESS | GREATER;
    return from_ugt[(predicate - LLVMIntUGT) % 4] | (predicate < LLVMIntSGT ? UNSIGNED : 0);
}

static unsigned mirrored(unsigned orders) {
    return (orders & (EQUAL | UNSIGNED)) | (orders & LESS ? GREATER : 0) |
           (orders & GREATER ? LESS : 0);
}

/* Where x can be, if it stands in one of these orders to something in `other`. */
static interval range_beside(interval x, unsigned orders, interval other) {
    int64_t gap = !(orders & EQUAL);
    if (orders & UNSIGNED) {
        /* Negative numbers are then the largest, in their usual order. */
        if (other.low >= 0 && (orders & LESS)) narrow(&x, (interval){0, INT64_MAX});
        if (other.high < 0 && (orders & GREATER)) narrow(&x, (interval){INT64_MIN, -1});
        if (!(other.low >= 0 && x.low >= 0) && !(other.high < 0 && x.high < 0)) return x;
    }
    if (!(orders & GREATER) && other.high > INT64_MIN)
        narrow(&x, (interval){INT64_MIN, other.high - gap});
    if (!(orders & LESS) && other.low < INT64_MAX)
        narrow(&x, (interval){other.low + gap, INT64_MAX});
    if (gap && other.low == other.high && x.low < x.high)
        return (interval){x.low + (x.low == other.low), x.high - (x.high == other.low)};
    return x;
}

static void assume_order(estimator *e, LLVMValueRef left, unsigned orders, LLVMValueRef right) {
    if (LLVMGetTypeKind(LLVMTypeOf(left)) != LLVMIntegerTypeKind || bits_of(LLVMTypeOf(left)) > 64)
        return;
    estimate a = estimate_any(e, left), b = estimate_any(e, right);
    a.range = range_beside(a.range, orders, b.range);
    b.range = range_beside(b.range, mirrored(orders), a.range);
    learn(e, left, &a);
    learn(e, right, &b);
}

static void assume(estimator *e, LLVMValueRef condition, bool holds) {
    if (!LLVMIsAInstruction(condition) || e->fuel-- <= 0) return;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(condition);
    int64_t fixed = 0;
    if (opcode == LLVMICmp) {
        assume_order(e, LLVMGetOperand(condition, 0),
                     orders_of(LLVMGetICmpPredicate(condition)) ^ (holds ? 0 : ANY_ORDER),
                     LLVMGetOperand(condition, 1));
    } else if (opcode == (holds ? LLVMAnd : LLVMOr)) {
        assume(e, LLVMGetOperand(condition, 0), holds);
        assume(e, LLVMGetOperand(condition, 1), holds);
    } else if (opcode == LLVMXor && read_constant(LLVMGetOperand(condition, 1), &fixed)) {
        assume(e, LLVMGetOperand(condition, 0), holds == !fixed);
    } else if (opcode == LLVMSelect) {
        /* `a && b` and `a || b`: one side is a constant that the result rules out. */
        for (unsigned side = 1; side <= 2; side++) {
            if (!read_constant(LLVMGetOperand(condition, side), &fixed) || holds != !fixed)
                continue;
            assume(e, LLVMGetOperand(condition, 0), side == 2);
            assume(e, LLVMGetOperand(condition, 3 - side), holds);
        }
    }
}

static void assume_edge(estimator *e, int from, int to) {
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(e->blocks[from].key);
    const int *successors = e->blocks[from].successors;
    if (LLVMIsABranchInst(branch) && arrlen(successors) == 2 && successors[0] != successors[1])
        assume(e, LLVMGetCondition(branch), successors[0] == to);
    if (!LLVMIsASwitchInst(branch) || successors[0] != to) return;
    /* `i != 0 && i != n` becomes a switch. */
    for (unsigned s = 1; s < arrlenu(successors); s++)
        if (successors[s] != to)
            assume_order(e, LLVMGetOperand(branch, 0), LESS | GREATER,
                         LLVMGetSwitchCaseValue(branch, s));
}

/* The branches that every path from `since`, a dominator or NO_BLOCK, takes to the block. */
static void assume_path(estimator *e, int since, int block) {
    if (block == since || block == NO_BLOCK || e->fuel-- <= 0) return;
    const flow_block *b = &e->blocks[block];
    assume_path(e, since, b->dominator);
    for (ptrdiff_t i = 0; i < arrlen(b->predecessors); i++) {
        int from = b->predecessors[i];
        /* Coming round a loop is no other way in. */
        while (from > block) from = e->blocks[from].dominator;
        if (from != block && b->predecessors[i] != b->dominator) return;
    }
    if (block) assume_edge(e, b->dominator, block);
}

static void forget(estimator *e, size_t kept) {
    if (e->facts) arrsetlen(e->facts, kept);
}

/* ---- Values that are one of several ---------------------------------------------------------- */

/* One alternative serves as the model, and the others are at some distance from it. */
typedef struct choice {
    LLVMValueRef model;
    estimate form;
    interval range, distance;
    bool mixes_bases;
} choice;

static choice choice_begin(estimator *e, LLVMValueRef model) {
    return (choice){model, estimate_any(e, model), {INT64_MAX, INT64_MIN}};
}

/* Called with the facts that hold when the alternative is taken. */
static void choice_add(estimator *e, choice *c, LLVMValueRef value) {
    estimate x = estimate_any(e, value), form = c->form;
    c->range = hull(c->range, x.range);
    c->mixes_bases |= x.base != form.base;
    if (value == c->model) return;
    apply_facts(e, c->model, &form);
    if (estimate_add(&x, &form, -1)) apply_facts(e, NULL, &x);
    else x.range = (interval){INT64_MIN, INT64_MAX};
    c->distance = hull(c->distance, x.range);
}

static bool choice_end(estimator *e, const choice *c, estimate *x) {
    estimate distance = estimate_symbol(++e->symbols, c->distance);
    *x = c->form;
    if (c->distance.low <= -MAX_COUNT || c->distance.high >= MAX_COUNT ||
        !estimate_add(x, &distance, 1))
        *x = estimate_symbol(e->symbols, c->range);
    x->base = c->form.base;
    x->range = c->range;
    return !c->mixes_bases;
}

/* A select, or with `orders` a minimum or maximum, which takes its first operand in those. */
static bool estimate_either(estimator *e, LLVMValueRef value, unsigned orders, estimate *x) {
    LLVMValueRef sides[] = {LLVMGetOperand(value, !orders), LLVMGetOperand(value, 1 + !orders)};
    LLVMValueRef model = sides[LLVMIsConstant(sides[0])];
    choice c = choice_begin(e, model);
    for (unsigned side = 0; side < 2; side++) {
        size_t kept = arrlenu(e->facts);
        if (orders) assume_order(e, sides[0], side ? mirrored(orders) : orders, sides[1]);
        else assume(e, LLVMGetOperand(value, 0), !side);
        choice_add(e, &c, sides[side]);
        forget(e, kept);
    }
    return choice_end(e, &c, x);
}

static int source_of(estimator *e, LLVMValueRef phi, unsigned index) {
    return flow_find(e->blocks, LLVMGetIncomingBlock(phi, index));
}

static bool estimate_merge(estimator *e, LLVMValueRef phi, int block, estimate *x) {
    LLVMValueRef model = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMValueRef side = LLVMGetIncomingValue(phi, i);
        if (!model || (LLVMIsConstant(model) && !LLVMIsConstant(side))) model = side;
    }
    choice c = choice_begin(e, model);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        size_t kept = arrlenu(e->facts);
        assume_path(e, e->blocks[block].dominator, source_of(e, phi, i));
        assume_edge(e, source_of(e, phi, i), block);
        choice_add(e, &c, LLVMGetIncomingValue(phi, i));
        forget(e, kept);
    }
    return choice_end(e, &c, x);
}

/* ---- Loops ----------------------------------------------------------------------------------- */

/* A counter and its step must each be within this, so that their sum cannot overflow. */
static int64_t room_for_counter(LLVMValueRef phi) {
    return MIN(range_of_type(phi).high, MAX_COUNT) / 2;
}

/* By induction: if the counter has not passed the edge, how far can the test at the end of the loop
 * let it go? Facts about this round must not be used on the one before. */
static induction try_limit(estimator *e, LLVMValueRef phi, unsigned back, int64_t step,
                           int64_t edge) {
    hmputs(e->inductions, ((induction){phi, true, edge}));
    size_t hidden = e->hidden_facts, kept = e->hidden_facts = arrlenu(e->facts);
    int latch = source_of(e, phi, back);
    assume_path(e, NO_BLOCK, latch);
    assume_edge(e, latch, flow_find(e->blocks, LLVMGetInstructionParent(phi)));
    interval next = estimate_any(e, LLVMGetIncomingValue(phi, back)).range;
    forget(e, kept);
    e->hidden_facts = hidden;

    int64_t limit = step < 0 ? next.low : next.high;
    induction found = {phi, step < 0 ? limit >= edge : limit <= edge, limit};
    /* What was found meanwhile rests on the assumption. */
    while (hmlen(e->inductions) && e->inductions[hmlen(e->inductions) - 1].key != phi) {
        LLVMValueRef later = e->inductions[hmlen(e->inductions) - 1].key;
        (void)hmdel(e->inductions, later);
    }
    hmputs(e->inductions, found);
    return found;
}

/* A loop that ends on equality shows its bound only if that is the one assumed. */
static induction find_limit(estimator *e, LLVMValueRef phi, unsigned back, int64_t step) {
    int64_t room = room_for_counter(phi), end = 0;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, back));
    LLVMValueRef test = LLVMIsABranchInst(branch) && LLVMIsConditional(branch)
                            ? LLVMIsAICmpInst(LLVMGetCondition(branch))
                            : NULL;
    for (unsigned side = 0; test && LLVMGetICmpPredicate(test) <= LLVMIntNE && side < 2; side++)
        if (read_constant(LLVMGetOperand(test, side), &end) && end > -room && end < room)
            return try_limit(e, phi, back, step,
                             LLVMGetOperand(test, !side) == phi ? end : end - step);
    return try_limit(e, phi, back, step, step < 0 ? -room : room);
}

/* Which of a phi's values comes round a loop, or -1. */
static int back_edge_of(estimator *e, LLVMValueRef phi) {
    int block = flow_find(e->blocks, LLVMGetInstructionParent(phi));
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        if (source_of(e, phi, i) >= block) return (int)i;
    return -1;
}

/* A counter is its start plus a step for each round so far, of which there are at most `rounds`. */
static bool estimate_counter(estimator *e, LLVMValueRef phi, estimate *x, int64_t *rounds) {
    unsigned back = (unsigned)back_edge_of(e, phi);
    if (LLVMCountIncoming(phi) != 2 ||
        source_of(e, phi, !back) !=
            e->blocks[flow_find(e->blocks, LLVMGetInstructionParent(phi))].dominator)
        return false;
    LLVMValueRef next = LLVMGetIncomingValue(phi, back);
    int64_t step = 0, room = room_for_counter(phi);
    if (LLVMGetInstructionOpcode(next) != LLVMAdd || split_constant(next, &step) != phi || !step ||
        step > room || step < -room)
        return false;
    *x = estimate_any(e, LLVMGetIncomingValue(phi, !back));
    interval start = x->range;
    if (start.low < -room || start.high > room) return false;
    induction loop = hmgeti(e->inductions, phi) >= 0 ? hmgets(e->inductions, phi)
                                                     : find_limit(e, phi, back, step);
    if (!loop.is_bounded || loop.limit < -room || loop.limit > room) return false;

    *rounds = MAX((loop.limit - (step < 0 ? start.high : start.low)) / step, 0);
    estimate round = estimate_symbol((uintptr_t)phi + 1, (interval){0, *rounds});
    if (!estimate_add(x, &round, step)) return false;
    narrow(&x->range, hull(start, (interval){loop.limit, loop.limit}));
    return true;
}

static bool estimate_phi(estimator *e, LLVMValueRef phi, estimate *x) {
    int block = flow_find(e->blocks, LLVMGetInstructionParent(phi));
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        if (source_of(e, phi, i) == NO_BLOCK) return false;
    return back_edge_of(e, phi) >= 0 ? estimate_counter(e, phi, x, &(int64_t){0})
                                     : estimate_merge(e, phi, block, x);
}

/* ---- Operations ------------------------------------------------------------------------------ */

static bool divides_evenly(estimate *x, int64_t divisor) {
    bool evenly = x->constant % divisor == 0;
    for (unsigned i = 0; i < x->count; i++) evenly &= x->terms[i].scale % divisor == 0;
    if (!evenly) return false;
    x->constant /= divisor;
    x->range = (interval){x->range.low / divisor, x->range.high / divisor};
    for (unsigned i = 0; i < x->count; i++) x->terms[i].scale /= divisor;
    return true;
}

/* The quotient and the remainder share a symbol, so that they add up to the dividend again. */
static bool estimate_division(estimator *e, LLVMValueRef value, int64_t divisor, bool remainder,
                              estimate *x) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    struct division key = {split_constant(value, &(int64_t){0}), divisor};
    if (divisor <= 0) return false;
    estimate rest = *x = estimate_any(e, key.dividend);
    if (x->range.low < 0) {
        if (opcode == LLVMAShr) return divides_evenly(x, divisor);
        *x = estimate_symbol((uintptr_t)value,
                             (interval){opcode == LLVMSRem ? 1 - divisor : 0, divisor - 1});
        return remainder;
    }
    if (divides_evenly(x, divisor)) {
        if (remainder) *x = constant(0);
        return true;
    }
    if (hmgeti(e->quotients, key) < 0) hmput(e->quotients, key, ++e->symbols);
    *x = estimate_symbol(hmget(e->quotients, key),
                         (interval){rest.range.low / divisor, rest.range.high / divisor});
    if (!estimate_add(&rest, x, -divisor)) return false;
    narrow(&rest.range, (interval){0, divisor - 1});
    bool is_new = x->count;
    for (size_t f = e->hidden_facts; is_new && f < arrlenu(e->facts); f++)
        is_new = e->facts[f].value ||
                 find_term(&e->facts[f].is, x->terms->symbol) == e->facts[f].is.count;
    if (is_new) learn(e, NULL, &rest);
    if (remainder) *x = rest;
    return true;
}

static bool estimate_sum(estimator *e, LLVMValueRef value, int64_t sign, estimate *x) {
    *x = estimate_any(e, LLVMGetOperand(value, 0));
    estimate other = estimate_any(e, LLVMGetOperand(value, 1));
    return estimate_add(x, &other, sign);
}

static bool estimate_product(estimator *e, LLVMValueRef factor, int64_t scale, estimate *x) {
    estimate unscaled = estimate_any(e, factor);
    *x = constant(0);
    return estimate_add(x, &unscaled, scale);
}

static bool estimate_with_constant(estimator *e, LLVMValueRef value, estimate *x) {
    int64_t k = 0;
    LLVMValueRef left = split_constant(value, &k);
    if (!left) return false;
    int64_t power = k >= 0 && k < MIN(bits_of(LLVMTypeOf(value)), 63) ? (int64_t)1 << k : 0;
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMMul: return estimate_product(e, left, k, x);
    case LLVMShl: return power && estimate_product(e, left, power, x);
    case LLVMLShr:
    case LLVMAShr: return estimate_division(e, value, power, false, x);
    case LLVMUDiv:
    case LLVMSDiv: return estimate_division(e, value, k, false, x);
    case LLVMURem:
    case LLVMSRem: return estimate_division(e, value, k, true, x);
    case LLVMXor: /* -1 - left */
        return k == -1 && estimate_product(e, left, -1, x) &&
               estimate_add(x, &(estimate){.constant = 1, .range = {1, 1}}, -1);
    case LLVMAnd:
        if (k >= 0 && k < INT64_MAX && is_power_of_two((uint64_t)k + 1))
            return estimate_division(e, value, k + 1, true, x);
        *x = estimate_symbol((uintptr_t)value, (interval){0, k});
        return k >= 0;
    default: return false;
    }
}

static bool estimate_element(estimator *e, LLVMValueRef gep, estimate *x) {
    *x = estimate_any(e, LLVMGetOperand(gep, 0));
    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++) {
        int64_t field = 0, scale = index_scale(e->layout, gep, i, &field);
        estimate index = scale ? estimate_any(e, LLVMGetOperand(gep, i)) : constant(field);
        if (!estimate_add(x, &index, scale ? scale : 1)) return false;
    }
    return true;
}

/* What LLVM makes of `i > k ? i - k : 0`. */
static bool estimate_floored(estimator *e, LLVMValueRef call, estimate *x) {
    *x = estimate_any(e, LLVMGetOperand(call, 0));
    interval whole = x->range, taken = estimate_any(e, LLVMGetOperand(call, 1)).range;
    estimate less =
        estimate_symbol(++e->symbols, (interval){MIN(whole.low, taken.low), taken.high});
    if (whole.low < 0 || taken.low < 0 || !estimate_add(x, &less, -1)) return false;
    narrow(&x->range, (interval){0, MAX(whole.high - taken.low, 0)});
    return true;
}

static bool estimate_call(estimator *e, LLVMValueRef call, estimate *x) {
    if (calls_intrinsic(call, "llvm.usub.sat")) return estimate_floored(e, call, x);
    bool is_unsigned = calls_intrinsic(call, "llvm.umin") || calls_intrinsic(call, "llvm.umax");
    bool is_min = calls_intrinsic(call, "llvm.umin") || calls_intrinsic(call, "llvm.smin");
    unsigned orders = (is_min ? LESS : GREATER) | EQUAL | (is_unsigned ? UNSIGNED : 0);
    return (is_unsigned || is_min || calls_intrinsic(call, "llvm.smax")) &&
           estimate_either(e, call, orders, x);
}

static bool estimate_operation(estimator *e, LLVMValueRef value, estimate *x) {
    LLVMOpcode opcode =
        LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
    switch (opcode) {
    case LLVMAdd: return estimate_sum(e, value, 1, x);
    case LLVMSub: return estimate_sum(e, value, -1, x);
    case LLVMOr: return LLVMGetIsDisjoint(value) && estimate_sum(e, value, 1, x);
    case LLVMGetElementPtr: return estimate_element(e, value, x);
    case LLVMSelect: return estimate_either(e, value, 0, x);
    case LLVMPHI: return estimate_phi(e, value, x);
    case LLVMCall: return estimate_call(e, value, x);
    case LLVMAddrSpaceCast:
    case LLVMFreeze:
    case LLVMTrunc:
    case LLVMSExt:
    case LLVMZExt: {
        unsigned bits = bits_of(LLVMTypeOf(LLVMGetOperand(value, 0)));
        *x = estimate_any(e, LLVMGetOperand(value, 0));
        if (opcode == LLVMZExt && x->range.low < 0 && bits < 63)
            *x = estimate_symbol((uintptr_t)value, (interval){0, ((int64_t)1 << bits) - 1});
        return bits <= 64 && (opcode != LLVMZExt || x->range.low >= 0);
    }
    default: return estimate_with_constant(e, value, x);
    }
}

static estimate estimate_any(estimator *e, LLVMValueRef value) {
    int64_t k = 0;
    if (read_constant(value, &k)) return constant(k);
    interval room = range_of_type(value);
    estimate x;
    if (hmgeti(e->given, value) >= 0) x = hmget(e->given, value);
    else if (e->fuel-- <= 0 || bits_of(LLVMTypeOf(value)) > 64 || lanes_of(LLVMTypeOf(value)) > 1 ||
             !estimate_operation(e, value, &x) || x.range.low < room.low ||
             x.range.high > room.high)
        x = is_address(value) ? (estimate){value} : estimate_symbol((uintptr_t)value, room);
    apply_facts(e, value, &x);
    return x;
}

/* ---- The estimator --------------------------------------------------------------------------- */

estimator estimator_create(LLVMValueRef function) {
    return (estimator){flow_create(function),
                       LLVMGetModuleDataLayout(LLVMGetGlobalParent(function))};
}

void estimator_free(estimator *e) {
    flow_free(e->blocks);
    hmfree(e->given);
    arrfree(e->facts);
    hmfree(e->inductions);
    hmfree(e->quotients);
}

void estimator_enter(estimator *e, int block) {
    forget(e, 0);
    e->fuel = FUEL;
    assume_path(e, NO_BLOCK, block);
}

estimate estimate_value(estimator *e, LLVMValueRef value) {
    size_t kept = arrlenu(e->facts);
    e->fuel = FUEL;
    estimate x = estimate_any(e, value);
    forget(e, kept);
    return x;
}

uint64_t estimate_trips(estimator *e, int header) {
    estimator_enter(e, header);
    for (LLVMValueRef phi = LLVMGetFirstInstruction(e->blocks[header].key); LLVMIsAPHINode(phi);
         phi = LLVMGetNextInstruction(phi)) {
        int64_t rounds = 0;
        estimate x;
        e->fuel = FUEL;
        if (back_edge_of(e, phi) >= 0 && estimate_counter(e, phi, &x, &rounds))
            return (uint64_t)rounds + 1;
    }
    return 0;
}
