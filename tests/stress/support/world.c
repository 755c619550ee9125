#include "stress/support/world.h"

#include <falx/native.h>
#include <fnmatch.h>
#include <stdio.h>

#include "stress/support/stress.h"

enum { BYTES = 256, MOST_WORLDS = 2048 };

static const char source[] =
    "global uint total[2] = {1, 2};\n"
    "kernel void k(global uint *x, uint a) { *x = total[a]; }";

/* Arrays of two are lists. */
typedef struct world {
    falx_device *devices[2];
    falx_context *context;
    falx_queue *queues[2];
    falx_event *events[2], *recorded;
    falx_buffer *buffer;
    falx_graph *graph;
    falx_node *nodes[2], *last;
    falx_input *input;
    falx_plan *plan;
    falx_program *unbuilt[2];
    char *memory, *other;
    falx_signal *signal; /* only if asked for, since it takes descriptors */
    void *made;
} world;

static world worlds[MOST_WORLDS], *w = worlds;
static falx_program *programs[2];
static falx_kernel *kernel;
static falx_translation *spirv;

static void do_nothing(void *user, falx_error **error) { (void)user, (void)error; }

static void *allocate(falx_alloc_flags flags) {
    return falx_alloc_with(
        fixture.device,
        FALX_DESC(falx_alloc_desc, w->context, FALX_MEMORY_DEVICE, BYTES, .flags = flags), &err);
}

static void make_graph(void) {
    w->graph = falx_graph_create(fixture.device, NULL, &err);
    w->input = falx_graph_input(w->graph, (falx_arg[]){falx_use(w->buffer, FALX_WRITE)}, &err);
    falx_graph_begin(w->graph, w->queues, 1, &err);
    falx_graph_add_empty(*w->queues, FALX_SYNC(.event = &w->recorded, .node = &w->last), &err);
    falx_graph_end(w->graph, NULL, 0, &err);
    falx_launch(
        falx_graph_builder(w->graph, &err),
        FALX_DESC(falx_launch_desc, kernel, {1, 1, 1}, FALX_ARGS(falx_bind(w->input), falx_u32(1))),
        FALX_SYNC(.node = w->nodes), &err);
    w->plan = falx_graph_finalize(w->graph, FALX_PLAN_UPDATABLE, &err);
}

void world_renew(void) {
    assert_true(++w < worlds + MOST_WORLDS);
    if (w[-1].devices[0] != fixture.device) {
        programs[0] = test_program(source, NULL);
        kernel = falx_program_kernel(*programs, "k", &err);
    }
    *w = (world){{fixture.device}, falx_device_context(fixture.device, &err)};
    w->queues[0] = falx_queue_create(
        fixture.device, FALX_DESC(falx_queue_desc, .flags = FALX_QUEUE_PROFILING), &err);
    w->buffer = falx_buffer_create(FALX_DESC(falx_buffer_desc, BYTES), &err);
    w->memory = allocate(0);
    w->other = allocate(0);
    falx_fill(*w->queues, w->other, "", 1, BYTES, FALX_SYNC(.event = w->events), &err);
    w->unbuilt[0] = falx_program_create(fixture.device, SOURCE(source), &err);
    make_graph();
    assert_ok();
}

void world_settle(void) { falx_queue_wait(*w->queues, NULL); }

static falx_signal *raised_signal(void) {
    if (!w->signal)
        falx_signal_raise(*w->queues, w->signal = falx_signal_create(fixture.device, &err), NULL,
                          &err);
    return w->signal;
}

const char *world_handle(size_t index, void **handle) {
    static const char *const kinds[] = {"platform", "device", "context", "queue", "event",
                                        "program",  "kernel", "buffer",  "graph", "node",
                                        "input",    "plan",   "signal"};
    if (index >= COUNT_OF(kinds)) return NULL;
    if (handle) *handle = (void *)world_argument("", formatted("falx_%s *x", kinds[index]));
    return kinds[index];
}

/* ---- What only some functions need ----------------------------------------------------------- */

static const falx_access *whole_buffer(void) {
    static falx_access access;
    access = (falx_access){w->buffer, FALX_READ_WRITE, 0, BYTES};
    return &access;
}

static falx_ipc_handle *exported(bool memory) {
    static falx_ipc_handle handle;
    if (memory) falx_ipc_export(w->made = allocate(FALX_ALLOC_SHAREABLE), &handle, &err);
    else falx_signal_export(raised_signal(), &handle, &err);
    return &handle;
}

static falx_queue *recording(void) {
    falx_record_begin(*w->queues, &err);
    return *w->queues;
}

static falx_program *const *compiled(void) {
    falx_program_compile(*w->unbuilt, NULL, &err);
    return w->unbuilt;
}

static falx_program *with_constants(void) {
    const char *path = build_path("tests/programs/constants.spv");
    return w->made = falx_program_create(fixture.device, AT_PATH(path), &err);
}

static falx_translation *translation(void) {
    const falx_program_desc *desc = SOURCE(source);
    return spirv = falx_translate(FALX_DESC(falx_translate_desc, &desc, 1, "spirv"), &err);
}

static falx_error *new_error(void) {
    falx_error_set((falx_error **)&w->made, FALX_RUNTIME, "made up");
    return w->made;
}

/* Zero where the device has none. */
static uintptr_t native_handle(const char *function) {
    falx_backend id = fixture.info->backend;
    if (strstr(function, "platform")) return falx_native_platform(id, fixture.info->platform, NULL);
    if (strstr(function, "device")) return falx_native_device(id, fixture.device, NULL);
    if (strstr(function, "context")) return falx_native_context(id, NULL, fixture.device, NULL);
    if (strstr(function, "queue")) return falx_native_queue(id, *w->queues, NULL);
    if (strstr(function, "event")) return falx_native_event(id, *w->events, NULL);
    if (strstr(function, "program")) return falx_native_program(id, *programs, NULL);
    return strstr(function, "kernel") ? falx_native_kernel(id, kernel, NULL) : 0;
}

/* ---- The values ------------------------------------------------------------------------------ */

#define GIVE(pattern, value) \
    if (fnmatch(pattern, wanted, FNM_EXTMATCH) == 0) return (uintptr_t)(value)

#define GIVE_STRUCT(type, ...)                       \
    if (strstr(wanted, ":const " #type " *")) {      \
        static type storage;                         \
        storage = (type){sizeof(type), __VA_ARGS__}; \
        return (uintptr_t)&storage;                  \
    }

static uintptr_t descriptor(const char *wanted) {
    static falx_arg args[3];
    static falx_access accesses[2];
    static const falx_program_desc *inputs[2];
    static const uint32_t counts[2] = {1};
    static void *pointers[2];
    static char host[BYTES];
    args[0] = falx_use_range(w->buffer, FALX_WRITE, 0, BYTES);
    args[1] = falx_u32(1);
    accesses[0] = *whole_buffer();
    GIVE("*:const falx_arg *", args);
    GIVE("*:const falx_access *", accesses);
    GIVE_STRUCT(falx_partition_desc, .counts = counts, 1)
    GIVE_STRUCT(falx_context_desc, w->devices, 1)
    GIVE_STRUCT(falx_alloc_desc, NULL, FALX_MEMORY_DEVICE, BYTES)
    GIVE_STRUCT(falx_buffer_desc, BYTES, host, .device = fixture.device)
    GIVE_STRUCT(falx_program_desc, NULL, source)
    GIVE_STRUCT(falx_link_desc, compiled(), 1)
    GIVE_STRUCT(falx_translate_desc,
                (*inputs = (void *)descriptor(":const falx_program_desc *"), inputs), 1, "spirv")
    GIVE_STRUCT(falx_queue_desc, NULL)
    GIVE_STRUCT(falx_graph_desc, NULL)
    GIVE_STRUCT(falx_launch_desc, kernel, {1, 1, 1}, .args = args, 2)
    GIVE_STRUCT(falx_strided_desc, w->memory, w->other, {4, 2, 2})
    GIVE_STRUCT(falx_fill_desc, w->memory, host, 4, {4, 2, 2})
    GIVE_STRUCT(falx_host_task_desc, do_nothing, .accesses = accesses, 1, pointers)
    GIVE_STRUCT(falx_wrap_desc, fixture.info->backend, FALX_APPLICATION_DESTROYS,
                native_handle(wanted), fixture.device, .others = w->devices + 1)
    if (fnmatch("falx_graph_*", wanted, 0) == 0) GIVE_STRUCT(falx_sync, .after_nodes = w->nodes, 1)
    world_settle();
    GIVE_STRUCT(falx_sync, w->events, 1)
    fail_msg("there is no good value for %s", wanted);
    return 0;
}

static uintptr_t special(const char *wanted) {
    const falx_alloc_desc *lot = FALX_DESC(falx_alloc_desc, NULL, FALX_MEMORY_DEVICE, BYTES);
    falx_queue *builder = falx_graph_builder(w->graph, &err);
    GIVE("falx_graph_@(add_empty|alloc|free):*queue", builder);
    GIVE("falx_graph_free:*pointer", falx_graph_alloc(builder, lot, NULL, &err));
    GIVE("falx_graph_add_edge:*to", w->last);
    GIVE("falx_@(record_end|queue_graph):*queue", recording());
    GIVE("falx_event_node:*event", w->recorded);
    GIVE("falx_program_@(compile|build):*program", *w->unbuilt);
    GIVE("falx_program_release:*", *w->unbuilt);
    GIVE("falx_program_set_constant:*program", with_constants());
    GIVE("falx_program_set_constant:*id", 20);
    GIVE("falx_program_set_constant:*bytes", sizeof(uint16_t));
    GIVE("falx_program_variable:*name", "total");
    GIVE("falx_buffer_close:*pointer", falx_buffer_open(whole_buffer(), &err));
    GIVE("falx_unmap:*pointer", falx_map(*w->queues, whole_buffer(), NULL, &err));
    GIVE("falx_ipc_export:*pointer", w->made = allocate(FALX_ALLOC_SHAREABLE));
    GIVE("falx_ipc_@(open|withdraw):*handle", exported(true));
    GIVE("falx_signal_open:*handle", exported(false));
    GIVE("falx_ipc_close:*", falx_ipc_open(fixture.device, NULL, exported(true), 48, &err));
    GIVE("*:size_t handle_bytes", sizeof(falx_ipc_handle));
    GIVE("falx_error_set:*err", &w->made);
    GIVE("*:falx_translation *", translation());
    GIVE("*falx_error \\*error", new_error());
    return 0;
}

uintptr_t world_argument(const char *function, const char *declaration) {
    static _Alignas(16) char output[4096];
    char wanted[256];
    snprintf(wanted, sizeof wanted, "%s:%s", function, declaration);
    uintptr_t value = special(wanted);
    assert_ok();
    if (value) return value;

    GIVE("*:falx_device \\*const *", w->devices);
    GIVE("*:falx_queue \\*const *", w->queues);
    GIVE("*:falx_program \\*const *", programs);
    GIVE("*:falx_node \\*const *", w->nodes);
    GIVE("*@(\\*\\**|:size_t \\**|:uint64_t \\**|:falx_ipc_handle *|:falx_node_report *)",
         memset(output, 0, sizeof output));
    GIVE("*:falx_platform *", fixture.info->platform);
    GIVE("*:falx_device *", fixture.device);
    GIVE("*:falx_context *", w->context);
    GIVE("*:falx_queue *", *w->queues);
    GIVE("*:falx_event *", *w->events);
    GIVE("*:falx_program *", *programs);
    GIVE("*:falx_kernel *", kernel);
    GIVE("*:falx_buffer *", w->buffer);
    GIVE("*:falx_graph *", w->graph);
    GIVE("*:falx_node *", *w->nodes);
    GIVE("*:falx_input *", w->input);
    GIVE("*:falx_plan *", w->plan);
    GIVE("*:falx_signal *", raised_signal());

    GIVE("*char \\*filter", "*:*");
    GIVE("*char \\*path", scratch_path("graph.dot"));
    GIVE("*char \\*options", "-DA");
    GIVE("*char \\**", "k");
    GIVE("*void \\*@(pattern|value|destination)", output);
    GIVE("*void \\*from", w->other);
    GIVE("*void \\**", w->memory);
    GIVE("*:uintptr_t handle", native_handle(function));
    GIVE("*:falx_backend *", fixture.info->backend);
    GIVE("*:size_t @(bytes|size|pattern_bytes)", 4);
    GIVE("*@(flags|offset|alternative|uint32_t id)", 0);
    GIVE("!(*\\**)", 1);
    return descriptor(wanted);
}
