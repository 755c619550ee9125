/* Random programs over buffers, on every device at once, against a model that runs them in order.
 *
 * Each thread has buffers of its own, and shares the queues. All of them also add to one common
 * buffer, where the order does not matter but every update must count. */
#include <stdlib.h>
#include <string.h>

#include "support/buffers.h"

enum {
    PARTS = 8,
    PART = 256,
    COUNT = PARTS * PART,
    BUFFERS = 3,
    STEPS = 250,
    THREADS = 3,
    MAX_LANES = 12
};

static const char source[] =
    "kernel void mix(global uint *to, global const uint *from, uint k) {\n"
    "    to[get_global_id(0)] = to[get_global_id(0)] * 3 + from[get_global_id(0)] + k;\n"
    "}";

typedef enum path {
    NO_POINTER,
    COPIED_DATA,
    UNIFIED,
    IMPORTED,
    NOT_IMPORTED,
    READ_ONLY,
    PATH_COUNT
} path;

typedef struct lane {
    falx_queue *queue;
    falx_kernel *kernel; /* null if the device runs none */
} lane;

typedef struct world {
    lane lanes[MAX_LANES];
    size_t lane_count;
    path path;
    falx_buffer_flags flags;
    falx_buffer *common;
    atomic_int additions;
    atomic_int mismatches;
} world;

typedef struct subject {
    falx_buffer *buffer;
    uint32_t *host;
    uint32_t model[COUNT];
} subject;

typedef struct player {
    world *world;
    uint64_t seed;
    falx_error *error;
    subject subjects[BUFFERS];
} player;

/* A range of a buffer, or of a new sub-buffer of it. */
typedef struct pick {
    falx_access access;
    uint32_t *model;
} pick;

static void expect(player *p, const void *seen, const void *model, size_t bytes) {
    p->world->mismatches += !seen || memcmp(seen, model, bytes) != 0;
}

static void create(player *p, subject *s) {
    path how = p->world->path;
    for (size_t i = 0; i < COUNT; i++)
        s->model[i] = how == NO_POINTER ? 0 : (uint32_t)test_random(&p->seed);
    s->host = NULL;
    if (how == UNIFIED)
        s->host = falx_alloc(fixture.device, FALX_MEMORY_HOST, 1, sizeof s->model, &p->error);
    else if (how >= IMPORTED) s->host = aligned_alloc(4096, sizeof s->model);
    if (s->host) memcpy(s->host, s->model, sizeof s->model);
    falx_buffer_flags flags = how == NOT_IMPORTED ? FALX_BUFFER_NO_IMPORT
                              : how == READ_ONLY  ? FALX_BUFFER_HOST_READ_ONLY
                                                  : 0;
    s->buffer = falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = sizeof s->model,
                                             .data = how == COPIED_DATA ? s->model : NULL,
                                             .host = s->host, .flags = flags | p->world->flags),
                                   &p->error);
    if (how == NO_POINTER) falx_buffer_fill(fixture.queue, s->buffer, "", 1, NULL, &p->error);
}

static void release(player *p, subject *s, bool check) {
    uint32_t final[COUNT];
    bool redirected = check && (!s->host || p->world->path == READ_ONLY);
    if (redirected) {
        falx_buffer_write(fixture.queue, s->buffer, 0, s->model, 0, NULL, &p->error);
        falx_buffer_set_write_back(s->buffer, final, &p->error);
    }
    falx_buffer_release(s->buffer, &p->error);
    if (check) expect(p, redirected ? final : s->host, s->model, sizeof final);
    if (p->world->path == UNIFIED) falx_free(s->host, &p->error);
    else free(s->host);
}

static pick pick_range(player *p, subject *s, falx_access_mode mode, size_t count) {
    size_t first = test_below(&p->seed, COUNT - count + 1);
    /* A kernel cannot be given a part of a cl_mem that starts anywhere else. */
    if (!test_has_memory(FALX_MEMORY_DEVICE)) first -= first % (fixture.info->base_alignment / 4);
    size_t origin = 0;
    falx_buffer *buffer = NULL;
    if (test_below(&p->seed, 2)) {
        origin = first / PART * PART;
        buffer =
            falx_buffer_create_sub(s->buffer, origin * 4, (first + count - origin) * 4, &p->error);
    }
    return (pick){
        ints_of(buffer ? buffer : falx_buffer_retain(s->buffer), mode, first - origin, count),
        s->model + first};
}

static falx_arg as_arg(falx_access a) {
    return falx_use_range(a.buffer, a.mode, a.offset, a.bytes);
}

/* A host task that checks one range against a snapshot of the model, and may then add to it. */
typedef struct visit {
    world *world;
    void *pointer;
    size_t count;
    bool adds;
    uint32_t expected[];
} visit;

static void run_visit(void *user, falx_error **error) {
    (void)error;
    visit *v = user;
    uint32_t *x = v->pointer;
    if (v->count) v->world->mismatches += memcmp(x, v->expected, v->count * 4) != 0;
    if (v->adds) ++*x;
}

static void submit_visit(player *p, falx_queue *queue, falx_access access, const uint32_t *expected,
                         size_t count) {
    visit *v = malloc(sizeof *v + count * 4);
    *v = (visit){p->world, NULL, count, access.mode & FALX_WRITE};
    if (count) memcpy(v->expected, expected, count * 4);
    if (!falx_host_task(queue,
                        FALX_DESC(falx_host_task_desc, run_visit, v, free, FALX_ACCESSES(access),
                                  .pointers = &v->pointer),
                        NULL, &p->error))
        free(v);
}

static void use_on_host(player *p, const lane *l, pick target, size_t count) {
    static const falx_access_mode modes[] = {FALX_READ, FALX_WRITE, FALX_READ_WRITE,
                                             FALX_OVERWRITE};
    falx_access access = target.access;
    access.mode = modes[test_below(&p->seed, 4)];
    bool mapped = test_below(&p->seed, 2);
    falx_event *ready = NULL;
    uint32_t *x = mapped ? falx_map(l->queue, &access, FALX_SYNC(.event = &ready), &p->error)
                         : falx_buffer_open(&access, &p->error);
    if (mapped) falx_event_wait(ready, &p->error);
    falx_event_release(ready);
    if (access.mode != FALX_OVERWRITE) expect(p, x, target.model, count * 4);
    for (size_t i = 0; x && (access.mode & FALX_WRITE) && i < count;
         i += access.mode == FALX_OVERWRITE ? 1 : 3)
        x[i] = target.model[i] = (uint32_t)test_random(&p->seed);
    if (mapped) falx_unmap(l->queue, access.buffer, x, NULL, &p->error);
    else falx_buffer_close(access.buffer, x, &p->error);
}

static void step(player *p) {
    const lane *l = &p->world->lanes[test_below(&p->seed, p->world->lane_count)];
    size_t index = test_below(&p->seed, BUFFERS);
    size_t count = 1 + test_below(&p->seed, test_below(&p->seed, 2) ? COUNT : PART);
    uint32_t k = (uint32_t)test_random(&p->seed);
    pick to = pick_range(p, &p->subjects[index], FALX_READ_WRITE, count);
    pick from = pick_range(p, &p->subjects[(index + 1) % BUFFERS], FALX_READ, count);
    size_t action = test_below(&p->seed, 10);
    if (action < 3 && l->kernel) {
        falx_launch(l->queue,
                    FALX_DESC(falx_launch_desc, .kernel = l->kernel, .global = {count},
                              FALX_ARGS(as_arg(to.access), as_arg(from.access), falx_u32(k))),
                    NULL, &p->error);
        for (size_t i = 0; i < count; i++) to.model[i] = to.model[i] * 3 + from.model[i] + k;
    } else if (action < 5) {
        falx_copy_strided(
            l->queue,
            FALX_DESC(falx_strided_desc, .to_buffer = to.access.buffer,
                      .to_offset = to.access.offset, .from_buffer = from.access.buffer,
                      .from_offset = from.access.offset, .extent = {count * 4, 1, 1}),
            NULL, &p->error);
        memcpy(to.model, from.model, count * 4);
    } else if (action == 5) {
        falx_fill_strided(l->queue,
                          FALX_DESC(falx_fill_desc, NULL, &k, 4, {4, (count + 4) / 5, 1}, {20},
                                    to.access.buffer, to.access.offset),
                          NULL, &p->error);
        for (size_t i = 0; i < count; i += 5) to.model[i] = k;
    } else if (action == 6) {
        submit_visit(p, l->queue, to.access, to.model, count);
        to.model[0]++;
    } else if (action == 7) {
        submit_visit(p, l->queue, from.access, from.model, count);
    } else if (action == 8) {
        use_on_host(p, l, to, count);
    } else {
        submit_visit(p, l->queue, ints_of(p->world->common, FALX_READ_WRITE, 0, 1), NULL, 0);
        falx_copy_strided(
            l->queue,
            FALX_DESC(falx_strided_desc, .to_buffer = p->world->common, .to_offset = 4,
                      .from_buffer = p->world->common, .extent = {4, 1, 1}),
            NULL, &p->error);
        p->world->additions++;
    }
    falx_buffer_release(to.access.buffer, &p->error);
    falx_buffer_release(from.access.buffer, &p->error);
    if (test_below(&p->seed, 40)) return;
    release(p, &p->subjects[index], test_below(&p->seed, 2));
    create(p, &p->subjects[index]);
}

static void play(size_t thread, void *user) {
    world *w = user;
    player *p = calloc(1, sizeof *p);
    const char *seed = getenv("FALX_TEST_SEED");
    p->world = w;
    p->seed = (seed ? strtoull(seed, NULL, 10) : 0) * 1000 + thread * 100 + w->path * 10 + w->flags;
    for (size_t i = 0; i < BUFFERS; i++) create(p, &p->subjects[i]);
    for (int i = 0; i < STEPS && !p->error; i++) step(p);
    for (size_t i = 0; i < BUFFERS; i++) release(p, &p->subjects[i], true);
    if (p->error) print_error("%s\n", falx_error_message(p->error));
    w->mismatches += p->error != NULL;
    falx_error_free(p->error);
    free(p);
}

static void release_queue(void *queue) { falx_queue_release(queue); }
static lane open_lane(falx_device *device, falx_context *context, falx_queue_flags flags) {
    lane l = {test_keep(falx_queue_create(device, FALX_DESC(falx_queue_desc, context, flags), &err),
                        release_queue)};
    if (!test_runs_kernels(device)) return l;
    falx_program *program = falx_build(device, FALX_DESC(falx_program_desc, context, source), &err);
    l.kernel = falx_program_kernel(test_keep_program(program), "mix", &err);
    return l;
}

static void play_on(falx_device *const *devices, size_t count, falx_buffer_flags flags) {
    for (path how = 0; how < PATH_COUNT; how++) {
        if (how == UNIFIED && !test_has_memory(FALX_MEMORY_HOST)) continue;
        world w = {.path = how,
                   .flags = flags,
                   .common = test_buffer(.bytes = 8, .data = (int[2]){0}, .flags = flags)};
        for (size_t i = 0; i < count; i++) {
            falx_context *own = test_keep_context(
                falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(devices[i])), &err));
            w.lanes[w.lane_count++] = open_lane(devices[i], NULL, 0);
            w.lanes[w.lane_count++] = open_lane(devices[i], NULL, FALX_QUEUE_OUT_OF_ORDER);
            w.lanes[w.lane_count++] = open_lane(devices[i], own, 0);
        }
        test_in_parallel(THREADS, play, &w);
        for (size_t i = 0; i < w.lane_count; i++) assert_drains(w.lanes[i].queue);
        assert_int_equal(w.mismatches, 0);
        assert_int_equal(test_peek(w.common, 1), w.additions);
    }
}

TEST(random_programs_match_the_model_on_each_storage_path) {
    play_on(&fixture.device, 1, FALX_BUFFER_IN_HOST_MEMORY);
}

TEST(random_programs_match_the_model_across_all_devices) {
    falx_device *devices[MAX_LANES / 3];
    size_t count = falx_device_list(NULL, devices, MAX_LANES / 3, &err);
    play_on(devices, count < MAX_LANES / 3 ? count : MAX_LANES / 3, 0);
}
