/* Bad modules get a message with the cause and the place. */
#include <byteswap.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/modules.h"

enum { VERSION_WORD = 1, BOUND_WORD = 3, FIRST_INSTRUCTION = 5 };

static blob with_word(size_t index, uint32_t word) {
    blob module = ASSEMBLED(0);
    memcpy(module.data + index * sizeof word, &word, sizeof word);
    return module;
}

TEST(prg_2_the_header_is_checked) {
    assert_refused(built(with_word(VERSION_WORD, 0x20000)), FALX_UNSUPPORTED, "byte 4: version 2");
    assert_refused(built(with_word(BOUND_WORD, UINT32_MAX)), FALX_BUILD,
                   "over the limit of 4194303");
    assert_refused(built(with_word(BOUND_WORD, 3)), FALX_BUILD, "outside the module's bound of 3");
    assert_refused(built(with_word(FIRST_INSTRUCTION, 17)), FALX_BUILD,
                   "byte 20 (OpCapability): its length is zero");
    assert_int_equal(result_of(built(with_word(VERSION_WORD, 0x10600)), 5, 0), 5);
}

TEST(prg_2_swapped_and_cut_modules_are_named_as_such) {
    blob module = ASSEMBLED(0);
    for (size_t missing = 1; missing <= 16; missing *= 2) {
        assert_null(built((blob){module.data, module.bytes - missing}));
        assert_non_null(strstr(falx_error_message(err), " byte "));
        assert_error(falx_error_code(err), "cut short");
    }
    uint32_t *words = (uint32_t *)(void *)module.data;
    for (size_t i = 0; i < module.bytes / sizeof *words; i++) words[i] = bswap_32(words[i]);
    assert_null(built(module));
    assert_error(falx_error_code(err), "byte-swapped");
}

TEST(other_environments_are_unsupported) {
    assert_refused(built(ASSEMBLED(.annotations = "OpCapability Shader")), FALX_UNSUPPORTED,
                   "Vulkan");
    assert_refused(built(ASSEMBLED(.annotations = "OpMemoryModel Logical GLSL450")),
                   FALX_UNSUPPORTED, "Vulkan");
    assert_refused(built(ASSEMBLED(.annotations = "OpMemoryModel Physical32 OpenCL")),
                   FALX_UNSUPPORTED, "64-bit");
}

TEST(prg_5_faults_in_code_are_named) {
    static const struct {
        const char *body, *message;
    } faults[] = {
        {"%r = OpIAdd %ulong %a %nothing", "should be a value, and is not defined"},
        {"%r = OpIAdd %ulong %a %uint", "should be a value, and is a type"},
        {"%r = OpIAdd %ulong %a %1", "has the wrong type"},
        {"%r = OpIAdd %uint %a %b", "(OpIAdd): the result has the wrong type"},
        {"%a = OpIAdd %ulong %b %b", "is defined twice"},
        {"%r = OpCompositeExtract %ulong %a 0", "there is no member 0"},
        {"%r = OpLoad %void %in", "the types do not fit"},
        {"OpReturn %r = OpCopyObject %ulong %a", "outside any block"},
        {"%r = OpCopyObject %ulong %a OpBranch %nowhere %other = OpLabel", "block that is missing"},
        {"OpBranch %next %next = OpLabel %r = OpPhi %ulong %a %next", "no value for block"},
        {"OpSwitch %a %late 1 %early %early = OpLabel %r = OpIAdd %ulong %a %b OpBranch %late "
         "%late = OpLabel",
         "(OpFunction): the code is malformed: Instruction does not dominate"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_refused(built(ASSEMBLED(.body = faults[i].body)), FALX_BUILD, faults[i].message);
}

TEST(prg_6_reserved_names_and_overloads_that_do_not_exist_fail) {
    assert_refused(
        built(ASSEMBLED(.annotations = "OpDecorate %k LinkageAttributes \"llvm.trap\" Export")),
        FALX_BUILD, "cannot be named");
    assert_refused(built(ASSEMBLED(.body = "%r = OpExtInst %ulong %std sin %a")), FALX_BUILD,
                   "sin");
}

/* `format` makes %tN from two uses of %tN-1. */
static const char *chain(const char *first, const char *format, int length) {
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    fprintf(out, "%%t0 = %s\n", first);
    for (int i = 1; i <= length; i++) {
        fprintf(out, "%%t%d = ", i);
        fprintf(out, format, i - 1, i - 1);
    }
    fclose(out);
    return test_keep(text, free);
}

TEST(small_modules_cannot_ask_for_huge_things) {
    const char *nested = "OpTypeArray %%t%d %%1\n";
    assert_non_null(built(ASSEMBLED(.globals = chain("OpTypeStruct", nested, 254))));
    assert_refused(built(ASSEMBLED(.globals = chain("OpTypeStruct", nested, 255))), FALX_BUILD,
                   "nested deeper");
    assert_refused(
        built(ASSEMBLED(.globals = chain("OpTypeStruct", "OpTypeStruct %%t%d %%t%d\n", 64))),
        FALX_BUILD, "members");
    assert_refused(
        built(ASSEMBLED(.globals = chain("OpTypeStruct %ulong", "OpTypeArray %%t%d %%4\n", 64))),
        FALX_BUILD, "larger than the limit");
    const char *sums = chain("OpSpecConstantOp %ulong ConvertPtrToU %x",
                             "OpSpecConstantOp %%ulong IAdd %%t%d %%t%d\n", 64);
    assert_refused(built(ASSEMBLED(.globals = test_format(
                                       "%%x = OpVariable %%global_ulong CrossWorkgroup %s", sums))),
                   FALX_BUILD, "operations");
    const char *steps = chain("OpConvertPtrToU %ulong %x", "OpIAdd %%ulong %%t%d %%t%d\n", 64);
    assert_int_equal(
        result_of(built(ASSEMBLED(.globals = "%x = OpVariable %global_ulong CrossWorkgroup",
                                  .body = test_format("%s %%r = OpIAdd %%ulong %%t64 %%a", steps))),
                  5, 0),
        5);
    assert_refused(
        built(ASSEMBLED(.globals = "%n = OpConstant %uint 1000000 %big = OpTypeArray %uint %n",
                        .body = "%x = OpLoad %big %in")),
        FALX_BUILD, "scalars");
}
