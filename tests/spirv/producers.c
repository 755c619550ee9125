/* What real producers give. clang-22 runs on source of these tests; icpx's habits are assembly. */
#include "support/modules.h"

#define KERNEL "kernel void k(global ulong *out, global ulong *in)"

static void check_clang(const char *source, uint64_t a, uint64_t b, uint64_t expected) {
    assert_int_equal(result_of(built(from_clang(source, "-O2")), a, b), expected);
    assert_int_equal(result_of(built(from_clang(source, "-O0 -g")), a, b), expected);
}

TEST(clang_gives_integers_to_any_and_all) {
    check_clang(KERNEL
                "{ int2 x = as_int2(in[0]), y = as_int2(in[1]);"
                "  *out = any(x) + 2 * all(x) + 4 * any(y) + 8 * all(x.y); }",
                0x8000000000000001, 0x100000001, 9);
}

TEST(clang_gives_scalars_for_vectors) {
    check_clang(KERNEL
                "{ float2 x = ldexp((float2)(1, 3), (int)in[0]);"
                "  x = step(10.f, x) + mix(x, 2 * x, 0.5f); *out = x.x * 100 + x.y; }",
                2, 0, 619);
}

TEST(clang_leaves_built_ins_as_imports) {
    check_clang(KERNEL
                "{ global int *p = (global int *)in; atomic_min(p, 4); atomic_inc(p);"
                "  mem_fence(CLK_GLOBAL_MEM_FENCE); *out = *p + 10 * !!to_global(p); }",
                9, 0, 15);
}

TEST(clang_casts_pointers_for_a_weak_exchange) {
    check_clang(KERNEL
                "{ int seen = 0; global atomic_int *p = (global atomic_int *)in;"
                "  while (!atomic_compare_exchange_weak(p, &seen, seen * 3)) {} *out = *in; }",
                7, 0, 21);
}

TEST(clang_adds_a_word_to_a_null_event) {
    check_clang(KERNEL
                "{ local ulong copy[2]; event_t done = async_work_group_copy(copy, in, 2, 0);"
                "  wait_group_events(1, &done); *out = copy[0] * copy[1]; }",
                6, 7, 42);
}

TEST(clang_widens_an_alignment_of_128_as_a_signed_byte) {
    check_clang("ulong last(double16 x) { return x.sf; }" KERNEL
                "{ *out = last((double16)in[0]); }",
                5, 0, 5);
}

TEST(clang_fills_and_copies_arrays) {
    check_clang(KERNEL
                "{ int zeros[50] = {0}, primes[] = {2, 3, 5, 7}; zeros[in[0]] = primes[in[1]];"
                "  *out = zeros[in[0] + 1] + zeros[2 * in[1]]; }",
                6, 3, 7);
}

TEST(an_image_matters_only_if_it_is_used) {
    static const char helper[] =
        "constant sampler_t nearest = CLK_FILTER_NEAREST;"
        "float texel(read_only image2d_t i) { return read_imagef(i, nearest, (int2)0).x; }";
    check_clang(test_format("%s" KERNEL "{ *out = *in; }", helper), 3, 0, 3);
    const char *user = test_format(
        "%s kernel void k(read_only image2d_t i, global float *out) { *out = texel(i); }", helper);
    assert_refused(built(from_clang(user, "-O2")), FALX_UNSUPPORTED, "images and samplers");
}

TEST(parameters_keep_their_names) {
    falx_program *program =
        built(from_clang("typedef struct { int a; long b; } pair; kernel void k(global long *sum, "
                         "pair both) { *sum = both.a + both.b; }",
                         "-O2 -fno-discard-value-names"));
    const falx_kernel_info *info =
        falx_kernel_describe(falx_program_kernel(program, "k", &err), &err);
    assert_ok();
    assert_string_equal(info->parameters[0].name, "sum");
    assert_string_equal(info->parameters[1].name, "both");
    assert_int_equal(info->parameters[1].bytes, 16);
}

TEST(icpx_imports_built_in_variables_and_casts_their_addresses) {
    falx_program *program = built(ASSEMBLED(
            .annotations =
                "OpDecorate %size BuiltIn GlobalSize "
                "OpDecorate %size LinkageAttributes \"__spirv_BuiltInGlobalSize\" Import",
            .globals =
                "%global_ulong3 = OpTypePointer CrossWorkgroup %ulong3 "
                "%generic_ulong3 = OpTypePointer Generic %ulong3 %eight = OpConstant %ulong 8 "
                "%size = OpVariable %global_ulong3 CrossWorkgroup",
            .body = "%g = OpPtrCastToGeneric %generic_ulong3 %size "
                    "%p = OpInBoundsPtrAccessChain %generic_ulong %g %0 %2 %z = OpLoad %ulong %p "
                    "%bytes = OpBitcast %global_uchar %size "
                    "%q = OpInBoundsPtrAccessChain %global_uchar %bytes %eight "
                    "%s = OpBitcast %global_ulong %q %y = OpLoad %ulong %s "
                    "%first = OpBitcast %global_ulong %size %x = OpLoad %ulong %first "
                    "%xy = OpShiftLeftLogical %ulong %x %y %r = OpIAdd %ulong %xy %z"));
    uint64_t *words = test_alloc(FALX_MEMORY_SHARED, 3, sizeof *words);
    test_run(.kernel = falx_program_kernel(program, "k", &err), .global = {3, 4, 5},
             FALX_ARGS(falx_ptr(words), falx_ptr(words + 1)));
    assert_int_equal(words[0], (3 << 4) + 5);
}

TEST(icpx_adds_hints_and_debug_information) {
    falx_program *program = built(
        ASSEMBLED(.annotations =
                      "%debug = OpExtInstImport \"NonSemantic.Shader.DebugInfo.200\" "
                      "%file = OpString \"a.cpp\" OpDecorate %k LinkageAttributes \"k\" Export",
                  .globals =
                      "%domain = OpAliasDomainDeclINTEL %scope = OpAliasScopeDeclINTEL %domain "
                      "%scopes = OpAliasScopeListDeclINTEL %scope %unit = OpExtInst %void %debug 1 "
                      "%later",
                  .body = "OpLine %file 1 2 %later = OpExtInst %void %debug 23 %unit "
                          "%small = OpULessThan %bool %a %b OpAssumeTrueKHR %small "
                          "OpCopyMemory %in %second Aligned|AliasScopeINTELMask|NoAliasINTELMask 8 "
                          "%scopes %scopes "
                          "%x = OpLoad %ulong %in Aligned|NoAliasINTELMask 8 %scopes %r = "
                          "OpExpectKHR %ulong %x %one"));
    assert_int_equal(result_of(program, 1, 2), 2);
}

TEST(icpx_names_a_device_global_for_the_host) {
    /* Decoration 6147 with access 2, and "x" as a word. */
    falx_program *program =
        built(ASSEMBLED(.annotations = "OpName %total \"total\" !0x50047 %total !6147 !2 !0x78",
                        .globals = "%total = OpVariable %global_ulong CrossWorkgroup %one",
                        .body = "%r = OpLoad %ulong %total"));
    size_t bytes = 0;
    void *total = falx_program_variable(program, "x", &bytes, &err);
    falx_copy(fixture.queue, total, &(uint64_t){44}, bytes, NULL, &err);
    assert_int_equal(result_of(program, 0, 0), 44);
}

TEST(icpx_declares_intrinsics_that_it_no_longer_calls) {
    module_text text = {
        .annotations = "OpDecorate %f LinkageAttributes \"llvm.sadd.sat.i64\" Import",
        .globals = "%type = OpTypeFunction %ulong %ulong %ulong",
        .functions =
            "%f = OpFunction %ulong None %type %p = OpFunctionParameter %ulong "
            "%q = OpFunctionParameter %ulong OpFunctionEnd"};
    assert_int_equal(result_of(built(assembled(text)), 9, 2), 9);
    text.body = "%r = OpFunctionCall %ulong %f %a %b";
    assert_refused(built(assembled(text)), FALX_UNSUPPORTED, "llvm.sadd.sat.i64");
}

TEST(icpx_has_a_wrong_body_for_a_product_that_may_overflow) {
    falx_program *program = built(ASSEMBLED(
            .annotations =
                "OpDecorate %f LinkageAttributes \"spirv.llvm_umul_with_overflow_i64\" Export",
            .globals = "%flagged = OpTypeStruct %ulong %bool %type = OpTypeFunction %flagged "
                       "%ulong %ulong",
            .functions = "%f = OpFunction %flagged None %type %p = OpFunctionParameter %ulong "
                         "%q = OpFunctionParameter %ulong %l = OpLabel %low = OpIMul %ulong %p %q "
                         "%back = OpUDiv %ulong %low %p %over = OpINotEqual %bool %p %back "
                         "%both = OpCompositeConstruct %flagged %low %over OpReturnValue %both "
                         "OpFunctionEnd",
            .body =
                "%x = OpFunctionCall %flagged %f %a %b %product = OpCompositeExtract %ulong %x 0 "
                "%flag = OpCompositeExtract %bool %x 1 %r = OpSelect %ulong %flag %b %product"));
    assert_int_equal(result_of(program, 6, 7), 42);
    assert_int_equal(result_of(program, 0, 7), 0);
    assert_int_equal(result_of(program, UINT64_MAX / 7, 7), UINT64_MAX / 7 * 7);
    assert_int_equal(result_of(program, UINT64_MAX / 7 + 1, 7), 7);
}

/* Translates several modules into one. */
static blob joined(const blob *modules, size_t count) {
    falx_program_desc descs[2];
    const falx_program_desc *inputs[2];
    for (size_t i = 0; i < count; i++) {
        descs[i] =
            *FALX_DESC(falx_program_desc, .code = modules[i].data, .code_bytes = modules[i].bytes);
        inputs[i] = &descs[i];
    }
    falx_translation *result = falx_translate(
        FALX_DESC(falx_translate_desc, .inputs = inputs, .input_count = count, .target = "spirv"),
        &err);
    test_keep_translation(result);
    return (blob){(char *)result->code, result->code_bytes};
}

TEST(prg_8_stand_ins_for_intrinsics_do_not_clash) {
    static const char swap[] = "__builtin_bswap64(in[0])";
    blob modules[] = {
        from_clang(test_format("ulong f(global ulong *in) { return %s; }", swap), "-O2"),
        from_clang(test_format("ulong f(global ulong *);" KERNEL "{ *out = f(in) + %s; }", swap),
                   "-O2"),
    };
    assert_non_null(strstr(disassembled(modules[0]), "\"spirv.llvm_bswap_i64\" Export"));
    assert_int_equal(result_of(built(joined(modules, 2)), 3ULL << 56, 0), 6);
}

/* Reading and writing again shows what the reader made of a module. */
TEST_ONCE(flags_survive_and_old_atomics_reach_the_whole_device) {
    blob module =
        ASSEMBLED(.annotations =
                      "OpDecorate %sum NoSignedWrap OpDecorate %r NoUnsignedWrap "
                      "OpDecorate %half FPFastMathMode NotNaN|NSZ",
                  .body =
                      "%sum = OpIAdd %ulong %a %b %x = OpAtomicIAdd %ulong %in %2 %0 %sum "
                      "%f = OpBitcast %double %x %half = OpFMul %double %f %f "
                      "%y = OpBitcast %ulong %half %r = OpIMul %ulong %y %b");
    const char *text = disassembled(joined(&module, 1));
    assert_non_null(strstr(text, "NoSignedWrap"));
    assert_non_null(strstr(text, "NoUnsignedWrap"));
    assert_non_null(strstr(text, "FPFastMathMode NotNaN|NSZ\n"));
    assert_non_null(strstr(text, "OpInBoundsPtrAccessChain"));
    assert_non_null(strstr(strstr(text, "OpAtomicIAdd"), " %uint_1 %uint_0 "));
}
