/* Input just past each stated limit, in a process that has little memory and time. The compiler
 * inherits both caps. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "stress/support/stress.h"

/* The sanitizers reserve terabytes, and are slow. */
#define CAPS (TEST_SANITIZED ? "ulimit -t 100" : "ulimit -t 10; ulimit -v 1048576")
#define MAX_CODE (256 * MIB)

static void assert_passes_capped(const char *program, const char *arguments) {
    const char *output = NULL;
    int status = shell(formatted("%s; export ONEAPI_DEVICE_SELECTOR=native_cpu:0 FALX_THREADS=2;"
                                 "cd '%s' && '%s' %s",
                                 CAPS, (char *)test_keep(getcwd(NULL, 0), free),
                                 build_path(formatted("tests/%s", program)), arguments),
                       &output);
    if (status || (*arguments != '-' && !strstr(output, "PASSED"))) fail_msg("%s", output);
}

#define TEST_CAPPED(name)                                                              \
    TEST_ONCE(name) { assert_passes_capped("stress_limits", "--scenario in_" #name); } \
    SCENARIO(in_##name)

/* Zeros that take no memory. */
static void *zeros(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

static const char *sparse_file(const char *name, size_t bytes) {
    const char *path = scratch_file(name, "");
    assert_int_equal(truncate(path, (off_t)bytes), 0);
    return path;
}

#define launch(...) falx_launch(fixture.queue, FALX_DESC(falx_launch_desc, __VA_ARGS__), NULL, &err)
#define assert_no_build(desc, code, text) \
    assert_refused(falx_build(fixture.device, desc, &err), code, text)

TEST_CAPPED(gen_1_commands_past_their_limits_are_refused) {
    scenario_open();
    falx_queue *queue = fixture.queue;
    falx_kernel *k = test_kernel("kernel void k(local int *x) { x[get_local_id(0)] = 1; }", "k");
    char *x = test_alloc(FALX_MEMORY_SHARED, KIB, 1);
    assert_refused(launch(k, {(1ULL << 48) + 1}, FALX_ARGS(falx_local(4))), FALX_INVALID, "2^48");
    assert_refused(launch(k, {1025}, {1025}, FALX_ARGS(falx_local(4))), FALX_INVALID, "1024");
    assert_refused(launch(k, {1}, FALX_ARGS(falx_local(MIB + 1))), FALX_INVALID, "local memory");
    assert_refused(falx_fill(queue, x, x + 512, 129, 1, NULL, &err), FALX_INVALID, "1 to 128");
    size_t events = (1 << 24) + 1;
    assert_refused(falx_barrier(queue, FALX_SYNC(zeros(events * sizeof(void *)), events), &err),
                   FALX_INVALID, "the limit is 16777216");
    assert_refused(falx_copy(queue, &events, zeros(1), (1ULL << 47) + 1, NULL, &err), FALX_INVALID,
                   "past the end of any");
}

TEST_CAPPED(gen_1_memory_past_its_limits_is_refused) {
    scenario_open();
    falx_device *device = fixture.device;
    assert_refused(
        falx_alloc_with(device, FALX_DESC(falx_alloc_desc, NULL, FALX_MEMORY_HOST, 1, 2 * GIB),
                        &err),
        FALX_INVALID, "1 GiB");
    assert_refused(
        falx_alloc(device, FALX_MEMORY_DEVICE, fixture.info->max_allocation_bytes + 1, 1, &err),
        FALX_NO_MEMORY, "the most it can give");
    assert_refused(falx_buffer_create(FALX_DESC(falx_buffer_desc, (1ULL << 47) + 1), &err),
                   FALX_NO_MEMORY, "");
    if (!TEST_SANITIZED)
        assert_refused(falx_alloc(device, FALX_MEMORY_SHARED, GIB, 1, &err), FALX_NO_MEMORY, "");
}

enum { MAX_NODES = 1 << 24 };

static void release_graph(void *graph) { falx_graph_release(graph); }

static falx_graph *empty_graph(void) {
    return test_keep(falx_graph_create(fixture.device, NULL, &err), release_graph);
}

static bool add_nodes(falx_graph *graph, size_t count) {
    falx_queue *builder = falx_graph_builder(graph, &err);
    while (count && falx_graph_add_empty(builder, NULL, &err)) count--;
    return !count;
}

/* A sub-graph counts as its nodes and two more. */
static falx_graph *full_of_subgraphs(void) {
    enum { PART = 1 << 16 };
    falx_graph *part = empty_graph(), *whole = empty_graph();
    add_nodes(part, PART - 2);
    falx_plan *plan = test_keep_plan(falx_graph_finalize(part, 0, &err));
    for (int i = 0; i < MAX_NODES / PART; i++)
        falx_replay(falx_graph_builder(whole, &err), plan, NULL, &err);
    assert_ok();
    return whole;
}

TEST_CAPPED(gen_1_a_graph_past_its_limit_is_refused) {
    scenario_open();
    falx_graph *graph = full_of_subgraphs();
    add_nodes(graph, 1);
    assert_refused(falx_graph_finalize(graph, 0, &err), FALX_INVALID, "16777216 nodes");
}

/* Either takes gigabytes. */
SCENARIO(full_graphs) {
    scenario_open();
    falx_plan *plan = falx_graph_finalize(full_of_subgraphs(), 0, &err);
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_true(falx_queue_wait(fixture.queue, &err));
    falx_plan_release(plan);

    falx_graph *graph = empty_graph();
    assert_true(add_nodes(graph, MAX_NODES));
    assert_refused(add_nodes(graph, 1), FALX_INVALID, "16777216 nodes");
    assert_int_equal(falx_graph_nodes(graph, NULL, 0, &err), MAX_NODES);
}

TEST_ONCE(gen_1_a_graph_may_reach_its_limit) {
    if (!stress_is_long()) skip();
    assert_scenario(full_graphs, NULL);
}

TEST_CAPPED(gen_1_code_past_its_limit_is_refused) {
    scenario_open();
    assert_no_build(CODE(((blob){zeros(MAX_CODE + 1), MAX_CODE + 1})), FALX_INVALID, "256 MiB");
    assert_no_build(AT_PATH(sparse_file("huge.cl", MAX_CODE + 1)), FALX_INVALID, "256 MiB");
    assert_no_build(AT_PATH("/dev/zero"), FALX_INVALID, "256 MiB");
    sparse_file("huge.h", MAX_CODE + 1);
    assert_no_build(AT_PATH(scratch_file("small.cl", "#include \"huge.h\"")), FALX_INVALID,
                    "huge.h: it is over the limit of 256 MiB");
}

TEST_CAPPED(gen_1_a_compiler_is_stopped_at_its_limits) {
    scenario_open();
    const char *macros = "#define M0 x,x";
    for (int i = 1; i < 40; i++)
        macros = formatted("%s\n#define M%d M%d,M%d", macros, i, i - 1, i - 1);
    const falx_program_desc *endless =
        SOURCE(formatted("%s\n#define ALL(...) __VA_ARGS__\nALL(M39)", macros));
    setenv("FALX_BUILD_MIB", "100", true);
    if (!TEST_SANITIZED) assert_no_build(endless, FALX_BUILD, "out of memory");
    unsetenv("FALX_BUILD_MIB");

    /* clang's search for a likely spelling of this would take minutes. */
    assert_no_build(SOURCE(formatted("x%0*d", (int)MIB, 0)), FALX_BUILD, "unknown type name");
    falx_program *noisy = test_program(formatted("#warning %0*d", 2 * (int)MIB, 0), NULL);
    assert_int_equal(strlen(falx_program_log(noisy)), MIB);
}

TEST_CAPPED(gen_1_settings_past_their_limits_are_refused) {
    static const char *const names[] = {"FALX_BUILD_SECONDS", "FALX_BUILD_MIB"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        setenv(names[i], "5m", true);
        assert_refused(translated(SOURCE("// __TIME__"), "spirv").data, FALX_INVALID, names[i]);
        unsetenv(names[i]);
    }
    setenv("FALX_THREADS", "4097", true);
    assert_refused(falx_device_open(NULL, &err), FALX_NOT_FOUND, "from 1 to 4096");
}

/* `script` prints the assembly that follows the preamble. */
static const falx_program_desc *assembled(falx_program_desc *desc, const char *script) {
    const char *output = NULL;
    if (shell(formatted("{ echo OpCapability Addresses OpCapability Kernel OpCapability Int64 "
                        "OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %%k '\"k\"';"
                        "cat '%s/spirv/support/preamble.spvasm'; %s; } |"
                        "spirv-as --target-env spv1.2 -o module.spv -",
                        (char *)test_keep(getcwd(NULL, 0), free), script),
              &output))
        fail_msg("%s", output);
    *desc = *AT_PATH(scratch_path("module.spv"));
    return desc;
}

TEST_CAPPED(gen_1_spirv_past_its_limits_is_refused) {
    scenario_open();
    falx_program_desc desc;
    assert_no_build(assembled(&desc, "echo %f = OpTypeFunction %void; yes %uint | head -1025"),
                    FALX_BUILD, "limit of 1024 parameters");
    assert_no_build(assembled(&desc,
                              "echo %k = OpFunction %void None %kernel_type"
                              " %a = OpFunctionParameter %global_ulong"
                              " %b = OpFunctionParameter %global_ulong"
                              " %from = OpLabel OpSwitch %0 %to; seq -f '%g %%to' 16383;"
                              "echo %to = OpLabel; seq -f '%%p%g = OpPhi %%uint %%1 %%from' 1025;"
                              "echo OpReturn OpFunctionEnd"),
                    FALX_BUILD, "limit of 16777216 edges");
}

/* The other limits of code have tests of their own. */
TEST_ONCE(gen_1_the_other_refusals_need_no_more) {
    assert_passes_capped("programs_sources", "code_that_cannot_be_flattened_is_refused");
    assert_passes_capped("spirv_refusals", "small_modules_cannot_ask_for_huge_things");
    assert_passes_capped("spirv_refusals", "prg_2_the_header_is_checked");
}
