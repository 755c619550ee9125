/* Large copies from and to ordinary memory, which go through pinned rings. */
#include "common.h"
#include "support/buffers.h"

enum { MIB = 1 << 20, BYTES = 20 * MIB, ROOM = 2 * BYTES };

static char source[ROOM], result[ROOM], expected[ROOM];
static uint64_t seed;

static size_t below(size_t limit) { return test_below(&seed, limit); }

static void scramble(char *memory, size_t bytes) {
    for (size_t i = 0; i < bytes; i += sizeof seed)
        memcpy(memory + i, &(uint64_t){test_random(&seed)}, sizeof seed);
}

static void copy(void *to, const void *from, size_t bytes) {
    falx_copy(fixture.queue, to, from, bytes, NULL, &err);
}

static void assert_same(const char *one, const char *other, size_t bytes) {
    assert_drains(fixture.queue);
    assert_int_equal(memcmp(one, other, bytes), 0);
}

/* Device memory, in a context that has copied enough to have a ring. */
static char *start(void) {
    need_cuda();
    char *device = test_alloc(FALX_MEMORY_DEVICE, ROOM, 1);
    scramble(source, ROOM);
    for (int i = 0; i < 2; i++) copy(device, source, ROOM);
    assert_drains(fixture.queue);
    return device;
}

/* QUE-2. Nothing waits between the commands, and each upload reads what a download wrote. */
TEST(large_copies_keep_their_place_in_the_queue) {
    char *device = start(), *shared = test_alloc(FALX_MEMORY_SHARED, BYTES, 1);
    static const size_t sizes[] = {MIB - 1, MIB, 4 * MIB, 5 * MIB + 1, BYTES - 4099};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t bytes = sizes[i], shift = below(4096);
        falx_fill(fixture.queue, device, "x", 1, bytes + 2, NULL, &err);
        copy(device + 1, source + shift, bytes);
        copy(expected + 3, device, bytes + 2);
        copy(shared, expected + 3, bytes + 2);
        copy(result, shared, bytes + 2);
        assert_same(result + 1, source + shift, bytes);
        assert_true(result[0] == 'x' && result[bytes + 1] == 'x');
    }
}

/* QUE-2 */
TEST(an_upload_waits_for_the_host_task_that_writes_its_source) {
    char *device = start();
    gate *g = gate_submit(fixture.queue);
    copy(device, source, BYTES);
    copy(result, device, BYTES);
    gate_reach(g);
    scramble(source, BYTES);
    gate_open(g);
    assert_same(result, source, BYTES);
}

static void choose_pitches(const size_t extent[3], size_t pitch[2]) {
    pitch[0] = extent[0] + below(2) * below(70);
    pitch[1] = pitch[0] * (extent[1] + below(2)) + below(2) * below(50);
}

/* USM-5. Pieces are parts of a row, rows of a slice, or slices, and the gaps stay as they were. */
TEST(large_strided_copies_touch_only_their_rows) {
    char *device = start();
    static const size_t extents[][3] = {
        {3 * MIB + 5, 2, 2}, {1000, 9001, 1}, {4099, 700, 2}, {500, 37, 300}, {70000, 1, 70}};
    for (size_t i = 0; i < sizeof extents / sizeof *extents; i++) {
        falx_strided_desc up = {sizeof up, device, source + i},
                          down = {sizeof down, result, device};
        memcpy(up.extent, extents[i], sizeof up.extent);
        memcpy(down.extent, extents[i], sizeof down.extent);
        choose_pitches(up.extent, up.from_pitch);
        choose_pitches(up.extent, up.to_pitch);
        choose_pitches(up.extent, down.to_pitch);
        memcpy(down.from_pitch, up.to_pitch, sizeof up.to_pitch);

        falx_fill(fixture.queue, device, "", 1, BYTES, NULL, &err);
        falx_copy_strided(fixture.queue, &up, NULL, &err);
        copy(result, device, BYTES);
        memset(expected, 0, BYTES);
        copy_rows(expected, up.to_pitch, up.from, up.from_pitch, up.extent);
        assert_same(result, expected, BYTES);

        falx_copy_strided(fixture.queue, &down, NULL, &err);
        copy_rows(expected, down.to_pitch, up.from, up.from_pitch, up.extent);
        assert_same(result, expected, BYTES);
    }
}

/* BUF-1, BUF-8 */
TEST(a_large_buffer_goes_there_and_back) {
    start();
    memcpy(expected, source, BYTES);
    memcpy(expected + 4 * 12345, &(int){7}, 4);
    falx_buffer *buffer =
        falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = BYTES, .host = source), &err);
    test_set(fixture.queue, buffer, 12345, 1, 7, NULL);
    falx_buffer_release(buffer, &err);
    assert_same(source, expected, BYTES);
}

enum { THREADS = 4, SHARE = BYTES / THREADS };

static void copy_own_share(size_t index, void *device) {
    falx_queue *queue = falx_queue_create(fixture.device, NULL, NULL);
    for (size_t round = 0; round < 2; round++) {
        size_t at = (round * THREADS + index) * SHARE;
        falx_copy(queue, (char *)device + index * SHARE, source + at, SHARE, NULL, NULL);
        falx_copy(queue, result + at, (char *)device + index * SHARE, SHARE, NULL, NULL);
    }
    falx_queue_wait(queue, NULL);
    falx_queue_release(queue);
}

/* GEN-2 */
TEST(more_threads_than_rings_may_copy_at_once) {
    char *device = start();
    for (int round = 0; round < 3; round++) {
        memset(result, 0, ROOM);
        test_in_parallel(THREADS, copy_own_share, device);
        assert_same(result, source, ROOM);
    }
}
