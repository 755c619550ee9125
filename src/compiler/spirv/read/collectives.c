/* What a work-group or a sub-group does together. */
#include "compiler/spirv/read/reader.h"

static const collective_row *find_collective(SpvOp op) {
    FOR_EACH_ROW(collective_row, row, collective_rows) {
        if (row->op == op) return row;
    }
    return NULL;
}

typedef struct collective {
    char name[NAME_BYTES];
    builtin_argument arguments[MAX_BUILTIN_ARGUMENTS];
    unsigned count;
} collective;

/* OpenCL C has int where SPIR-V has Booleans. */
static LLVMValueRef as_number(reader *r, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    if (class_of(type) != CLASS_BOOL) return value;
    return LLVMBuildZExt(r->builder, value, shaped_like(type, r->i32), "");
}

static void add_argument(collective *call, LLVMValueRef value, bool is_unsigned) {
    call->arguments[call->count++] = (builtin_argument){value, is_unsigned};
}

static void add_item_id(reader *r, collective *call, bool in_work_group) {
    LLVMValueRef id = next_of_class(r, CLASS_INT);
    unsigned lanes = lanes_of(LLVMTypeOf(id));
    LLVMTypeRef type = in_work_group ? r->i64 : r->i32;
    if (!require_types(r, lanes <= (in_work_group ? 3 : 1))) return;
    for (unsigned i = 0; i < lanes; i++) {
        LLVMValueRef index = uint_of(r, i);
        LLVMValueRef piece = lanes > 1 ? LLVMBuildExtractElement(r->builder, id, index, "") : id;
        add_argument(call, LLVMBuildIntCast2(r->builder, piece, type, false, ""), true);
    }
}

static collective next_collective(reader *r, const collective_row *row) {
    collective call = {0};
    uint64_t scope = SpvScopeSubgroup;
    uint32_t operation = SpvGroupOperationReduce;
    for (const char *letter = row->operands; *letter; letter++) {
        switch (*letter) {
        case 'S': scope = constant_of(r, next_word(r)); break;
        case 'G': operation = next_word(r); break;
        case 'v':
            add_argument(&call, as_number(r, next_typed(r, r->type)), row->applies_to == UNSIGNED);
            break;
        case 'x': add_argument(&call, as_number(r, next_value(r)), false); break;
        case 'b':
            add_argument(&call, as_number(r, next_scalar(r, CLASS_BOOL | CLASS_INT)), false);
            break;
        case 'm': add_argument(&call, next_typed(r, LLVMVectorType(r->i32, 4)), true); break;
        case 'w': add_item_id(r, &call, scope == SpvScopeWorkgroup); break;
        default:
            if (*letter == 'u' || operation == SpvGroupOperationClusteredReduce)
                add_argument(&call, next_resized(r, r->i32), true);
        }
    }
    if (!collective_name(row, (uint32_t)scope, operation, call.name))
        report(r, FALX_UNSUPPORTED, "it is not supported with this scope and operation");
    return call;
}

static LLVMValueRef read_collective(reader *r) {
    collective call = next_collective(r, find_collective(r->op));
    bool gives_truth = class_of(r->type) == CLASS_BOOL;
    LLVMTypeRef type = gives_truth ? shaped_like(r->type, r->i32) : r->type;
    LLVMValueRef value = call_builtin(r, call.name, type, call.arguments, call.count);
    return value && gives_truth ? LLVMBuildIsNotNull(r->builder, value, "") : value;
}

static LLVMValueRef read_block_transfer(reader *r) {
    bool writes = r->op == SpvOpSubgroupBlockWriteINTEL;
    builtin_argument arguments[2] = {{next_scalar(r, CLASS_POINTER), true}};
    if (writes) arguments[1] = (builtin_argument){next_value(r), true};
    LLVMTypeRef type = writes ? LLVMTypeOf(arguments[1].value) : r->type;
    arguments[0].pointee = scalar_of(type);
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "intel_sub_group_block_%s%u", writes ? "write" : "read",
             lanes_of(type));
    return call_builtin(r, name, r->type, arguments, 1 + writes);
}

static void next_work_group_scope(reader *r) {
    if (constant_of(r, next_word(r)) != SpvScopeWorkgroup)
        report(r, FALX_UNSUPPORTED, "only a work-group can copy asynchronously");
}

static LLVMValueRef read_async_copy(reader *r) {
    next_work_group_scope(r);
    LLVMTypeRef element = peek_pointee(r);
    builtin_argument arguments[5];
    arguments[0] = (builtin_argument){next_scalar(r, CLASS_POINTER), .pointee = element};
    arguments[1] = (builtin_argument){next_scalar(r, CLASS_POINTER), .pointee = element};
    arguments[2] = (builtin_argument){next_resized(r, r->i64), true};
    arguments[3] = (builtin_argument){next_resized(r, r->i64), true};
    arguments[4] = (builtin_argument){next_typed(r, r->type)};
    return call_builtin(r, "async_work_group_strided_copy", r->type, arguments, 5);
}

static LLVMValueRef read_wait(reader *r) {
    next_work_group_scope(r);
    LLVMValueRef count = next_resized(r, r->i32), events = next_scalar(r, CLASS_POINTER);
    if (!ok(r)) return NULL;
    events = LLVMBuildPointerCast(r->builder, events,
                                  LLVMPointerTypeInContext(r->context, SPACE_GENERIC), "");
    builtin_argument arguments[] = {{count}, {events, .pointee = event_type(r->context)}};
    return call_builtin(r, "wait_group_events", r->void_type, arguments, 2);
}

handler *collective_handler(SpvOp op) {
    switch (op) {
    case SpvOpSubgroupBlockReadINTEL:
    case SpvOpSubgroupBlockWriteINTEL: return read_block_transfer;
    case SpvOpGroupAsyncCopy: return read_async_copy;
    case SpvOpGroupWaitEvents: return read_wait;
    default: return find_collective(op) ? read_collective : NULL;
    }
}
