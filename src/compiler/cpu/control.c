/* Builds a plan's control flow.
 *
 * An edge gives its lanes to the pending mask of its target, and its values to the target's phis,
 * blending them with those of any lanes that already wait there. Both are variables: on the stack
 * within a segment, and in the vector's record between segments. A value that the group shares is
 * on the stack either way, where every vector that computes it writes the same. */
#include "compiler/cpu/emit.h"

enum { MAX_COPIED_INSTRUCTIONS = 96 };

/* ---- Values ---------------------------------------------------------------------------------- */

node_code *code_of(emitter *e, LLVMValueRef instruction) {
    return &e->nodes[plan_node(e->plan, instruction) - e->plan->nodes];
}

/* What the edges give to a phi. */
static shape incoming_shape(const node *phi) {
    return phi->rule == RULE_GUESS ? (shape){.kind = SHAPE_VARYING} : phi->shape;
}

static home home_create(emitter *e, const node *n, shape s, bool in_state) {
    variable (*create)(emitter *, LLVMTypeRef) = in_state ? state_variable : stack_variable;
    LLVMTypeRef type = LLVMTypeOf(n->instruction);
    bool has_base = s.kind == SHAPE_LINEAR && !has_pointer_type(n->instruction);
    home h = {0};
    if (s.kind == SHAPE_VARYING || s.checked) h.vector = create(e, widen(e, type));
    if (s.kind != SHAPE_VARYING) h.scalar = create(e, has_base ? e->i64 : type);
    if (s.checked) h.valid = create(e, e->i1);
    return h;
}

static parts home_load(emitter *e, const home *h) {
    parts value;
    value.scalar = variable_load(e, h->scalar);
    value.vector = variable_load(e, h->vector);
    value.valid = variable_load(e, h->valid);
    return value;
}

static void home_store(emitter *e, const home *h, parts value) {
    variable_store(e, h->scalar, value.scalar);
    variable_store(e, h->vector, value.vector);
    variable_store(e, h->valid, value.valid);
}

static void fetch_operands(emitter *e, LLVMValueRef instruction) {
    for (unsigned i = 0; i < operand_count(instruction); i++)
        fetch(e, LLVMGetOperand(instruction, i));
}

parts fetch(emitter *e, LLVMValueRef value) {
    plan *p = e->plan;
    for (unsigned i = 0; LLVMIsAArgument(value); i++)
        if (LLVMGetParam(p->source->function, i) == value)
            return (parts){.scalar = e->arguments[i]};
    const node *n = plan_node(p, value);
    if (!n) return (parts){.scalar = value};
    node_code *code = &e->nodes[n - p->nodes];
    if (p->blocks[n->block].segment != p->blocks[e->block].segment &&
        code->fetched_in != e->block) {
        if (n->recomputed) fetch_operands(e, value);
        code->value = n->recomputed ? emit_instruction(e, n) : home_load(e, &code->kept);
        code->fetched_in = e->block;
    }
    return code->value;
}

LLVMValueRef single_of(emitter *e, LLVMValueRef value) {
    LLVMValueRef scalar = fetch(e, value).scalar;
    return integer_bits(value) ? int_cast(e, scalar, LLVMTypeOf(value), true) : scalar;
}

LLVMValueRef vector_of(emitter *e, LLVMValueRef value) {
    parts found = fetch(e, value);
    if (found.vector) return found.vector;
    shape s = shape_of(e->plan, value);
    return s.kind == SHAPE_UNIFORM ? splat(e, found.scalar)
                                   : linear_vector(e, found.scalar, s.stride, LLVMTypeOf(value));
}

LLVMValueRef narrowest_of(emitter *e, LLVMValueRef value) {
    return is_uniform(e->plan, value) ? single_of(e, value) : vector_of(e, value);
}

void foresee(emitter *e, LLVMValueRef value) {
    const node *n = plan_node(e->plan, value);
    if (!n) return;
    e->mask = LLVMConstAllOnes(e->mask_type);
    for (unsigned i = 0; i < operand_count(value); i++) foresee(e, LLVMGetOperand(value, i));
    code_of(e, value)->value = emit_instruction(e, n);
}

/* The parts that a phi of shape `s` needs of one of its values. */
static parts convert(emitter *e, LLVMValueRef value, shape s) {
    parts result = {0};
    if (s.kind == SHAPE_UNIFORM) result.scalar = single_of(e, value);
    if (s.kind == SHAPE_LINEAR) result.scalar = base_of(e, value);
    if (s.kind == SHAPE_VARYING || s.checked) result.vector = vector_of(e, value);
    if (s.checked) result.valid = valid_of(e, value);
    return result;
}

/* ---- Edges ----------------------------------------------------------------------------------- */

static void send_lanes(emitter *e, uint32_t to, LLVMValueRef mask) {
    plan *p = e->plan;
    const block *from = &p->blocks[e->block];
    bool others_wait = set_contains(from->waiting[IN_VECTOR], to);
    FOR_EACH_PHI(phi, p, to) {
        const home *incoming = &e->nodes[phi - p->nodes].incoming;
        parts value =
            convert(e, incoming_value(phi->instruction, from->source), incoming_shape(phi));
        if (others_wait && incoming_shape(phi).kind == SHAPE_VARYING)
            value.vector = blend(e, mask, value.vector, variable_load(e, incoming->vector));
        home_store(e, incoming, value);
    }
    variable pending = e->blocks[to].pending;
    if (others_wait && pending.type) mask = binary(e, LLVMOr, mask, variable_load(e, pending));
    variable_store(e, pending, mask);
}

/* Moves on, having sent lanes to `first` and `second`. */
static void jump(emitter *e, uint32_t first, uint32_t second) {
    plan *p = e->plan;
    uint32_t to = next_block(p, e->block, first, second);
    if (!starts_segment(p, to)) {
        LLVMBuildBr(e->builder, e->blocks[to].start);
        return;
    }
    LLVMValueRef wanted = int64(e, to);
    if (!p->blocks[p->blocks[e->block].segment].unanimous)
        wanted = intrinsic(e, "llvm.umin", wanted, variable_load(e, e->next_segment));
    variable_store(e, e->next_segment, wanted);
    LLVMBuildBr(e->builder, e->vector_done);
}

/* Goes on with the case that `condition` holds, and returns the block for the other. */
static LLVMBasicBlockRef branch(emitter *e, LLVMValueRef condition) {
    LLVMBasicBlockRef taken = new_block(e), otherwise = new_block(e);
    LLVMBuildCondBr(e->builder, condition, taken, otherwise);
    continue_in(e, taken);
    return otherwise;
}

static void emit_divergence(emitter *e, const block *b) {
    LLVMValueRef masks[2] = {both(e, e->mask, vector_of(e, b->condition))};
    masks[1] = binary(e, LLVMXor, e->mask, masks[0]);
    for (unsigned s = 0; s < 2; s++) send_lanes(e, b->successors[s], masks[s]);
    unsigned low = b->successors[1] < b->successors[0];
    if (b->successors[low] > e->block) {
        jump(e, b->successors[0], b->successors[1]);
        return;
    }
    LLVMBasicBlockRef finished = branch(e, any_lane(e, masks[low]));
    jump(e, b->successors[low], NO_BLOCK);
    continue_in(e, finished);
    jump(e, b->successors[!low], NO_BLOCK);
}

static void emit_terminator(emitter *e) {
    plan *p = e->plan;
    const block *b = &p->blocks[e->block];
    /* Before any branch, and before any phi's record is overwritten. */
    for (uint32_t s = 0; s < b->successor_count; s++)
        FOR_EACH_PHI(phi, p, b->successors[s])
            fetch(e, incoming_value(phi->instruction, b->source));
    if (block_diverges(p, e->block, IN_VECTOR)) {
        emit_divergence(e, b);
        return;
    }
    LLVMBasicBlockRef otherwise = b->condition ? branch(e, single_of(e, b->condition)) : NULL;
    for (uint32_t s = 0; s < b->successor_count; s++) {
        if (s) continue_in(e, otherwise);
        send_lanes(e, b->successors[s], e->mask);
        jump(e, b->successors[s], NO_BLOCK);
    }
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

static bool is_read_once_per_group(const plan *p, const node *phi) {
    return phi->shape.shared && starts_segment(p, phi->block);
}

static void take_lanes(emitter *e) {
    plan *p = e->plan;
    const block *b = &p->blocks[e->block];
    block_code *code = &e->blocks[e->block];
    if (b->mask_of != NO_BLOCK) code->mask = e->blocks[b->mask_of].mask;
    else code->mask = code->pending.type ? variable_load(e, code->pending) : e->vector.mask;
    variable_store(e, code->pending, LLVMConstNull(e->mask_type));
    e->mask = code->mask;

    FOR_EACH_PHI(phi, p, e->block) {
        node_code *phi_code = &e->nodes[phi - p->nodes];
        if (is_read_once_per_group(p, phi)) continue;
        phi_code->value = home_load(e, &phi_code->incoming);
        if (phi->rule == RULE_GUESS) phi_code->value = emit_guess(e, phi, phi_code->value.vector);
        /* Or the next blend would keep the old value alive all the way round an outer loop. */
        variable *all[] = {&phi_code->incoming.scalar, &phi_code->incoming.vector,
                           &phi_code->incoming.valid};
        for (size_t i = 0; i < COUNT_OF(all); i++)
            if (all[i]->stack) variable_store(e, *all[i], LLVMGetPoison(all[i]->type));
    }
}

static void emit_nodes(emitter *e, const block *b) {
    plan *p = e->plan;
    for (uint32_t i = b->first_node; i < b->end_node; i++) e->nodes[i].done = false;
    for (uint32_t i = b->first_node; i < b->end_node; i++) {
        const node *n = &p->nodes[i];
        node_code *code = &e->nodes[i];
        if (n->guard) {
            LLVMValueRef known = LLVMConstInt(e->i1, n->guard->holds, false);
            code->value = n->shape.kind == SHAPE_UNIFORM ? (parts){.scalar = known}
                                                         : (parts){.vector = splat(e, known)};
        } else if (!LLVMIsAPHINode(n->instruction) && !code->done) {
            fetch_operands(e, n->instruction);
            code->value = emit_instruction(e, n);
        }
        if (n->kept && !is_kept_in_place(p, n)) home_store(e, &code->kept, code->value);
    }
}

/* Below AVX-512 masked accesses are slow, and most of the time all lanes are active. */
static bool deserves_unmasked_copy(emitter *e, const block *b) {
    plan *p = e->plan;
    if (e->level == CPU_AVX512 || is_full(e->mask) ||
        b->end_node - b->first_node > MAX_COPIED_INSTRUCTIONS)
        return false;
    unsigned cost = 0;
    for (uint32_t i = b->first_node; i < b->end_node; i++) {
        LLVMValueRef access = p->nodes[i].instruction;
        if (!is_plain_access(access) || !shape_of(p, access_pointer(access)).stride) continue;
        cost += LLVMIsAStoreInst(access) || e->level < CPU_AVX2 ? 2 : 1;
    }
    return cost > 2;
}

static void emit_nodes_twice(emitter *e, const block *b) {
    plan *p = e->plan;
    for (uint32_t i = b->first_node; i < b->end_node; i++)
        if (!LLVMIsAPHINode(p->nodes[i].instruction)) fetch_operands(e, p->nodes[i].instruction);
    LLVMValueRef mask = e->mask;
    choice c = choice_begin(e, all_lanes(e, mask));
    e->mask = LLVMConstAllOnes(e->mask_type);
    emit_nodes(e, b);
    parts unmasked[MAX_COPIED_INSTRUCTIONS];
    for (uint32_t i = b->first_node; i < b->end_node; i++)
        unmasked[i - b->first_node] = e->nodes[i].value;
    choice_otherwise(e, &c, NULL);
    e->mask = mask;
    e->never_full = true;
    emit_nodes(e, b);
    e->never_full = false;
    choice_end(e, &c, NULL);
    for (uint32_t i = b->first_node; i < b->end_node; i++) {
        parts *value = &e->nodes[i].value, other = unmasked[i - b->first_node];
        value->scalar = choice_merge(e, &c, other.scalar, value->scalar);
        value->vector = choice_merge(e, &c, other.vector, value->vector);
        value->valid = choice_merge(e, &c, other.valid, value->valid);
    }
}

static void emit_block(emitter *e, uint32_t index) {
    const block *b = &e->plan->blocks[index];
    e->block = index;
    e->spelled_out = 0;
    take_lanes(e);
    if (b->guarded) {
        LLVMBasicBlockRef body = branch(e, LLVMBuildNot(e->builder, any_lane(e, e->mask), ""));
        jump(e, NO_BLOCK, NO_BLOCK);
        continue_in(e, body);
    }
    if (deserves_unmasked_copy(e, b)) emit_nodes_twice(e, b);
    else emit_nodes(e, b);
    if (b->limit) e->vector.limit = single_of(e, b->limit);
    emit_terminator(e);
}

/* ---- Segments -------------------------------------------------------------------------------- */

static void emit_segment_blocks(emitter *e, uint32_t first) {
    plan *p = e->plan;
    for (uint32_t i = 1; first == 0 && i < p->end; i++)
        if (starts_segment(p, i))
            variable_store(e, e->blocks[i].pending, LLVMConstNull(e->mask_type));
    uint32_t end = first + 1;
    for (; !starts_segment(p, end); end++) {
        e->blocks[end].start = new_block(e);
        variable_store(e, e->blocks[end].pending, LLVMConstNull(e->mask_type));
    }
    for (uint32_t i = first; i < end; i++) {
        if (i > first) continue_in(e, e->blocks[i].start);
        emit_block(e, i);
    }
}

static void emit_segment(emitter *e, uint32_t first) {
    plan *p = e->plan;
    continue_in(e, e->blocks[first].segment_start);
    FOR_EACH_PHI(phi, p, first) {
        node_code *code = &e->nodes[phi - p->nodes];
        if (is_read_once_per_group(p, phi)) code->value = home_load(e, &code->incoming);
    }
    variable_store(e, e->next_segment, int64(e, p->end));
    for_each_vector(e, emit_segment_blocks, first);
    cache_end_segment(e, first);

    block_set targets = p->blocks[first].targets;
    unsigned others = arrlenu(targets) ? (unsigned)arrlenu(targets) - 1 : 0;
    LLVMValueRef next =
        LLVMBuildSwitch(e->builder, variable_load(e, e->next_segment),
                        e->blocks[targets ? targets[others] : p->end].segment_start, others);
    for (unsigned i = 0; i < others; i++)
        LLVMAddCase(next, int64(e, targets[i]), e->blocks[targets[i]].segment_start);
}

static void create_variables(emitter *e) {
    plan *p = e->plan;
    e->next_segment = stack_variable(e, e->i64);
    for (size_t i = 0; i < arrlenu(p->nodes); i++) {
        const node *n = &p->nodes[i];
        node_code code = {.fetched_in = NO_BLOCK};
        if (LLVMIsAPHINode(n->instruction))
            code.incoming = home_create(e, n, incoming_shape(n), arrives_in_record(p, n));
        if (n->kept)
            code.kept = is_kept_in_place(p, n) ? code.incoming
                                               : home_create(e, n, n->shape, !n->shape.shared);
        arrput(e->nodes, code);
    }
    for (uint32_t i = 0; i <= p->end; i++) {
        block_code code = {.segment_start = starts_segment(p, i) ? new_block(e) : NULL};
        if (arrlenu(p->blocks[i].waiting[IN_VECTOR]) && p->blocks[i].mask_of == NO_BLOCK)
            code.pending =
                (starts_segment(p, i) ? state_variable : stack_variable)(e, e->mask_type);
        arrput(e->blocks, code);
    }
}

void emit_group(emitter *e) {
    plan *p = e->plan;
    create_variables(e);
    LLVMBuildBr(e->builder, e->blocks[0].segment_start);
    for (uint32_t i = 0; i < p->end; i++)
        if (starts_segment(p, i)) emit_segment(e, i);
    continue_in(e, e->blocks[p->end].segment_start);
    arrfree(e->nodes);
    arrfree(e->blocks);
}
