/* printf appends a record as print_layout.h describes. It measures the record, claims room for it,
 * and passes a cursor from helper to helper. The cursor is null if there was no room. */
#include "compiler/builtins/call.h"
#include "compiler/builtins/print_layout.h"

static LLVMValueRef append_number(call *c, LLVMValueRef cursor, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    cursor = build_helper(c, "print_item_header", cursor,
                          int32(c, is_integer(type) ? PRINT_INTEGER : PRINT_FLOAT),
                          int32(c, (bits_of(type) + 7) / 8), int32(c, lanes_of(type)));
    for (unsigned i = 0; i < lanes_of(type); i++) {
        LLVMValueRef lane = get_lane(c, value, i);
        if (!is_integer(type))
            lane = LLVMBuildFPCast(c->builder, lane, element_type(c, ELEMENT_DOUBLE), "");
        lane = LLVMBuildZExtOrBitCast(c->builder, lane, element_type(c, ELEMENT_ULONG), "");
        cursor = build_helper(c, "print_word", cursor, lane);
    }
    return cursor;
}

LLVMValueRef expand_printf(call *c) {
    unsigned count = LLVMGetNumArgOperands(c->instruction);
    if (!count || !is_pointer(LLVMTypeOf(LLVMGetOperand(c->instruction, 0)))) return NULL;
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(c->instruction, i));
        if (!is_pointer(type) && (!bits_of(type) || bits_of(type) > 64)) return NULL;
    }

    /* Whether a pointer is text is asked at run time, since the format need not be a constant. */
    LLVMValueRef format = build_generic(c, LLVMGetOperand(c->instruction, 0));
    LLVMValueRef bytes = int64(c, sizeof(print_record) + count * sizeof(print_item));
    LLVMValueRef *lengths = NULL;
    arrsetlen(lengths, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef value = LLVMGetOperand(c->instruction, i);
        LLVMValueRef payload = int64(c, lanes_of(LLVMTypeOf(value)) * PRINT_WORD);
        if (is_pointer(LLVMTypeOf(value))) {
            lengths[i] =
                build_helper(c, "print_length", format, int32(c, i), build_generic(c, value));
            payload = build_helper(c, "print_payload_bytes", lengths[i]);
        }
        bytes = LLVMBuildAdd(c->builder, bytes, payload, "");
    }

    LLVMValueRef cursor = build_helper(c, "print_claim", bytes);
    LLVMValueRef lost = LLVMBuildIsNull(c->builder, cursor, "");
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef value = LLVMGetOperand(c->instruction, i);
        cursor = is_pointer(LLVMTypeOf(value))
                     ? build_helper(c, "print_pointer", cursor, build_generic(c, value), lengths[i])
                     : append_number(c, cursor, value);
    }
    arrfree(lengths);
    return LLVMBuildSExt(c->builder, lost, element_type(c, ELEMENT_INT), "");
}
