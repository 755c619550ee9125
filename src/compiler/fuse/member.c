/* Makes each node's member. LLVM's C API cannot copy a function, so a member starts as a call of
 * the kernel with constant arguments, and the inliner does the copying. */
#include "compiler/fuse/fuse.h"
#include "compiler/fuse/tuning.h"

/* The survey comes between these two. With ranges known, instcombine would turn a test such as
 * `i > 0 && i < 1023` into bit tricks that say nothing of i's ends. */
#define PROPAGATE "function(sroa,sccp,instsimplify,early-cse,simplifycfg,sccp,adce,simplifycfg)"
#define SPECIALISE                                                                                \
    "function(instcombine<no-verify-fixpoint>,"                                                   \
    "correlated-propagation,sccp,simplifycfg,loop-mssa(loop-rotate,licm),loop(loop-unroll-full)," \
    "sroa,gvn<no-pre;load-pre>,instcombine<no-verify-fixpoint>,adce,simplifycfg)"

/* A kernel that is ready to be copied. */
typedef struct original {
    LLVMValueRef function;
    slot_site *sites;
    uint32_t length;
} original;

static bool is_transfer(const struct node_shape *shape) { return shape->kernel < 0; }

/* ---- Originals ------------------------------------------------------------------------------- */

/* What a kernel promises about memory holds while it runs alone. Beside other kernels, constant
 * memory may be written, and the same bytes may be read as another type. */
static void withdraw_promises(const fuser *f, LLVMValueRef kernel) {
    static const char *const kinds[] = {"tbaa", "tbaa.struct", "alias.scope", "noalias",
                                        "invariant.load"};
    for (unsigned i = 1; i <= LLVMCountParams(kernel); i++) {
        attribute_remove(kernel, i, "noalias");
        attribute_remove(kernel, i, "byval");
    }
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            LLVMSetMetadata(instruction, metadata_kind(f->context, kinds[i]), NULL);
        if (calls_intrinsic(instruction, "llvm.experimental.noalias.scope.decl")) {
            LLVMInstructionEraseFromParent(instruction);
        } else if (LLVMIsALoadInst(instruction) &&
                   space_of(access_pointer(instruction)) == SPACE_CONSTANT &&
                   !LLVMIsAGlobalVariable(pointer_origin(access_pointer(instruction)))) {
            LLVMPositionBuilderBefore(f->builder, instruction);
            LLVMSetOperand(instruction, 0,
                           LLVMBuildAddrSpaceCast(f->builder, access_pointer(instruction),
                                                  pointer_type(f, SPACE_GLOBAL), ""));
        }
    }
}

static original original_open(const fuser *f, const kernel_facts *facts) {
    LLVMValueRef kernel = LLVMGetNamedFunction(f->module, facts->symbol);
    bool complete = false;
    original o = {kernel, slots_find(kernel, facts, &complete), function_length(kernel)};
    withdraw_promises(f, kernel);
    shields_raise(kernel, f->builder);
    LLVMSetFunctionCallConv(kernel, LLVMCCallConv);
    mark_inline(kernel);
    return o;
}

/* ---- The call -------------------------------------------------------------------------------- */

static void member_declare(const fuser *f, member *m, LLVMTypeRef *slot_types) {
    m->function = body_declare(f, slot_types);
    for (unsigned id = 0; id < MEMBER_IDS; id++)
        limit_range(m->function, id + 1, 0, id_limit(m, id));
}

static LLVMValueRef slot_argument(const fuser *f, const member *m, const slot_site *site,
                                  int parameter, slot_value given) {
    LLVMValueRef value = parameter < 0 ? NULL : LLVMGetParam(m->function, (unsigned)parameter);
    if (site->slot.role == SLOT_DATA) return value;
    if (site->slot.role == SLOT_ADDRESS) {
        if (!value) return LLVMConstNull(site->type);
        value = LLVMBuildPointerCast(f->builder, value, pointer_type(f, site->space), "");
        return bits_of(site->type) ? LLVMBuildPtrToInt(f->builder, value, site->type, "") : value;
    }
    if (bits_of(site->type)) return LLVMConstInt(site->type, given.bits, false);
    return pointer_moved(f, LLVMGetParam(m->function, MEMBER_LOCAL_MEMORY), wide(f, given.bits));
}

static void call_original(const fuser *f, member *m, const original *o, const slot_value *values) {
    const kernel_facts *facts = &f->kernels[m->shape.kernel];
    LLVMTypeRef *types = NULL;
    for (size_t i = 0; i < arrlenu(o->sites); i++) {
        const slot_site *site = &o->sites[i];
        bool is_address = site->slot.role == SLOT_ADDRESS;
        bool is_open = is_address ? values[i].region != REGION_NULL : site->slot.role == SLOT_DATA;
        arrput(m->slots, site->slot);
        arrput(m->parameters, is_open ? MEMBER_SLOTS + (int)arrlen(types) : -1);
        if (is_open) arrput(types, is_address ? pointer_type(f, SPACE_GLOBAL) : site->type);
    }
    member_declare(f, m, types);

    LLVMValueRef *args = NULL;
    for (unsigned i = 0; i < facts->parameter_count; i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(o->function, i));
        bool is_struct = facts->parameters[i].type == FALX_TYPE_BYTES && !bits_of(type);
        LLVMTypeRef room =
            LLVMArrayType2(LLVMInt8TypeInContext(f->context), facts->parameters[i].bytes);
        arrput(args, is_struct ? LLVMBuildAlloca(f->builder, room, "") : LLVMConstNull(type));
        if (is_struct) LLVMSetAlignment(args[i], LOCAL_ALIGNMENT);
    }
    for (size_t i = 0; args && i < arrlenu(o->sites); i++) {
        const slot_site *site = &o->sites[i];
        LLVMValueRef value = slot_argument(f, m, site, m->parameters[i], values[i]);
        LLVMValueRef *arg = &args[site->parameter];
        uint64_t field = site->slot.offset - facts->parameters[site->parameter].offset;
        if (!LLVMIsAAllocaInst(*arg)) *arg = value;
        else
            LLVMSetAlignment(
                LLVMBuildStore(f->builder, value, pointer_moved(f, *arg, wide(f, field))), 1);
    }
    LLVMBuildCall2(f->builder, LLVMGlobalGetValueType(o->function), o->function, args,
                   facts->parameter_count, "");
    LLVMBuildRetVoid(f->builder);
    arrfree(args);
    arrfree(types);
}

/* ---- Copies and fills ------------------------------------------------------------------------ */

static uint64_t element_beside(const fuser *f, uint32_t node, int direction) {
    enum { LOOK = 8 };
    const struct node_shape *own = &f->graph->nodes[node].shape;
    for (int64_t i = node, n = 0; n < LOOK && i >= 0 && i < f->graph->node_count;
         i += direction, n++) {
        const struct node_shape *other = &f->graph->nodes[i].shape;
        uint64_t items = item_count(other->size), bytes = own->size[0] / items;
        if (!is_transfer(other) && own->size[0] % items == 0 && is_power_of_two(bytes) &&
            bytes >= own->least_element && bytes <= own->most_element)
            return bytes;
    }
    return 0;
}

/* An item moves what an item of a kernel nearby would touch. */
static struct node_shape shape_of_node(const fuser *f, uint32_t node) {
    struct node_shape shape = f->graph->nodes[node].shape;
    if (!is_transfer(&shape)) return shape;
    uint64_t bytes = element_beside(f, node, 1);
    if (!bytes) bytes = element_beside(f, node, -1);
    if (!bytes) bytes = MIN(MAX(sizeof(float), shape.least_element), shape.most_element);
    shape.size[0] /= bytes;
    shape.least_element = shape.most_element = (uint32_t)bytes;
    return shape;
}

static void build_transfer(const fuser *f, member *m) {
    uint16_t bytes = (uint16_t)m->shape.most_element;
    bool copies = m->shape.kernel == NODE_COPY;
    LLVMTypeRef element = bytes <= 8 ? LLVMIntTypeInContext(f->context, 8U * bytes)
                                     : LLVMVectorType(LLVMInt32TypeInContext(f->context), 4);
    LLVMTypeRef *types = NULL;
    for (int i = 0; i < 2; i++) {
        bool is_address = copies || !i;
        arrput(types, is_address ? pointer_type(f, SPACE_GLOBAL) : element);
        arrput(m->parameters, MEMBER_SLOTS + i);
        arrput(m->slots, ((argument_slot){i ? offsetof(transfer_arguments, from) : 0,
                                          is_address ? sizeof(void *) : bytes,
                                          is_address ? SLOT_ADDRESS : SLOT_DATA}));
    }
    member_declare(f, m, types);
    LLVMValueRef item = LLVMGetParam(m->function, MEMBER_ITEM);
    LLVMValueRef to = LLVMGetParam(m->function, MEMBER_SLOTS);
    LLVMValueRef value = LLVMGetParam(m->function, MEMBER_SLOTS + 1);
    if (copies) {
        value = LLVMBuildLoad2(f->builder, element,
                               LLVMBuildInBoundsGEP2(f->builder, element, value, &item, 1, ""), "");
        LLVMSetAlignment(value, bytes);
    }
    LLVMSetAlignment(LLVMBuildStore(f->builder, value,
                                    LLVMBuildInBoundsGEP2(f->builder, element, to, &item, 1, "")),
                     bytes);
    LLVMBuildRetVoid(f->builder);
    arrfree(types);
}

/* ---- After inlining: ids, barriers and local memory come from the parameters ------------------
 */

static LLVMValueRef member_id(const fuser *f, const member *m, unsigned id) {
    return id_limit(m, id) == 1 ? wide(f, 0) : LLVMGetParam(m->function, id);
}

static LLVMValueRef sub_group_id(const fuser *f, const member *m) {
    LLVMValueRef id = wide(f, 0);
    for (unsigned axis = 3; axis-- > 0;)
        id =
            multiply_add(f, id, m->shape.local_size[axis], member_id(f, m, MEMBER_LOCAL_ID + axis));
    return LLVMBuildTrunc(f->builder, LLVMBuildUDiv(f->builder, id, wide(f, m->sub_group_size), ""),
                          LLVMInt32TypeInContext(f->context), "");
}

/* Null for a primitive that means the same in any pass. */
static LLVMValueRef answer_primitive(const fuser *f, member *m, LLVMValueRef call) {
    const struct node_shape *shape = &m->shape;
    primitive asked = primitive_of(call);
    unsigned axis = asked.axis % 3;
    if (is_about_sub_groups(asked.kind))
        m->sub_group_size = f->kernels[shape->kernel].sub_group_size;
    switch (asked.kind) {
    case PRIMITIVE_GLOBAL_ID:
        return LLVMBuildAdd(f->builder, member_id(f, m, MEMBER_ITEM + axis),
                            wide(f, shape->offset[axis]), "");
    case PRIMITIVE_LOCAL_ID: return member_id(f, m, MEMBER_LOCAL_ID + axis);
    case PRIMITIVE_GROUP_ID: return member_id(f, m, MEMBER_GROUP_ID + axis);
    case PRIMITIVE_GLOBAL_SIZE: return wide(f, shape->size[axis]);
    case PRIMITIVE_LOCAL_SIZE: return wide(f, shape->local_size[axis]);
    case PRIMITIVE_GROUP_COUNT: return wide(f, id_limit(m, MEMBER_GROUP_ID + axis));
    case PRIMITIVE_GLOBAL_OFFSET: return wide(f, shape->offset[axis]);
    case PRIMITIVE_DIMENSIONS: return LLVMConstInt(LLVMTypeOf(call), shape->dimensions, false);
    case PRIMITIVE_SUB_GROUP_WIDTH: return LLVMConstInt(LLVMTypeOf(call), m->sub_group_size, false);
    case PRIMITIVE_SUB_GROUP_ID: return on_gpu(f) ? sub_group_id(f, m) : NULL;
    case PRIMITIVE_BARRIER:
        return team_barrier(f, LLVMGetParam(m->function, MEMBER_TEAM), shape->local_size);
    default: return NULL;
    }
}

typedef struct placing {
    const fuser *fuser;
    member *member;
} placing;

static LLVMValueRef place_local(void *user, LLVMValueRef variable) {
    const fuser *f = ((placing *)user)->fuser;
    member *m = ((placing *)user)->member;
    if (space_of(variable) != SPACE_LOCAL) return variable;
    if (LLVMGetAlignment(variable) > LOCAL_ALIGNMENT) m->obstacle = OBSTACLE_GROUPS;
    uint64_t offset = align_up(m->local_bytes, LOCAL_ALIGNMENT);
    m->local_bytes = offset + LLVMABISizeOfType(LLVMGetModuleDataLayout(f->module),
                                                LLVMGlobalGetValueType(variable));
    return pointer_moved(f, LLVMGetParam(m->function, MEMBER_LOCAL_MEMORY), wide(f, offset));
}

static void detach(const fuser *f, member *m) {
    FOR_EACH_INSTRUCTION(call, m->function) {
        LLVMPositionBuilderBefore(f->builder, call);
        LLVMValueRef known = answer_primitive(f, m, call);
        if (!known) continue;
        LLVMReplaceAllUsesWith(call, known);
        LLVMInstructionEraseFromParent(call);
    }
    LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(m->function));
    while (LLVMIsAAllocaInst(first)) first = LLVMGetNextInstruction(first);
    LLVMPositionBuilderBefore(f->builder, first);
    replace_variables(m->function, f->builder, place_local, &(placing){f, m});
}

/* ---- All of them ----------------------------------------------------------------------------- */

/* Nodes that differ only in addresses and data share a member. */
static digest identity_of(const struct node_shape *shape, const sketch_node *node) {
    digest identity = digest_of(shape, sizeof *shape);
    for (const slot_value *v = node->values; v < node->values + node->value_count; v++)
        identity = digest_join(identity, (digest){v->region == REGION_NULL,
                                                  v->region == REGION_UNKNOWN ? v->bits : 0});
    return identity;
}

static bool open_originals(const fuser *f, original **originals, falx_error **err) {
    for (uint32_t i = 0; i < f->graph->kernel_count; i++) {
        if (!f->kernels[i].symbol || f->kernels[i].obstacle)
            return fail(err, FALX_BUILD, "\"%s\" cannot be fused", f->graph->kernels[i].name);
        arrput(*originals, original_open(f, &f->kernels[i]));
    }
    FOR_EACH_FUNCTION(function, f->module) {
        if (is_kernel(function)) LLVMSetLinkage(function, LLVMInternalLinkage);
    }
    return true;
}

bool members_create(fuser *f, falx_error **err) {
    original *originals = NULL;
    struct {
        digest key;
        member *value;
    } *distinct = NULL;
    if (!open_originals(f, &originals, err)) return false;
    uint64_t spent = 0;
    for (uint32_t i = 0; i < f->graph->node_count; i++) {
        const sketch_node *node = &f->graph->nodes[i];
        struct node_shape shape = shape_of_node(f, i);
        const original *o = is_transfer(&shape) ? NULL : &originals[shape.kernel];
        if (o && arrlenu(o->sites) != node->value_count)
            return fail(err, FALX_BUILD, "\"%s\" has changed", f->kernels[shape.kernel].name);
        digest identity = identity_of(&shape, node);
        if (hmgeti(distinct, identity) < 0 && spent < SURVEY_BUDGET) {
            member *m = NULL;
            arrput(m, ((member){.shape = shape, .local_bytes = shape.local_bytes}));
            m->name = o                           ? f->kernels[shape.kernel].name
                      : shape.kernel == NODE_COPY ? "copy"
                                                  : "fill";
            if (o) call_original(f, m, o, node->values);
            else build_transfer(f, m);
            hmput(distinct, identity, m);
            spent += FUNCTION_OVERHEAD + (o ? o->length : 0);
        }
        arrput(f->members, hmget(distinct, identity));
    }

    if (!run_passes(f->module, "always-inline,globaldce,function(sroa,instsimplify)", NULL, err))
        return false;
    for (ptrdiff_t i = 0; i < hmlen(distinct); i++) detach(f, distinct[i].value);
    if (!run_passes(f->module, PROPAGATE, NULL, err)) return false;
    for (ptrdiff_t i = 0; i < hmlen(distinct); i++) member_survey(distinct[i].value);
    if (!infer_address_spaces(f->module, err) || !run_passes(f->module, SPECIALISE, NULL, err))
        return false;
    for (ptrdiff_t i = 0; on_gpu(f) && i < hmlen(distinct); i++)
        barriers_narrow(f, distinct[i].value);
    return true;
}
