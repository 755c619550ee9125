/* Builds the kernel of each route. A stage is a function that calls its members in turn, and the
 * kernel calls its stages. After inlining, LLVM passes values on in registers and drops the stores
 * that are overwritten, since each region is one parameter that overlaps no other. */
#include "compiler/fuse/fuse.h"
#include "compiler/fuse/tuning.h"

#define GROUP_BARRIER PRIMITIVE_PREFIX "barrier"

#define COMBINE "instcombine<no-verify-fixpoint>"
/* Jump threading would hide consecutive addresses from the vectoriser, behind phis. */
#define JOIN                                                                           \
    "always-inline,globaldce,function(sroa,early-cse<memssa>,simplifycfg,"             \
    "correlated-propagation," COMBINE ",simplifycfg,gvn<no-pre;load-pre>,dse," COMBINE \
    ",adce,simplifycfg)"

/* ---- Parameters ------------------------------------------------------------------------------ */

typedef struct slot_name {
    uint32_t node, slot;
} slot_name;

/* The parameters of some consecutive stages: one for each region, and one for each other slot. */
typedef struct signature {
    slot_name *firsts; /* the slot that each takes its value from */
    LLVMTypeRef *types;
    struct lookup {
        slot_name key;
        struct found {
            uint64_t parameter;
            uint64_t distance; /* of an address from that */
        } value;
    } *lookups;
    bool are_apart;     /* every access is known, and no two parameters lead to the same memory */
    bool *is_exclusive; /* nothing else reaches that memory while the function runs */
} signature;

static slot_value value_of(const fuser *f, slot_name name) {
    return f->graph->nodes[name.node].values[name.slot];
}

/* To LLVM an exclusive parameter is safe even from other items, so barriers would mean nothing. */
static void find_exclusive(const fuser *f, signature *sig, const stage *list, size_t count) {
    struct {
        int64_t key;
        bool value;
    } *written = NULL;
    bool orders = count > 1, known = true;
    for (const stage *s = list; s < list + count; s++) {
        orders |= s->has_barrier;
        for (uint32_t i = 0; i < s->node_count; i++)
            orders |= f->members[s->first_node + i]->orders;
        for (const trace *t = s->traces; t < s->traces + hmlen(s->traces); t++) {
            known &= !t->key.doubt;
            if (t->key.writes) hmput(written, t->key.region, true);
        }
    }
    uint32_t shared = 0;
    for (ptrdiff_t i = 0; i < arrlen(sig->firsts); i++) {
        int64_t region = value_of(f, sig->firsts[i]).region;
        shared += region >= 0 && f->graph->regions[region].is_shared;
    }
    sig->are_apart = known && shared < 2;
    for (ptrdiff_t i = 0; i < arrlen(sig->firsts); i++) {
        int64_t region = value_of(f, sig->firsts[i]).region;
        arrput(sig->is_exclusive,
               sig->are_apart && region >= 0 && !(orders && hmget(written, region)));
    }
    hmfree(written);
}

static signature signature_of(const fuser *f, const stage *list, size_t count) {
    signature sig = {0};
    struct anchor {
        int64_t key;
        uint64_t parameter, offset;
    } *regions = NULL;
    uint32_t end = list[count - 1].first_node + list[count - 1].node_count;
    for (slot_name name = {list->first_node}; name.node < end; name.node++) {
        const member *m = f->members[name.node];
        for (name.slot = 0; name.slot < arrlenu(m->slots); name.slot++) {
            if (m->parameters[name.slot] < 0) continue;
            slot_value value = value_of(f, name);
            struct anchor own = {value.region, arrlenu(sig.firsts), value.bits};
            if (value.region >= 0 && hmgeti(regions, value.region) >= 0) {
                own = hmgets(regions, value.region);
            } else {
                hmputs(regions, own);
                arrput(sig.firsts, name);
                arrput(sig.types,
                       LLVMTypeOf(LLVMGetParam(m->function, (unsigned)m->parameters[name.slot])));
            }
            hmput(sig.lookups, name, ((struct found){own.parameter, value.bits - own.offset}));
        }
    }
    hmfree(regions);
    find_exclusive(f, &sig, list, count);
    return sig;
}

static void signature_free(signature *sig) {
    arrfree(sig->firsts);
    arrfree(sig->types);
    hmfree(sig->lookups);
    arrfree(sig->is_exclusive);
}

/* A function that is being built, whose signature starts at parameter `first`. */
typedef struct weaver {
    const fuser *fuser;
    LLVMValueRef function;
    signature *signature;
    unsigned first;
} weaver;

static void mark_exclusive(const weaver *w) {
    for (unsigned i = 0; i < arrlenu(w->signature->firsts); i++)
        if (w->signature->is_exclusive[i])
            attribute_add(w->function, w->first + i + 1, "noalias", 0);
}

static LLVMValueRef slot_in(const weaver *w, slot_name name) {
    struct found at = hmget(w->signature->lookups, name);
    return pointer_moved(w->fuser, LLVMGetParam(w->function, w->first + (unsigned)at.parameter),
                         wide(w->fuser, at.distance));
}

/* `leading` has the arguments before MEMBER_SLOTS. */
static void call_body(const weaver *w, LLVMValueRef body, const LLVMValueRef *leading,
                      const slot_name *slots) {
    LLVMValueRef *args = NULL;
    for (unsigned i = 0; i < MEMBER_SLOTS; i++) arrput(args, leading[i]);
    for (ptrdiff_t i = 0; i < arrlen(slots); i++) arrput(args, slot_in(w, slots[i]));
    LLVMBuildCall2(w->fuser->builder, LLVMGlobalGetValueType(body), body, args,
                   (unsigned)arrlenu(args), "");
    arrfree(args);
}

/* ---- Control flow ---------------------------------------------------------------------------- */

static LLVMValueRef is_below(const fuser *f, LLVMValueRef x, uint64_t end) {
    return LLVMBuildICmp(f->builder, LLVMIntULT, x, wide(f, end), "");
}

/* Returns the block that follows, for end_if. */
static LLVMBasicBlockRef begin_if(const weaver *w, LLVMValueRef condition) {
    LLVMBasicBlockRef then = LLVMAppendBasicBlockInContext(w->fuser->context, w->function, "");
    LLVMBasicBlockRef after = LLVMAppendBasicBlockInContext(w->fuser->context, w->function, "");
    LLVMBuildCondBr(w->fuser->builder, condition, then, after);
    LLVMPositionBuilderAtEnd(w->fuser->builder, then);
    return after;
}

static void end_if(const weaver *w, LLVMBasicBlockRef after) {
    LLVMBuildBr(w->fuser->builder, after);
    LLVMPositionBuilderAtEnd(w->fuser->builder, after);
}

/* ---- Stages ---------------------------------------------------------------------------------- */

static LLVMValueRef place_on_seat(const fuser *f, const seat *at, LLVMValueRef *ids) {
    LLVMValueRef is_seat = LLVMConstAllOnes(LLVMInt1TypeInContext(f->context));
    for (unsigned d = 0; d < 3; d++) {
        LLVMValueRef test = LLVMBuildICmp(f->builder, LLVMIntEQ, ids[d], wide(f, at->ids[d]), "");
        is_seat = LLVMBuildAnd(f->builder, is_seat, test, "");
        ids[d] = wide(f, 0);
    }
    return is_seat;
}

/* Gives the node's ids within the frame, and the test for the items that are to run it. */
static LLVMValueRef place_node(const weaver *w, const stage *s, uint32_t node,
                               LLVMValueRef leading[MEMBER_SLOTS]) {
    const fuser *f = w->fuser;
    const member *m = f->members[node];
    const frame *in = &s->frame;
    for (unsigned i = 0; i < MEMBER_SLOTS; i++) leading[i] = LLVMGetParam(w->function, i);
    if (is_lone(m)) return place_on_seat(f, seat_of(s, node), leading + MEMBER_ITEM);
    uint64_t room[3] = {in->size[0], in->size[1], in->size[2]};
    for (unsigned d = 2; d > 0 && is_flat_in(m, in); d--) {
        leading[d - 1] = multiply_add(f, leading[d], in->size[d - 1], leading[d - 1]);
        leading[d] = wide(f, 0);
        room[d - 1] *= room[d];
        room[d] = 1;
    }
    LLVMValueRef inside = LLVMConstAllOnes(LLVMInt1TypeInContext(f->context));
    for (unsigned d = 0; d < 3; d++) {
        uint64_t first = (uint64_t)m->active[d].low,
                 count = (uint64_t)m->active[d].high + 1 - first;
        if (count == room[d]) continue;
        /* With groups the test is on their ids, so that it is plainly the same for all of one. */
        LLVMValueRef test =
            is_grouped(m->shape.local_size)
                ? is_below(f, leading[MEMBER_GROUP_ID + d], id_limit(m, MEMBER_GROUP_ID + d))
                : is_below(f, LLVMBuildSub(f->builder, leading[d], wide(f, first), ""), count);
        inside = LLVMBuildAnd(f->builder, inside, test, "");
    }
    return inside;
}

static bool has_items_of_last(const fuser *f, const stage *s, uint32_t node) {
    const member *a = f->members[node], *b = f->members[node - 1];
    return memcmp(a->active, b->active, sizeof a->active) == 0 &&
           is_flat_in(a, &s->frame) == is_flat_in(b, &s->frame) &&
           memcmp(seat_of(s, node), seat_of(s, node - 1), sizeof(seat)) == 0;
}

/* Neighbours with the same items share a test, so that nothing parts their loads and stores. */
static void call_members(const weaver *w, const stage *s) {
    const fuser *f = w->fuser;
    LLVMValueRef leading[MEMBER_SLOTS];
    LLVMBasicBlockRef after = NULL;
    for (uint32_t node = s->first_node; node < s->first_node + s->node_count; node++) {
        const member *m = f->members[node];
        bool waits = f->verdicts[node].fusion == FALX_FUSION_GROUP;
        if (!after || waits || m->has_barrier || m->sub_group_size ||
            !has_items_of_last(f, s, node)) {
            if (after) end_if(w, after);
            if (waits) team_barrier(f, LLVMGetParam(w->function, MEMBER_TEAM), s->frame.local_size);
            after = begin_if(w, place_node(w, s, node, leading));
        }
        slot_name *slots = NULL;
        for (uint32_t i = 0; i < arrlenu(m->slots); i++)
            if (m->parameters[i] >= 0) arrput(slots, ((slot_name){node, i}));
        call_body(w, m->function, leading, slots);
        arrfree(slots);
    }
    end_if(w, after);
}

static void call_stage(const weaver *caller, const stage *s, const LLVMValueRef *leading) {
    const fuser *f = caller->fuser;
    LLVMBasicBlockRef resume = LLVMGetInsertBlock(f->builder);
    signature sig = signature_of(f, s, 1);
    weaver w = {f, body_declare(f, sig.types), &sig, MEMBER_SLOTS};
    mark_exclusive(&w);
    mark_inline(w.function);
    call_members(&w, s);
    LLVMBuildRetVoid(f->builder);
    LLVMPositionBuilderAtEnd(f->builder, resume);
    call_body(caller, w.function, leading, sig.firsts);
    signature_free(&sig);
}

/* ---- Kernels --------------------------------------------------------------------------------- */

static void require(const weaver *w, const char *kind, const uint32_t *numbers, size_t count) {
    LLVMContextRef context = w->fuser->context;
    LLVMMetadataRef operands[3];
    for (size_t i = 0; i < count; i++)
        operands[i] =
            LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(context), numbers[i], false));
    if (*numbers)
        LLVMGlobalSetMetadata(w->function, metadata_kind(context, kind),
                              LLVMMDNodeInContext2(context, operands, count));
}

static LLVMValueRef ask_id(const fuser *f, const char *name, unsigned axis, uint64_t end) {
    if (end <= 1) return wide(f, 0);
    LLVMValueRef id = call_primitive(f, text_format(PRIMITIVE_PREFIX "%s_%c", name, 'x' + axis),
                                     LLVMInt64TypeInContext(f->context), NULL, 0);
    limit_range(id, LLVMAttributeReturnIndex, 0, end);
    return id;
}

static LLVMValueRef add_local_memory(const fuser *f, uint64_t bytes) {
    if (!bytes) return LLVMGetPoison(pointer_type(f, SPACE_LOCAL));
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(f->context), bytes);
    LLVMValueRef memory = LLVMAddGlobalInAddressSpace(f->module, type, "fused_local", SPACE_LOCAL);
    LLVMSetInitializer(memory, LLVMGetUndef(type));
    LLVMSetLinkage(memory, LLVMInternalLinkage);
    LLVMSetAlignment(memory, LOCAL_ALIGNMENT);
    return memory;
}

static void run_stage(const weaver *w, const stage *s) {
    const fuser *f = w->fuser;
    LLVMValueRef leading[MEMBER_SLOTS];
    for (unsigned d = 0; d < 3; d++) {
        uint64_t size = s->frame.size[d], local = s->frame.local_size[d];
        /* A tighter range would only have the members' tests turned into bit tricks. */
        leading[MEMBER_ITEM + d] = ask_id(f, "global_id", d, size == 1 ? 1 : MAX(size, INT32_MAX));
        leading[MEMBER_LOCAL_ID + d] = ask_id(f, "local_id", d, local);
        leading[MEMBER_GROUP_ID + d] = ask_id(f, "group_id", d, local ? size / local : 0);
    }
    leading[MEMBER_TEAM] = LLVMConstAllOnes(LLVMInt32TypeInContext(f->context));
    leading[MEMBER_LOCAL_MEMORY] = add_local_memory(f, s->local_bytes);
    call_stage(w, s, leading);
}

/* Takes the lowest digit off a number. */
static LLVMValueRef take_digit(const fuser *f, LLVMValueRef *number, uint64_t base) {
    LLVMValueRef digit = LLVMBuildURem(f->builder, *number, wide(f, base), "");
    *number = LLVMBuildUDiv(f->builder, *number, wide(f, base), "");
    return digit;
}

/* The threads form teams, each as large as one of the stage's groups, which take those in turn. */
static void loop_over_stage(const weaver *w, const stage *s, const struct pass_shape *loop,
                            LLVMValueRef local) {
    const fuser *f = w->fuser;
    uint32_t threads = loop->local_size[0], blocks = block_count(loop);
    uint64_t teams = team_count(s, threads);
    uint64_t groups = item_count(s->frame.size) / group_items(s->frame.local_size);
    LLVMValueRef leading[MEMBER_SLOTS], team = ask_id(f, "local_id", 0, threads);
    for (unsigned d = 0; d < 3; d++)
        leading[MEMBER_LOCAL_ID + d] = take_digit(f, &team, MAX(s->frame.local_size[d], 1));
    leading[MEMBER_TEAM] = LLVMBuildTrunc(f->builder, team, LLVMInt32TypeInContext(f->context), "");
    leading[MEMBER_LOCAL_MEMORY] = pointer_moved(
        f, local, multiply_add(f, team, align_up(s->local_bytes, LOCAL_ALIGNMENT), wide(f, 0)));

    LLVMValueRef rank = multiply_add(f, ask_id(f, "block", 0, blocks), teams, team);

    /* Spelled out, the rounds' loads can be under way together. */
    for (uint64_t first = 0; first < groups; first += teams * blocks) {
        LLVMBasicBlockRef after = begin_if(w, LLVMBuildAnd(f->builder, is_below(f, team, teams),
                                                           is_below(f, rank, groups - first), ""));
        if (first && s->local_bytes) team_barrier(f, leading[MEMBER_TEAM], s->frame.local_size);
        LLVMValueRef group = multiply_add(f, rank, 1, wide(f, first));
        for (unsigned d = 0; d < 3; d++) {
            uint64_t size = MAX(s->frame.local_size[d], 1);
            leading[MEMBER_GROUP_ID + d] = d + 1 == s->frame.dimensions
                                               ? group
                                               : take_digit(f, &group, s->frame.size[d] / size);
            leading[MEMBER_ITEM + d] =
                multiply_add(f, leading[MEMBER_GROUP_ID + d], size, leading[MEMBER_LOCAL_ID + d]);
        }
        call_stage(w, s, leading);
        end_if(w, after);
    }
}

static void loop_over_stages(const weaver *w, const route *r) {
    uint32_t threads = r->shape.local_size[0], blocks = block_count(&r->shape);
    uint64_t local_bytes = 0;
    const stage *end = r->stages + arrlen(r->stages);
    for (const stage *s = r->stages; s < end; s++)
        local_bytes =
            MAX(local_bytes, team_count(s, threads) * align_up(s->local_bytes, LOCAL_ALIGNMENT));
    LLVMValueRef local = add_local_memory(w->fuser, local_bytes);
    const char *barrier = blocks > 1 ? PRIMITIVE_PREFIX "cluster_barrier" : GROUP_BARRIER;
    if (blocks > 1) require(w, CLUSTER_METADATA, &blocks, 1);
    for (const stage *s = r->stages; s < end; s++) {
        if (s > r->stages) call_effect(w->fuser, barrier);
        loop_over_stage(w, s, &r->shape, local);
    }
}

/* Its last parameter is the zero for shields. */
static LLVMValueRef build_kernel(const fuser *f, const route *r, signature *sig) {
    arrput(sig->types, LLVMInt32TypeInContext(f->context));
    weaver w = {f, function_begin(f, sig->types), sig};
    LLVMSetFunctionCallConv(w.function, LLVMSPIRKERNELCallConv);
    value_rename(w.function,
                 r->shape.node_count == 1
                     ? text_format("%s (specialised)", f->members[r->shape.first_node]->name)
                     : text_format("%s and %u more", f->members[r->shape.first_node]->name,
                                   r->shape.node_count - 1));
    require(&w, "reqd_work_group_size", r->shape.local_size, 3);
    require(&w, "intel_reqd_sub_group_size", &r->stages->sub_group_size, 1);
    if (on_gpu(f) && sig->are_apart && item_count(r->shape.size) <= GPU_FEW_ITEMS)
        require(&w, BRIEF_METADATA, &(uint32_t){1}, 1);
    /* Until it has waited, the kernel before may still be writing what this one only reads. */
    if (r->shape.awaits) call_effect(f, PRIMITIVE_PREFIX "await_previous");
    else mark_exclusive(&w);
    if (arrlen(r->stages) == 1) run_stage(&w, r->stages);
    else loop_over_stages(&w, r);
    LLVMBuildRetVoid(f->builder);
    return w.function;
}

static void finish_kernel(const fuser *f, LLVMValueRef kernel) {
    shields_lower(kernel, LLVMGetLastParam(kernel), f->builder);
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        LLVMValueRef team = is_team_barrier(instruction) ? LLVMGetOperand(instruction, 0) : NULL;
        if (!team || team != LLVMConstAllOnes(LLVMTypeOf(team))) continue;
        LLVMPositionBuilderBefore(f->builder, instruction);
        call_effect(f, GROUP_BARRIER);
        LLVMInstructionEraseFromParent(instruction);
    }
}

/* ---- All of them ----------------------------------------------------------------------------- */

static digest with(digest identity, const void *data, size_t bytes) {
    return digest_join(identity, digest_of(data, bytes));
}

/* All that its kernel is built from. Steps that repeat, such as a solver's, come out the same. */
static digest identity_of(const fuser *f, const route *r, const signature *sig) {
    digest identity = with((digest){r->shape.awaits, sig->are_apart}, sig->is_exclusive,
                           arrlenu(sig->is_exclusive));
    for (ptrdiff_t i = 0; i < hmlen(sig->lookups); i++)
        identity = with(identity, &sig->lookups[i].value, sizeof(struct found));
    for (const stage *s = r->stages; s < r->stages + arrlen(r->stages); s++) {
        signature own = signature_of(f, s, 1);
        identity = with(with(identity, &s->frame, sizeof s->frame), own.is_exclusive,
                        arrlenu(own.is_exclusive));
        signature_free(&own);
        identity = with(identity, s->seats, s->node_count * sizeof(seat));
        for (uint32_t node = s->first_node; node < s->first_node + s->node_count; node++)
            identity =
                digest_join(identity, (digest){(uintptr_t)f->members[node],
                                               f->verdicts[node].fusion == FALX_FUSION_GROUP});
    }
    return identity;
}

static pass pass_of(const fuser *f, const route *r, const signature *sig, uint32_t kernel) {
    pass p = {r->shape};
    p.shape.kernel = kernel;
    for (const slot_name *name = sig->firsts; name < sig->firsts + arrlen(sig->firsts); name++)
        arrput(p.sources, ((argument_source){(int32_t)name->node,
                                             f->members[name->node]->slots[name->slot].offset}));
    arrput(p.sources, ((argument_source){NO_NODE}));
    p.source_count = (uint32_t)arrlenu(p.sources);
    return p;
}

static void give_up(const fuser *f, const route *r) {
    for (uint32_t i = 0; i < r->shape.node_count; i++)
        f->verdicts[r->shape.first_node + i] = (node_verdict){FALX_FUSION_NONE, OBSTACLE_BUDGET};
}

bool routes_weave(fuser *f, const route *routes, pass **passes, falx_error **err) {
    struct {
        digest key;
        LLVMValueRef value;
    } *kernels = NULL;
    uint64_t spent = 0;
    for (const route *r = routes; r < routes + arrlen(routes); r++) {
        signature sig = signature_of(f, r->stages, arrlenu(r->stages));
        digest identity = identity_of(f, r, &sig);
        if (hmgeti(kernels, identity) < 0 && spent < WRITE_BUDGET) {
            LLVMValueRef kernel = build_kernel(f, r, &sig);
            hmput(kernels, identity, kernel);
            spent += PASS_OVERHEAD + route_length(r);
        }
        ptrdiff_t index = hmgeti(kernels, identity);
        if (index >= 0) arrput(*passes, pass_of(f, r, &sig, (uint32_t)index));
        else give_up(f, r);
        signature_free(&sig);
    }
    FOR_EACH_FUNCTION(function, f->module) {
        if (!LLVMIsDeclaration(function) && !is_kernel(function)) mark_inline(function);
    }
    if (!run_passes(f->module, JOIN, NULL, err)) return false;
    for (ptrdiff_t i = 0; i < hmlen(kernels); i++) finish_kernel(f, kernels[i].value);
    return run_passes(f->module, "globaldce", NULL, err);
}
