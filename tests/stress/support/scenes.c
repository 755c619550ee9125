#include "stress/support/scenes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/buffers.h"

enum { MOST = 1 << 17, GROUP = 64, MANY_ACCESSES = 10 };

static const char source[] =
    "kernel void affine(global uint *x, uint a, uint b) {\n"
    "    x[get_global_id(0)] = x[get_global_id(0)] * a + b;\n"
    "}\n"
    "kernel void rotate_groups(global uint *x, local uint *room) {\n"
    "    room[get_local_id(0)] = x[get_global_id(0)] + get_local_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    x[get_global_id(0)] = room[(get_local_id(0) + 1) % get_local_size(0)];\n"
    "}\n"
    "kernel void mutter(global uint *x) { if (*x == 0x5eed) printf(\"%s\", \"\"); }\n";

/* ---- Steps ----------------------------------------------------------------------------------- */

/* Whole groups: some few enough to run within their submission, and some for the device's threads.
 */
static size_t size_from(uint64_t random) { return random & 1 ? MOST : GROUP << (random >> 1 & 3); }

static falx_queue *queue_on(const stage *on, falx_queue_flags flags, falx_error **e) {
    return falx_queue_create(on->device, FALX_DESC(falx_queue_desc, on->context, flags), e);
}

static uint32_t *words_on(const stage *on, falx_memory_kind kind, size_t count,
                          falx_alloc_flags flags, falx_error **e) {
    return falx_alloc_with(
        on->device,
        FALX_DESC(falx_alloc_desc, on->context, kind, count * sizeof(uint32_t), .flags = flags), e);
}

static void set(falx_queue *queue, uint32_t *x, size_t count, uint32_t value, const falx_sync *sync,
                falx_error **e) {
    falx_fill(queue, x, &value, sizeof value, count, sync, e);
}

static void affine(const stage *on, falx_queue *queue, falx_arg x, size_t count, falx_arg a,
                   uint32_t b, const falx_sync *sync, falx_error **e) {
    falx_kernel *kernel = falx_program_kernel(on->program, "affine", e);
    falx_launch(queue, FALX_DESC(falx_launch_desc, kernel, {count}, FALX_ARGS(x, a, falx_u32(b))),
                sync, e);
}

/* Waits even after an error, since commands may be using the caller's memory. */
static void finish(falx_queue *queue, falx_error **e) {
    falx_queue_wait(queue, *e ? NULL : e);
    falx_queue_release(queue);
}

static uint32_t fetch(falx_queue *queue, const uint32_t *from, size_t index, falx_error **e) {
    uint32_t value = 0;
    if (from && falx_copy(queue, &value, from + index, sizeof value, NULL, e))
        falx_queue_wait(queue, e);
    return value;
}

static void increment(void *word, falx_error **e) {
    (void)e;
    ++*(uint32_t *)word;
}

static void increment_at(void *pointer, falx_error **e) { increment(*(void **)pointer, e); }

/* ---- Queues and memory ----------------------------------------------------------------------- */

static bool transfers(stage *on, uint64_t random, falx_error **e) {
    size_t n = size_from(random);
    uint32_t value = (uint32_t)random;
    falx_queue *loose = queue_on(on, FALX_QUEUE_OUT_OF_ORDER | FALX_QUEUE_PROFILING, e);
    uint32_t *x = words_on(on, FALX_MEMORY_DEVICE, n, 0, e);
    uint32_t *y = words_on(on, FALX_MEMORY_HOST, n, 0, e);
    falx_event *events[3] = {0};
    set(loose, x, n, value, FALX_SYNC(.event = &events[0]), e);
    set(loose, y, n, 0, FALX_SYNC(.event = &events[1]), e);
    falx_copy_strided(loose, FALX_DESC(falx_strided_desc, y, x, {sizeof *x, n / 2, 1}, {8}),
                      FALX_SYNC(events, 2), e);
    falx_free(x, e);
    falx_barrier(loose, NULL, e);
    falx_host_task(loose, FALX_DESC(falx_host_task_desc, increment, y),
                   FALX_SYNC(.event = &events[2]), e);
    bool right = falx_event_wait(events[2], e) && y[0] == value + 1 && y[n - 2] == value &&
                 y[n - 1] == 0 && falx_pointer_kind(NULL, y + 1, e) == FALX_MEMORY_HOST &&
                 falx_event_time(events[2], FALX_TIME_END, e) >=
                     falx_event_time(events[2], FALX_TIME_SUBMIT, e);
    for (size_t i = 0; i < 3; i++) falx_event_release(events[i]);
    finish(loose, e);
    falx_free(y, e);
    return right;
}

static bool launches(stage *on, uint64_t random, falx_error **e) {
    size_t n = size_from(random);
    uint32_t value = (uint32_t)random;
    falx_queue *queue = queue_on(on, 0, e);
    uint32_t *x = words_on(on, FALX_MEMORY_SHARED, n, 0, e);
    set(queue, x, n, value, NULL, e);
    falx_prefetch(queue, x, n * sizeof *x, NULL, e);
    falx_advise(queue, x, n * sizeof *x, FALX_ADVICE_PREFER_DEVICE, NULL, e);
    affine(on, queue, falx_ptr(x), n, falx_u32(3), 1, NULL, e);
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, falx_program_kernel(on->program, "rotate_groups", e),
                          {n}, {GROUP}, FALX_ARGS(falx_ptr(x), falx_local(GROUP * sizeof *x))),
                NULL, e);
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, falx_program_kernel(on->program, "mutter", e), {1},
                          FALX_ARGS(falx_ptr(x))),
                NULL, e);
    finish(queue, e);
    bool right = !*e;
    for (size_t i = 0; right && i < n; i += GROUP - 1)
        right = x[i] == value * 3 + 1 + (uint32_t)((i + 1) % GROUP);
    falx_free(x, e);
    return right;
}

static void refuse(void *user, falx_error **e) {
    (void)user;
    falx_error_set(e, FALX_NOT_FOUND, "on purpose");
}

/* Keeps an error that is not the intended one. */
static void expect_refusal(falx_queue *queue, falx_error **e) {
    falx_error *error = NULL;
    if (!*e && falx_queue_wait(queue, &error)) falx_error_set(e, FALX_INVALID, "nothing failed");
    if (error && falx_error_code(error) != FALX_NOT_FOUND) *e = error;
    else falx_error_free(error);
}

static bool failures(stage *on, uint64_t random, falx_error **e) {
    uint32_t count = 0;
    falx_queue *queue = queue_on(on, 0, e);
    const falx_host_task_desc *counting = FALX_DESC(falx_host_task_desc, increment, &count);
    falx_host_task(queue, FALX_DESC(falx_host_task_desc, refuse), NULL, e);
    for (uint64_t i = 0; i <= random % 3; i++) falx_host_task(queue, counting, NULL, e);
    expect_refusal(queue, e);
    falx_host_task(queue, counting, NULL, e);
    finish(queue, e);
    return count == 1;
}

/* ---- Buffers --------------------------------------------------------------------------------- */

static void increment_on_host(falx_queue *queue, const falx_access *word, falx_error **e) {
    uint32_t *opened = falx_buffer_open(word, e);
    if (opened) ++*opened;
    falx_buffer_close(word->buffer, opened, e);

    uint32_t *mapped = falx_map(queue, word, NULL, e);
    if (falx_queue_wait(queue, e)) ++*mapped;
    falx_unmap(queue, word->buffer, mapped, NULL, e);
}

static bool buffers(stage *on, uint64_t random, falx_error **e) {
    size_t n = 16 * size_from(random & ~1ULL), bytes = n * sizeof(uint32_t);
    uint32_t value = (uint32_t)random, *host = calloc(n, sizeof *host);
    falx_queue *loose = queue_on(on, FALX_QUEUE_OUT_OF_ORDER, e);
    falx_buffer *whole =
        falx_buffer_create(FALX_DESC(falx_buffer_desc, bytes, .host = host,
                                     .flags = random & 1 ? FALX_BUFFER_NO_IMPORT : 0),
                           e);
    falx_buffer *half = falx_buffer_create_sub(whole, bytes / 2, bytes / 2, e);
    falx_buffer *spare =
        falx_buffer_create(FALX_DESC(falx_buffer_desc, sizeof value, .data = &value), e);
    falx_buffer_fill(loose, half, &value, sizeof value, NULL, e);
    if (on->program)
        affine(on, loose, falx_use(half, FALX_READ_WRITE), n / 2, falx_u32(1), 0, NULL, e);

    falx_access words[MANY_ACCESSES];
    void *pointers[MANY_ACCESSES];
    for (size_t i = 0; i < MANY_ACCESSES; i++) words[i] = ints_of(half, FALX_READ_WRITE, i, 1);
    increment_on_host(loose, words, e);
    falx_host_task(loose,
                   FALX_DESC(falx_host_task_desc, increment_at, pointers, NULL, words,
                             MANY_ACCESSES, pointers),
                   NULL, e);
    falx_copy_strided(loose,
                      FALX_DESC(falx_strided_desc, .extent = {sizeof value, 1, 1},
                                .to_buffer = whole, .from_buffer = spare),
                      NULL, e);
    falx_buffer_release(spare, e);
    falx_buffer_release(half, e);
    falx_buffer_release(whole, e);
    bool right = host[0] == value && host[1] == 0 && host[n / 2] == value + 3;
    free(host); /* REL-2: no command may be using it now, whatever has failed */
    finish(loose, e);
    return right;
}

/* ---- Graphs ---------------------------------------------------------------------------------- */

static bool recordings(stage *on, uint64_t random, falx_error **e) {
    size_t n = size_from(random);
    uint32_t value = (uint32_t)random, calls = 0;
    falx_queue *queue = queue_on(on, 0, e), *other = queue_on(on, FALX_QUEUE_OUT_OF_ORDER, e);
    uint32_t *x = words_on(on, FALX_MEMORY_DEVICE, n, 0, e);
    falx_record_begin(queue, e);
    set(queue, x, n, value, NULL, e);
    falx_plan *inner = falx_record_end(queue, e);

    falx_event *event = NULL;
    falx_graph *graph = falx_graph_create(on->device, FALX_DESC(falx_graph_desc, on->context), e);
    falx_graph_begin(graph, &other, 1, e);
    falx_replay(other, inner, NULL, e);
    falx_barrier(other, FALX_SYNC(.event = &event), e);
    uint32_t *owned = falx_graph_alloc(
        queue, FALX_DESC(falx_alloc_desc, NULL, FALX_MEMORY_DEVICE, 8, .flags = FALX_ALLOC_ZEROED),
        FALX_SYNC(FALX_AFTER(event)), e);
    falx_copy(queue, x, owned, sizeof *x, NULL, e);
    falx_graph_free(queue, owned, NULL, e);
    falx_host_task(queue, FALX_DESC(falx_host_task_desc, increment, &calls), NULL, e);
    if (graph) falx_graph_end(graph, NULL, 0, e);
    falx_event_release(event);
    falx_plan_release(inner);

    falx_plan *plan = falx_graph_finalize(graph, 0, e);
    falx_graph_release(graph);
    falx_replay(queue, plan, NULL, e);
    falx_replay(other, plan, NULL, e);
    falx_plan_release(plan);
    finish(other, e);
    bool right = fetch(queue, x, 0, e) == 0 && fetch(queue, x, n - 1, e) == value;
    finish(queue, e);
    falx_free(x, e);
    return right && calls == 2;
}

static bool updates(stage *on, uint64_t random, falx_error **e) {
    size_t n = size_from(random);
    uint32_t value = (uint32_t)random;
    falx_queue *queue = queue_on(on, 0, e);
    uint32_t *x = words_on(on, FALX_MEMORY_DEVICE, n, 0, e);
    falx_graph *graph = falx_graph_create(on->device, FALX_DESC(falx_graph_desc, on->context), e);
    falx_queue *builder = falx_graph_builder(graph, e);
    falx_input *factor = falx_graph_input(graph, (falx_arg[]){falx_u32(2)}, e);
    falx_node *first = NULL, *second = NULL;
    affine(on, builder, falx_ptr(x), n, falx_bind(factor), 0, FALX_SYNC(.node = &first), e);
    affine(on, builder, falx_ptr(x), n, falx_u32(1), 5, FALX_SYNC(.node = &second), e);
    affine(on, builder, falx_ptr(x), n, falx_u32(1), 7, FALX_SYNC(.alternative_to = second), e);
    falx_graph_add_edge(graph, first, second, e);
    falx_plan *plan = falx_graph_finalize(graph, FALX_PLAN_UPDATABLE, e);

    set(queue, x, n, value, NULL, e);
    falx_replay(queue, plan, NULL, e);
    falx_input_set(factor, (falx_arg[]){falx_u32(3)}, e);
    falx_node_select(second, 1, e);
    if (random & 2) falx_plan_update_from(plan, graph, e);
    else falx_plan_update(plan, (falx_node *[]){first, second}, 2, e);
    falx_replay(queue, plan, NULL, e);
    falx_plan_release(plan);
    falx_graph_release(graph);
    bool right = fetch(queue, x, n - 1, e) == (value * 2 + 5) * 3 + 7;
    finish(queue, e);
    falx_free(x, e);
    return right;
}

/* A chain for the optimiser, which is waited for, or is left at work on a plan that has gone. */
static bool fusion(stage *on, uint64_t random, falx_error **e) {
    enum { RUNS = 10 };
    size_t n = size_from(random & 1);
    uint32_t value = (uint32_t)random;
    falx_queue *queue = queue_on(on, 0, e);
    uint32_t *x = words_on(on, FALX_MEMORY_DEVICE, n, 0, e);
    set(queue, x, n, value, NULL, e);
    falx_record_begin(queue, e);
    for (uint32_t b = 0; b < 3; b++) affine(on, queue, falx_ptr(x), n, falx_u32(3), b, NULL, e);
    falx_plan *plan = falx_record_end(queue, e);
    for (int run = 0; run < RUNS; run++) {
        if (run == (int)(random >> 1 & 1) * 2 && !(random & 4)) falx_plan_settle(plan, e);
        falx_replay(queue, plan, NULL, e);
        value = (value * 3 * 3 + 1) * 3 + 2;
    }
    falx_node_report reports[3];
    bool right = falx_plan_report(plan, reports, 3, e) == 3;
    falx_plan_release(plan);
    right &= fetch(queue, x, n - 1, e) == value;
    finish(queue, e);
    falx_free(x, e);
    return right;
}

/* A launch that repeats is specialised too. Settling a plan waits for that, since the optimiser
 * takes its jobs in order. */
static bool repeats(stage *on, uint64_t random, falx_error **e) {
    enum { RUNS = 12 };
    uint32_t value = (uint32_t)random;
    stage own = {on->device, on->context,
                 falx_build(on->device, FALX_DESC(falx_program_desc, on->context, source), e)};
    falx_queue *queue = queue_on(on, 0, e);
    uint32_t *x = words_on(on, FALX_MEMORY_DEVICE, MOST, 0, e);
    falx_record_begin(queue, e);
    falx_plan *empty = falx_record_end(queue, e);
    set(queue, x, MOST, value, NULL, e);
    for (int run = 0; run < RUNS; run++, value = value * 3 + 1) {
        affine(&own, queue, falx_ptr(x), MOST, falx_u32(3), 1, NULL, e);
        if (run >= 3) falx_replay(queue, empty, NULL, e);
        if (run == 4 && !(random & 4)) falx_plan_settle(empty, e);
    }
    falx_plan_release(empty);
    falx_program_release(own.program);
    bool right = fetch(queue, x, MOST - 1, e) == value;
    finish(queue, e);
    falx_free(x, e);
    return right;
}

/* ---- Programs -------------------------------------------------------------------------------- */

static falx_program *program_from(const stage *on, const void *code, size_t bytes, falx_error **e) {
    return falx_program_create(on->device,
                               FALX_DESC(falx_program_desc, on->context, .code = code,
                                         .code_bytes = bytes, .flags = FALX_BUILD_OPEN_SYMBOLS),
                               e);
}

static falx_program *link_and_reload(const stage *on, falx_program *caller, falx_program *library,
                                     falx_error **e) {
    falx_program_compile(caller, NULL, e);
    falx_program_compile(library, NULL, e);
    falx_program *linked =
        falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(caller, library)), e);
    size_t bytes = 0;
    const void *binary = falx_program_binary(linked, &bytes, e);
    falx_program *reloaded = program_from(on, binary, bytes, e);
    falx_program_release(linked);
    falx_program_build(reloaded, NULL, e);
    return reloaded;
}

static falx_program *link_dynamically(falx_program *caller, falx_program *library, falx_error **e) {
    falx_program_build(caller, NULL, e);
    falx_program_build(library, NULL, e);
    falx_program_link_dynamic((falx_program *[]){caller, library}, 2, e);
    return falx_program_retain(caller);
}

static bool programs(stage *on, uint64_t random, falx_error **e) {
    const falx_program_desc *half =
        FALX_DESC(falx_program_desc, .opencl_c = "uint half_of(uint x) { return x / 2; }");
    falx_translation *spirv = falx_translate(FALX_DESC(falx_translate_desc, &half, 1, "spirv"), e);
    falx_program *library = spirv ? program_from(on, spirv->code, spirv->code_bytes, e) : NULL;
    falx_translation_free(spirv);
    falx_program *caller = falx_program_create(
        on->device,
        FALX_DESC(falx_program_desc, on->context, .path = SCENES_FOLDER "/caller.cl",
                  .flags = FALX_BUILD_OPEN_SYMBOLS),
        e);
    falx_program *program =
        random & 1 ? link_and_reload(on, caller, library, e) : link_dynamically(caller, library, e);
    falx_program_release(caller);
    falx_program_release(library);

    falx_queue *queue = queue_on(on, 0, e);
    uint32_t *total = falx_program_variable(program, "total", NULL, e);
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, falx_program_kernel(program, "add_half", e), {1},
                          FALX_ARGS(falx_u32((uint32_t)random))),
                NULL, e);
    bool right = fetch(queue, total, 0, e) == 40 + (uint32_t)random / 2;
    finish(queue, e);
    falx_program_release(program);
    return right;
}

/* ---- Sharing --------------------------------------------------------------------------------- */

/* With itself, which takes the same way through the sockets as another process would. */
static bool sharing(stage *on, uint64_t random, falx_error **e) {
    size_t n = size_from(random);
    falx_ipc_handle memory_handle, signal_handle;
    falx_queue *writer = queue_on(on, 0, e), *reader = queue_on(on, 0, e);
    uint32_t *x = words_on(on, FALX_MEMORY_DEVICE, n, FALX_ALLOC_SHAREABLE, e);
    falx_signal *signal = falx_signal_create(on->device, e);
    falx_ipc_export(x, &memory_handle, e);
    falx_signal_export(signal, &signal_handle, e);
    uint32_t *y = falx_ipc_open(on->device, on->context, &memory_handle, sizeof memory_handle, e);
    falx_signal *opened = falx_signal_open(on->device, &signal_handle, sizeof signal_handle, e);
    if (opened) falx_ipc_withdraw(&signal_handle, e);

    set(writer, x, n, (uint32_t)random, NULL, e);
    uint64_t number = falx_signal_raise(writer, signal, NULL, e);
    falx_signal_follow(reader, opened, number, NULL, e);
    bool right = fetch(reader, y, n - 1, e) == (uint32_t)random;
    falx_signal_wait(opened, number, e);
    finish(writer, e);
    finish(reader, e);
    falx_ipc_close(y, e);
    falx_free(x, e);
    falx_signal_release(opened);
    falx_signal_release(signal);
    return right;
}

/* ---- Devices, and what all threads use at once ----------------------------------------------- */

static bool devices(stage *on, uint64_t random, falx_error **e) {
    const falx_device_info *info = falx_device_describe(on->device, e);
    falx_device *part = info ? falx_device_open(info->id, e) : NULL;
    bool right = part == on->device && falx_platform_list(NULL, 0, e) > 0 &&
                 falx_device_list("*:*;*:*.*", NULL, 0, e) > 0;
    if (part && info->backend == FALX_BACKEND_CPU)
        falx_device_partition(on->device, FALX_DESC(falx_partition_desc, 1), &part, 1, e);
    falx_cache_usage(NULL, NULL, NULL, NULL, e);

    stage own = {part, falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(part)), e)};
    right &= transfers(&own, random, e);
    falx_context_release(own.context);
    return right;
}

static bool commons(stage *on, uint64_t random, falx_error **e) {
    falx_event *event = NULL;
    falx_queue *own = random & 1 ? queue_on(on, 0, e) : NULL;
    falx_replay(own ? own : on->queue, on->count, FALX_SYNC(.event = &event), e);
    uint32_t least = falx_event_wait(event, e) ? ++on->counted : 0;
    falx_event_release(event);
    falx_queue_release(own);

    const uint32_t *tally =
        falx_buffer_open((falx_access[]){ints_of(on->tally, FALX_READ, 0, 1)}, e);
    bool right = tally && *tally >= least;
    falx_buffer_close(on->tally, (void *)tally, e);
    return right;
}

/* ---- The stage ------------------------------------------------------------------------------- */

enum {
    ON_DEVICE = FALX_FEATURE_DEVICE_MEMORY,
    ON_HOST = FALX_FEATURE_HOST_MEMORY | FALX_FEATURE_SHARED_MEMORY,
};

const scene scenes[] = {
    {"transfers", transfers, false, ON_HOST},
    {"launches", launches, true, ON_HOST},
    {"failures", failures},
    {"buffers", buffers},
    {"recordings", recordings, false, ON_DEVICE},
    {"updates", updates, true, ON_DEVICE},
    {"programs", programs, true, FALX_FEATURE_SPIRV | FALX_FEATURE_VARIABLES},
    {"sharing", sharing, false, FALX_FEATURE_IPC_MEMORY | FALX_FEATURE_IPC_SIGNALS},
    {"devices", devices, false, ON_HOST},
    {"commons", commons, true},
    {"fusion", fusion, true, ON_DEVICE},
    {"repeats", repeats, true, ON_DEVICE},
};
const size_t scene_count = sizeof scenes / sizeof *scenes;

void stage_open(stage *s, falx_device *device, falx_error **e) {
    *s =
        (stage){device, falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(device)), e)};
    if (*e || !test_runs_kernels(device)) return;
    s->program = falx_build(device, FALX_DESC(falx_program_desc, s->context, source), e);
    s->queue = queue_on(s, 0, e);
    s->tally = falx_buffer_create(FALX_DESC(falx_buffer_desc, sizeof(uint32_t), &(uint32_t){0}), e);
    if (!falx_record_begin(s->queue, e)) return;
    affine(s, s->queue, falx_use(s->tally, FALX_READ_WRITE), 1, falx_u32(1), 1, NULL, e);
    s->count = falx_record_end(s->queue, e);
}

bool stage_close(stage *s, falx_error **e) {
    uint32_t tally = 0;
    if (s->queue) {
        falx_buffer_read(s->queue, &tally, s->tally, 0, sizeof tally, NULL, e);
        finish(s->queue, e);
    }
    falx_plan_release(s->count);
    falx_buffer_release(s->tally, e);
    falx_program_release(s->program);
    falx_context_release(s->context);
    return tally == s->counted;
}

bool scene_play(const scene *which, stage *on, uint64_t random, falx_error **e) {
    const falx_device_info *info = falx_device_describe(on->device, e);
    return *e || (which->needs_kernels && !on->program) || which->needs & ~info->features ||
           which->play(on, random, e);
}

atomic_bool stage_is_exiting;

void stage_insist(bool right, const falx_error *error, const char *name, uint64_t random) {
    if (right && !error) return;
    while (stage_is_exiting && error) pause();
    fprintf(stderr, "the scene %s, with %#lx: %s\n", name, random,
            error ? falx_error_message(error) : "a wrong result");
    abort();
}

void stage_play(stage *on, const scene *which, uint64_t random) {
    falx_error *error = NULL;
    bool right = scene_play(which, on, random, &error);
    stage_insist(right, error, which->name, random);
}

void stage_play_any(stage *on, uint64_t *seed) {
    const scene *which = &scenes[test_random(seed) % scene_count];
    stage_play(on, which, test_random(seed));
}

void stage_play_all(falx_device *device) {
    stage s;
    falx_error *error = NULL;
    stage_open(&s, device, &error);
    for (size_t i = 0; !error && i < 2 * scene_count; i++)
        stage_play(&s, &scenes[i / 2], 1 + i % 2);
    bool right = stage_close(&s, &error);
    stage_insist(right, error, "of the stage itself", 0);
}
