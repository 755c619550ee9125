/* Building blocks for vector code: types, masks, variables, and loops over lanes. */
#include "compiler/cpu/emit.h"

/* The longest vector built: every lane accessing MAX_SPAN elements. */
enum { MAX_ELEMENTS = 1024 };

/* ---- Widened values -------------------------------------------------------------------------- */

static unsigned member_count(LLVMTypeRef type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMStructTypeKind: return LLVMCountStructElementTypes(type);
    case LLVMVectorTypeKind: return LLVMGetVectorSize(type);
    default: return (unsigned)LLVMGetArrayLength2(type);
    }
}

static LLVMTypeRef member_type(LLVMTypeRef type, unsigned index) {
    return LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMStructGetTypeAtIndex(type, index)
                                                       : LLVMGetElementType(type);
}

static bool is_vector(LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

static LLVMValueRef get_member(emitter *e, LLVMValueRef whole, unsigned index) {
    return is_vector(whole) ? LLVMBuildExtractElement(e->builder, whole, int64(e, index), "")
                            : LLVMBuildExtractValue(e->builder, whole, index, "");
}

static LLVMValueRef set_member(emitter *e, LLVMValueRef whole, unsigned index, LLVMValueRef value) {
    return is_vector(whole) ? LLVMBuildInsertElement(e->builder, whole, value, int64(e, index), "")
                            : LLVMBuildInsertValue(e->builder, whole, value, index, "");
}

LLVMTypeRef widen(emitter *e, LLVMTypeRef type) {
    if (is_scalar_type(type)) return LLVMVectorType(type, e->lanes);
    if (LLVMGetTypeKind(type) != LLVMStructTypeKind)
        return LLVMArrayType2(widen(e, LLVMGetElementType(type)), member_count(type));
    LLVMTypeRef *members = NULL;
    for (unsigned i = 0; i < member_count(type); i++)
        arrput(members, widen(e, member_type(type, i)));
    LLVMTypeRef wide = LLVMStructTypeInContext(e->context, members, member_count(type), false);
    arrfree(members);
    return wide;
}

LLVMValueRef splat(emitter *e, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef wide = LLVMGetPoison(widen(e, type));
    if (is_scalar_type(type))
        return LLVMBuildShuffleVector(e->builder, set_member(e, wide, 0, value), wide,
                                      LLVMConstNull(widen(e, e->i32)), "");
    for (unsigned i = 0; i < member_count(type); i++)
        wide = set_member(e, wide, i, splat(e, get_member(e, value, i)));
    return wide;
}

LLVMValueRef lane_numbers(emitter *e, LLVMTypeRef type, int64_t step) {
    LLVMValueRef numbers[CPU_STATE_LANES];
    for (unsigned i = 0; i < e->lanes; i++)
        numbers[i] = int_cast(e, int64(e, step * i), type, true);
    return LLVMConstVector(numbers, e->lanes);
}

LLVMValueRef constant_like(LLVMValueRef like, int64_t value) {
    LLVMTypeRef type = LLVMTypeOf(like);
    if (!is_vector(like)) return LLVMConstInt(type, (uint64_t)value, true);
    LLVMValueRef elements[CPU_STATE_LANES];
    for (unsigned i = 0; i < member_count(type); i++)
        elements[i] = LLVMConstInt(LLVMGetElementType(type), (uint64_t)value, true);
    return LLVMConstVector(elements, member_count(type));
}

LLVMValueRef blend(emitter *e, LLVMValueRef mask, LLVMValueRef on, LLVMValueRef off) {
    if (is_vector(on)) return pick(e, mask, on, off);
    for (unsigned i = 0; i < member_count(LLVMTypeOf(on)); i++)
        off = set_member(e, off, i, blend(e, mask, get_member(e, on, i), get_member(e, off, i)));
    return off;
}

LLVMValueRef permute(emitter *e, LLVMValueRef a, LLVMValueRef b, const int *indices,
                     unsigned count) {
    LLVMValueRef elements[MAX_ELEMENTS];
    for (unsigned i = 0; i < count; i++)
        elements[i] = indices[i] < 0 ? LLVMGetPoison(e->i32)
                                     : LLVMConstInt(e->i32, (unsigned)indices[i], false);
    return LLVMBuildShuffleVector(e->builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                  LLVMConstVector(elements, count), "");
}

LLVMValueRef resize(emitter *e, LLVMValueRef vector, unsigned first, unsigned count) {
    unsigned length = LLVMGetVectorSize(LLVMTypeOf(vector));
    if (count == length) return vector;
    int indices[MAX_ELEMENTS];
    for (unsigned i = 0; i < count; i++) indices[i] = (int)((first + i) % length);
    return permute(e, vector, NULL, indices, count);
}

LLVMValueRef concatenate(emitter *e, LLVMValueRef *pieces, unsigned count) {
    int indices[MAX_ELEMENTS];
    for (; count > 1; count /= 2) {
        unsigned length = 2 * LLVMGetVectorSize(LLVMTypeOf(pieces[0]));
        for (unsigned i = 0; i < length; i++) indices[i] = (int)i;
        for (unsigned i = 0; i < count / 2; i++)
            pieces[i] = permute(e, pieces[2 * i], pieces[2 * i + 1], indices, length);
    }
    return pieces[0];
}

/* ---- Masks ----------------------------------------------------------------------------------- */

LLVMValueRef both(emitter *e, LLVMValueRef a, LLVMValueRef b) {
    if (is_full(a) || is_full(b)) return is_full(a) ? b : a;
    return pick(e, a, b, LLVMConstNull(LLVMTypeOf(a)));
}

static LLVMValueRef mask_integer(emitter *e, LLVMValueRef mask) {
    return LLVMBuildBitCast(e->builder, mask, LLVMIntTypeInContext(e->context, e->lanes), "");
}

LLVMValueRef mask_bits(emitter *e, LLVMValueRef mask) {
    return int_cast(e, mask_integer(e, mask), e->i64, false);
}

/* Ones, then as many zeros. LLVM would repeat a comparison with the lanes' numbers in each block
 * that uses it, but a masked access takes the sign as it is. */
static LLVMValueRef sign_table(emitter *e) {
    LLVMModuleRef module = LLVMGetGlobalParent(e->function);
    LLVMValueRef table = LLVMGetNamedGlobal(module, "falx.signs"), signs[2 * CPU_STATE_LANES];
    if (table) return table;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        signs[i] = i < CPU_STATE_LANES ? LLVMConstAllOnes(e->i32) : LLVMConstNull(e->i32);
    table = LLVMAddGlobal(module, LLVMArrayType2(e->i32, COUNT_OF(signs)), "falx.signs");
    LLVMSetInitializer(table, LLVMConstArray2(e->i32, signs, COUNT_OF(signs)));
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMInternalLinkage);
    LLVMSetAlignment(table, CACHE_LINE);
    return table;
}

LLVMValueRef first_lanes(emitter *e, LLVMValueRef count) {
    if (e->level < CPU_AVX512) {
        LLVMValueRef back = binary(e, LLVMSub, int64(e, CPU_STATE_LANES), count);
        LLVMValueRef signs =
            LLVMBuildLoad2(e->builder, widen(e, e->i32),
                           LLVMBuildGEP2(e->builder, e->i32, sign_table(e), &back, 1, ""), "");
        LLVMSetAlignment(signs, 4);
        return compare(e, LLVMIntSLT, signs, LLVMConstNull(LLVMTypeOf(signs)));
    }
    LLVMValueRef bits = build_intrinsic(e->builder, "llvm.x86.bmi.bzhi.64", NULL, 0,
                                        (LLVMValueRef[]){int64(e, -1), count}, 2);
    return LLVMBuildBitCast(e->builder,
                            int_cast(e, bits, LLVMIntTypeInContext(e->context, e->lanes), false),
                            e->mask_type, "");
}

LLVMValueRef any_lane(emitter *e, LLVMValueRef mask) {
    return LLVMBuildIsNotNull(e->builder, mask_integer(e, mask), "");
}

LLVMValueRef all_lanes(emitter *e, LLVMValueRef mask) {
    if (is_full(mask)) return LLVMConstAllOnes(e->i1);
    LLVMValueRef bits = mask_integer(e, mask);
    return compare(e, LLVMIntEQ, bits, LLVMConstAllOnes(LLVMTypeOf(bits)));
}

/* ---- Branches -------------------------------------------------------------------------------- */

LLVMBasicBlockRef new_block(emitter *e) {
    return LLVMAppendBasicBlockInContext(e->context, e->function, "");
}

void continue_in(emitter *e, LLVMBasicBlockRef next) {
    LLVMMoveBasicBlockAfter(next, LLVMGetInsertBlock(e->builder));
    LLVMPositionBuilderAtEnd(e->builder, next);
}

LLVMBasicBlockRef loop_begin(emitter *e) {
    LLVMBasicBlockRef top = new_block(e);
    LLVMBuildBr(e->builder, top);
    continue_in(e, top);
    return top;
}

void loop_end(emitter *e, LLVMBasicBlockRef top, LLVMValueRef again) {
    LLVMBasicBlockRef after = new_block(e);
    LLVMBuildCondBr(e->builder, again, top, after);
    continue_in(e, after);
}

choice choice_begin(emitter *e, LLVMValueRef condition) {
    choice c = {.otherwise = new_block(e), .done = new_block(e)};
    LLVMBasicBlockRef likely = new_block(e);
    LLVMValueRef branch = LLVMBuildCondBr(e->builder, condition, likely, c.otherwise);
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(e->context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(LLVMConstInt(e->i32, 1000, false)),
        LLVMValueAsMetadata(LLVMConstInt(e->i32, 1, false)),
    };
    metadata_set(branch, "prof", LLVMMDNodeInContext2(e->context, weights, 3));
    continue_in(e, likely);
    return c;
}

void choice_otherwise(emitter *e, choice *c, LLVMValueRef result) {
    c->first = result;
    c->ends[0] = LLVMGetInsertBlock(e->builder);
    LLVMBuildBr(e->builder, c->done);
    continue_in(e, c->otherwise);
}

LLVMValueRef choice_end(emitter *e, choice *c, LLVMValueRef result) {
    c->ends[1] = LLVMGetInsertBlock(e->builder);
    LLVMBuildBr(e->builder, c->done);
    continue_in(e, c->done);
    return choice_merge(e, c, c->first, result);
}

LLVMValueRef choice_merge(emitter *e, choice *c, LLVMValueRef first, LLVMValueRef second) {
    if (first == second) return first;
    LLVMValueRef phi = LLVMBuildPhi(e->builder, LLVMTypeOf(first), "");
    LLVMAddIncoming(phi, (LLVMValueRef[]){first, second}, c->ends, 2);
    return phi;
}

/* ---- Variables ------------------------------------------------------------------------------- */

variable stack_variable(emitter *e, LLVMTypeRef type) {
    return (variable){.type = type, .stack = LLVMBuildAlloca(e->entry_builder, type, "")};
}

variable counter(emitter *e, LLVMValueRef start) {
    variable v = stack_variable(e, LLVMTypeOf(start));
    variable_store(e, v, start);
    return v;
}

LLVMValueRef count_up(emitter *e, LLVMValueRef value, LLVMValueRef step) {
    LLVMValueRef sum = binary(e, LLVMAdd, value, step);
    if (LLVMIsAInstruction(sum)) {
        LLVMSetNUW(sum, true);
        LLVMSetNSW(sum, true);
    }
    return sum;
}

LLVMValueRef count_digit(emitter *e, variable digit, LLVMValueRef carry, LLVMValueRef limit) {
    LLVMValueRef next = count_up(e, variable_load(e, digit), int_cast(e, carry, e->i64, false));
    LLVMValueRef wraps = compare(e, LLVMIntEQ, next, limit);
    variable_store(e, digit, pick(e, wraps, int64(e, 0), next));
    return wraps;
}

static unsigned state_alignment(emitter *e, LLVMTypeRef type) {
    return MIN(LLVMABIAlignmentOfType(e->layout, type), CACHE_LINE);
}

variable state_variable(emitter *e, LLVMTypeRef type) {
    uint64_t offset = align_up(e->record_bytes, state_alignment(e, type));
    e->record_bytes = offset + LLVMABISizeOfType(e->layout, type);
    return (variable){.type = type, .offset = offset};
}

static LLVMValueRef variable_address(emitter *e, variable v) {
    return v.stack ? v.stack : add_bytes(e, e->vector.record, int64(e, (int64_t)v.offset));
}

LLVMValueRef variable_load(emitter *e, variable v) {
    if (!v.type) return NULL;
    LLVMValueRef load = LLVMBuildLoad2(e->builder, v.type, variable_address(e, v), "");
    LLVMSetAlignment(load, state_alignment(e, v.type));
    return load;
}

void variable_store(emitter *e, variable v, LLVMValueRef value) {
    if (!v.type) return;
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, variable_address(e, v)),
                     state_alignment(e, v.type));
}

LLVMValueRef scratch_memory(emitter *e, LLVMTypeRef type, unsigned use) {
    for (size_t i = 0; i < arrlenu(e->scratches); i++)
        if (e->scratches[i].type == type && e->scratches[i].use == use)
            return e->scratches[i].address;
    scratch fresh = {type, use, stack_variable(e, type).stack};
    LLVMSetAlignment(fresh.address, state_alignment(e, type));
    arrput(e->scratches, fresh);
    return fresh.address;
}

/* ---- Loops over lanes ------------------------------------------------------------------------ */

/* A vector of these is not laid out in memory like an array. */
static bool is_packed_in_vectors(emitter *e, LLVMTypeRef type) {
    return LLVMSizeOfTypeInBits(e->layout, type) != 8 * LLVMABISizeOfType(e->layout, type);
}

static LLVMValueRef member_address(emitter *e, LLVMValueRef address, LLVMTypeRef type,
                                   unsigned index) {
    LLVMValueRef indices[] = {int64(e, 0), LLVMConstInt(e->i32, index, false)};
    return LLVMBuildGEP2(e->builder, widen(e, type), address, indices, 2, "");
}

static LLVMValueRef read_lane(emitter *e, LLVMValueRef address, LLVMTypeRef type,
                              LLVMValueRef lane) {
    if (!is_scalar_type(type)) {
        LLVMValueRef whole = LLVMGetPoison(type);
        for (unsigned i = 0; i < member_count(type); i++)
            whole = set_member(
                e, whole, i,
                read_lane(e, member_address(e, address, type, i), member_type(type, i), lane));
        return whole;
    }
    if (is_packed_in_vectors(e, type))
        return LLVMBuildExtractElement(
            e->builder, variable_load(e, (variable){widen(e, type), address, 0}), lane, "");
    return LLVMBuildLoad2(e->builder, type, LLVMBuildGEP2(e->builder, type, address, &lane, 1, ""),
                          "");
}

static void write_lane(emitter *e, LLVMValueRef address, LLVMValueRef value, LLVMValueRef lane) {
    LLVMTypeRef type = LLVMTypeOf(value);
    if (!is_scalar_type(type)) {
        for (unsigned i = 0; i < member_count(type); i++)
            write_lane(e, member_address(e, address, type, i), get_member(e, value, i), lane);
    } else if (is_packed_in_vectors(e, type)) {
        variable whole = {widen(e, type), address, 0};
        LLVMValueRef old = LLVMBuildFreeze(e->builder, variable_load(e, whole), "");
        variable_store(e, whole, LLVMBuildInsertElement(e->builder, old, value, lane, ""));
    } else {
        LLVMBuildStore(e->builder, value, LLVMBuildGEP2(e->builder, type, address, &lane, 1, ""));
    }
}

LLVMValueRef divert_inactive(emitter *e, LLVMValueRef pointers) {
    LLVMValueRef elsewhere =
        LLVMBuildPointerCast(e->builder, scratch_memory(e, LLVMArrayType2(e->i8, CACHE_LINE), 0),
                             LLVMGetElementType(LLVMTypeOf(pointers)), "");
    return pick(e, e->mask, pointers, splat(e, elsewhere));
}

variable list_lanes(emitter *e, LLVMValueRef vector, unsigned use) {
    variable list = {LLVMTypeOf(vector), scratch_memory(e, LLVMTypeOf(vector), use), 0};
    variable_store(e, list, LLVMBuildFreeze(e->builder, vector, ""));
    return list;
}

/* Volatile, as a load takes less than the extraction that LLVM would make of it. */
LLVMValueRef listed_lane(emitter *e, variable list, unsigned lane) {
    LLVMValueRef value = read_lane(e, list.stack, LLVMGetElementType(list.type), int64(e, lane));
    LLVMSetVolatile(value, true);
    return value;
}

lane_loop lane_loop_begin(emitter *e, LLVMValueRef *values, const LLVMTypeRef *types,
                          unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef type = LLVMTypeOf(values[i]);
        if (type != types[i])
            variable_store(e, (variable){type, scratch_memory(e, type, i + 1), 0},
                           LLVMBuildFreeze(e->builder, values[i], ""));
    }
    LLVMValueRef bits = mask_bits(e, e->mask);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->builder), body = new_block(e);
    lane_loop loop = {.done = new_block(e)};
    LLVMBuildCondBr(e->builder, LLVMBuildIsNull(e->builder, bits, ""), loop.done, body);
    continue_in(e, body);
    loop.bits = LLVMBuildPhi(e->builder, e->i64, "");
    LLVMAddIncoming(loop.bits, &bits, &before, 1);
    loop.lane = intrinsic(e, "llvm.cttz", loop.bits, LLVMConstAllOnes(e->i1));
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef type = LLVMTypeOf(values[i]);
        if (type != types[i])
            values[i] = read_lane(e, scratch_memory(e, type, i + 1), types[i], loop.lane);
    }
    return loop;
}

LLVMValueRef lane_loop_end(emitter *e, lane_loop *loop, LLVMValueRef result) {
    variable results = {0};
    if (result) {
        results.type = widen(e, LLVMTypeOf(result));
        results.stack = scratch_memory(e, results.type, 0);
        write_lane(e, results.stack, result, loop->lane);
    }
    LLVMValueRef rest = binary(e, LLVMAnd, loop->bits, binary(e, LLVMSub, loop->bits, int64(e, 1)));
    LLVMBasicBlockRef end = LLVMGetInsertBlock(e->builder);
    LLVMAddIncoming(loop->bits, &rest, &end, 1);
    LLVMBuildCondBr(e->builder, LLVMBuildIsNull(e->builder, rest, ""), loop->done,
                    LLVMGetInstructionParent(loop->bits));
    continue_in(e, loop->done);
    return variable_load(e, results);
}
