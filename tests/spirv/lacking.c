/* What falx lacks is refused by name, and only for the kernels that use it. */
#include "support/modules.h"

/* Each is used by the code of a function %bad, which has the type %type. */
static const struct {
    const char *feature, *annotations, *globals, *parameters, *code;
} cases[] = {
    {"images", "",
     "%image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly %type = OpTypeFunction %void %image",
     "%from = OpFunctionParameter %image", ""},
    {"pipes", "",
     "%pipe = OpTypePipe ReadOnly %holder = OpTypeStruct %uint %pipe "
     "%to_holder = OpTypePointer Function %holder",
     NULL, "%held = OpVariable %to_holder Function"},
    /* OpAsmTargetINTEL as icpx writes it, with no result type. */
    {"inline assembly", "", "!0x315e9 %target !0", NULL, "!0x415eb %void %called %target"},
    {"cooperative matrices", "", "!0x31168 %matrix %uint", NULL, "%m = OpUndef %matrix"},
    {"function pointers", "", "%to_code = OpTypePointer CodeSectionINTEL %void", NULL,
     "%f = OpUndef %to_code"},
    {"128-bit integers", "", "%huge = OpTypeInt 128 0 %huge_zero = OpConstantNull %huge", NULL,
     "%narrow = OpUConvert %uint %huge_zero"},
    {"round towards zero", "OpExecutionMode %bad RoundingModeRTZ 32", "", NULL, ""},
    {"GLSL.std.450", "%glsl = OpExtInstImport \"GLSL.std.450\"", "", NULL,
     "%x = OpExtInst %uint %glsl UMin %1 %1"},
    /* In the middle of a loop, with a phi and a block still open. */
    {"instruction 9999", "", "", NULL,
     "OpBranch %loop %loop = OpLabel %i = OpPhi %uint %1 %first %j %again "
     "%j = OpIAdd %uint %i %1 OpSwitch %j %again 9 %done "
     "%again = OpLabel !0x1270f OpBranch %loop %done = OpLabel"},
    {"__spirv_Novel", "OpDecorate %novel LinkageAttributes \"__spirv_Novel\" Import", "", NULL,
     "%called = OpFunctionCall %void %novel"},
};

static blob module_for(size_t i, bool is_kernel) {
    const char *import = "%novel = OpFunction %void None %type OpFunctionEnd";
    return ASSEMBLED(
            .annotations = test_format("%s %s", is_kernel ? "OpEntryPoint Kernel %bad \"bad\"" : "",
                                       cases[i].annotations),
            .globals = test_format("%s %s", cases[i].globals,
                                   cases[i].parameters ? "" : "%type = OpTypeFunction %void"),
            .functions = test_format(
                "%s %%bad = OpFunction %%void None %%type %s %%first = OpLabel %s OpReturn "
                "OpFunctionEnd",
                strstr(cases[i].code, "%novel") ? import : "",
                cases[i].parameters ? cases[i].parameters : "", cases[i].code));
}

static falx_program *built_apart(blob module) {
    falx_program *program =
        falx_build(fixture.device,
                   FALX_DESC(falx_program_desc, .code = module.data, .code_bytes = module.bytes,
                             .flags = FALX_BUILD_KERNELS_APART),
                   &err);
    assert_ok();
    return test_keep_program(program);
}

TEST(prg_5_a_kernel_fails_alone_and_names_what_it_lacks) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        blob module = module_for(i, true);
        assert_refused(built(module), FALX_UNSUPPORTED, cases[i].feature);

        falx_program *program = built_apart(module);
        assert_refused(falx_program_kernel(program, "bad", &err), FALX_UNSUPPORTED,
                       cases[i].feature);
        assert_int_equal(result_of(program, 5, 0), 5);
    }
}

TEST(a_kernel_built_apart_finds_what_it_calls_by_any_id) {
    blob module =
        ASSEMBLED(.annotations =
                      "OpEntryPoint Kernel %bad \"bad\" OpExecutionMode %bad RoundingModeRTZ 32 "
                      "OpDecorate %asked LinkageAttributes \"twice\" Import "
                      "OpDecorate %given LinkageAttributes \"twice\" Export",
                  .globals = "%type = OpTypeFunction %ulong %ulong %plain = OpTypeFunction %void",
                  .functions =
                      "%asked = OpFunction %ulong None %type %p = OpFunctionParameter %ulong "
                      "OpFunctionEnd "
                      "%bad = OpFunction %void None %plain %first = OpLabel OpReturn OpFunctionEnd "
                      "%given = OpFunction %ulong None %type %q = OpFunctionParameter %ulong "
                      "%l = OpLabel %sum = OpIAdd %ulong %q %q OpReturnValue %sum OpFunctionEnd",
                  .body = "%r = OpFunctionCall %ulong %asked %a");
    assert_int_equal(result_of(built_apart(module), 21, 0), 42);
}

TEST(what_no_kernel_reaches_does_no_harm) {
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(result_of(built(module_for(i, false)), 5, 0), 5);
    assert_int_equal(
        result_of(built(ASSEMBLED(.globals = "%unused = OpVariable %global_ulong CrossWorkgroup")),
                  5, 0),
        5);
}
