/* Instructions and forms that falx's own writer never gives, so that tests/language cannot reach
 * them. Operands come from memory, so nothing is folded. */
#include <stdio.h>

#include "support/modules.h"

#define AS_DOUBLES "%x = OpBitcast %double %a %y = OpBitcast %double %b "
#define AS_UINT2S "%x = OpBitcast %uint2 %a %y = OpBitcast %uint2 %b "
#define FROM_Z " %r = OpBitcast %ulong %z"
#define TRUTH " %r = OpSelect %ulong %z %one %zero"
#define HIGH " %r = OpCompositeExtract %ulong %z 1"
#define MINUS(x) ((uint64_t)-(x))

static const uint64_t two = 0x4000000000000000, three = 0x4008000000000000, sign = 1ULL << 63,
                      one = 0x3ff0000000000000, seven = 0x401c000000000000;

typedef struct example {
    const char *body;
    uint64_t a, b, expected;
} example;

static void check_examples(const example *examples, size_t count) {
    falx_program *program = NULL;
    for (const example *e = examples; e < examples + count; e++) {
        if (e->body) program = built(ASSEMBLED(.body = e->body));
        uint64_t result = result_of(program, e->a, e->b);
        if (result != e->expected)
            fail_msg("example %td gives %#lx, not %#lx", e - examples, result, e->expected);
    }
}

/* A null body repeats the one before. */
TEST(arithmetic) {
    const example examples[] = {
        {"%r = OpSMod %ulong %a %b", MINUS(7), 3, 2},
        {NULL, 7, MINUS(3), MINUS(2)},
        {NULL, MINUS(6), 3, 0},
        {NULL, MINUS(7), MINUS(3), MINUS(1)},
        {AS_DOUBLES "%z = OpFMod %double %x %y" FROM_Z, sign | seven, three, two},
        {NULL, seven, sign | three, sign | two},
        {NULL, seven, three, one},
        {AS_DOUBLES "%z = OpFRem %double %x %y" FROM_Z, sign | seven, three, sign | one},
        {"%z = OpIAddCarry %pair %a %b" HIGH, MINUS(1), 1, 1},
        {NULL, MINUS(2), 1, 0},
        {"%z = OpISubBorrow %pair %a %b" HIGH, 1, 2, 1},
        {NULL, 2, 2, 0},
        {"%z = OpUMulExtended %pair %a %b" HIGH, MINUS(1), 4, 3},
        {"%z = OpSMulExtended %pair %a %b" HIGH, MINUS(1), 4, MINUS(1)},
        {"%n = OpNot %ulong %a %r = OpSNegate %ulong %n", 5, 0, 6},
        {"%n = OpUConvert %uchar %b %r = OpShiftLeftLogical %ulong %a %n", 1, 40, 1ULL << 40},
        {"%n = OpBitCount %uint %a %r = OpUConvert %ulong %n", MINUS(2), 0, 63},
        {"%r = OpBitFieldInsert %ulong %a %b %4 %3", 0xfff, 2, 0xfaf},
        {"%r = OpBitFieldSExtract %ulong %a %4 %3", 0x60, 0, MINUS(2)},
        {"%r = OpBitFieldUExtract %ulong %a %4 %3", 0x60, 0, 6},
        {AS_DOUBLES "%z = OpLessOrGreater %bool %x %y" TRUTH, one, two, 1},
        {NULL, one, MINUS(1), 0},
        {"%x = OpBitcast %float2 %a %y = OpCompositeExtract %float %x 1 "
         "%z = OpVectorTimesScalar %float2 %x %y" FROM_Z,
         0x4000000040400000, 0, 0x4080000040c00000},
    };
    check_examples(examples, COUNT_OF(examples));
}

TEST(composites_and_memory) {
    const example examples[] = {
        {AS_UINT2S
         "%w = OpCompositeConstruct %uint4 %y %4 %3 %z = OpVectorShuffle %uint2 %x %w 4 1" FROM_Z,
         0x700000006, 0, 0x700000004},
        {AS_UINT2S
         "%w = OpCompositeConstruct %uint4 %x %y %z = OpVectorShuffle %uint2 %w %x 5 2" FROM_Z,
         0x700000006, 9, 0x900000007},
        {"%x = OpCompositeConstruct %pair %a %a %z = OpCompositeInsert %pair %b %x 1" HIGH, 1, 2,
         2},
        {"%r = OpPtrDiff %ulong %out %second", 0, 0, MINUS(2)},
        {"%n = OpSizeOf %uint %in %r = OpUConvert %ulong %n", 0, 0, 8},
        {"%z = OpPtrNotEqual %bool %in %second" TRUTH, 0, 0, 1},
        {"OpCopyMemory %in %second Aligned 8 Volatile %r = OpLoad %ulong %in", 1, 2, 2},
        {"%x = OpAtomicIIncrement %ulong %in %1 %0 %y = OpAtomicIDecrement %ulong %second %1 %0 "
         "%p = OpLoad %ulong %in %q = OpLoad %ulong %second %r = OpIMul %ulong %p %q",
         4, 8, 35},
        {"%p = OpBitcast %global_uint %in %x = OpAtomicFlagTestAndSet %bool %p %1 %0 "
         "%z = OpAtomicFlagTestAndSet %bool %p %1 %0 OpAtomicFlagClear %p %1 %0 "
         "%left = OpLoad %ulong %in %r = OpSelect %ulong %z %left %b",
         0, 9, 0},
        /* Scope and order are known only at run time, as in unoptimised code. */
        {"%n = OpUConvert %uint %b %x = OpAtomicIAdd %ulong %in %n %n %b %r = OpLoad %ulong %in", 4,
         2, 6},
    };
    check_examples(examples, COUNT_OF(examples));
}

/* The assembler does not know these two, so they are given as words. */
TEST(bfloat16_conversions_round_to_even) {
    const example examples[] = {
        {"%n = OpUConvert %uint %a %f = OpBitcast %float %n !0x417e4 %ushort %h %f "
         "%same = OpCopyObject %ushort %h !0x417e5 %float %g %same "
         "%m = OpBitcast %uint %g %r = OpUConvert %ulong %m",
         0x3f808000, 0, 0x3f800000},
        {NULL, 0x3f818000, 0, 0x3f820000},
        {NULL, 0x3f808001, 0, 0x3f810000},
        {NULL, 0x7f800001, 0, 0x7fc00000},
    };
    check_examples(examples, COUNT_OF(examples));
}

TEST(a_phi_has_one_value_for_several_edges_and_may_precede_it) {
    falx_program *program = built(
        ASSEMBLED(.body = "OpSwitch %a %loop 1 %end 0x100000000 %end\n"
                          "%loop = OpLabel %i = OpPhi %ulong %zero %start %next %loop\n"
                          "%next = OpIAdd %ulong %i %a %more = OpULessThan %bool %next %b\n"
                          "OpLoopMerge %end %loop DontUnroll OpBranchConditional %more %loop %end\n"
                          "%end = OpLabel %r = OpPhi %ulong %next %loop %b %start"));
    assert_int_equal(result_of(program, 1, 77), 77);
    assert_int_equal(result_of(program, 1ULL << 32, 77), 77);
    assert_int_equal(result_of(program, 10, 77), 80);
}

TEST(a_struct_may_point_to_its_own_kind_and_be_packed) {
    falx_program *program = built(ASSEMBLED(
            .annotations =
                "OpDecorate %group CPacked %group = OpDecorationGroup OpGroupDecorate %group %node",
            .globals =
                "OpTypeForwardPointer %link CrossWorkgroup %node = OpTypeStruct %uchar %link "
                "%link = OpTypePointer CrossWorkgroup %node",
            .body = "%p = OpBitcast %link %in %q = OpPtrAccessChain %link %p %3 "
                    "%x = OpConvertPtrToU %ulong %q %y = OpConvertPtrToU %ulong %p %r = OpISub "
                    "%ulong %x %y"));
    assert_int_equal(result_of(program, 0, 0), 27);
}

TEST(prg_9_constants_reach_operations_arrays_and_group_sizes) {
    blob module =
        ASSEMBLED(.annotations = "OpExecutionModeId %k LocalSizeId %1 %1 %1 OpDecorate %n SpecId 5",
                  .globals =
                      "%n = OpSpecConstant %uint 3 %square = OpSpecConstantOp %uint IMul %n %n "
                      "%both = OpSpecConstantComposite %uint2 %n %square "
                      "%length = OpSpecConstantOp %uint CompositeExtract %both 1 "
                      "%array = OpTypeArray %ulong %length %pointer = OpTypePointer CrossWorkgroup "
                      "%array",
                  .body = "%p = OpBitcast %pointer %in %r = OpSizeOf %ulong %p");
    assert_int_equal(result_of(built(module), 0, 0), 72);

    falx_program *program = test_keep_program(falx_program_create(
        fixture.device,
        FALX_DESC(falx_program_desc, .code = module.data, .code_bytes = module.bytes), &err));
    falx_program_set_constant(program, 5, &(uint32_t){10}, sizeof(uint32_t), &err);
    falx_program_build(program, NULL, &err);
    assert_int_equal(result_of(program, 0, 0), 800);
    falx_kernel *kernel = falx_program_kernel(program, "k", &err);
    assert_int_equal(falx_kernel_describe(kernel, &err)->required_group_size[2], 1);
}
