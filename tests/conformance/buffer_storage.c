/* Where a buffer's bytes are, and how many of them move. */
#include <stdlib.h>
#include <sys/mman.h>

#include "support/buffers.h"

enum { COUNT = 1 << 16, BYTES = COUNT * sizeof(int), IN_HOST = FALX_BUFFER_IN_HOST_MEMORY };

#define assert_moved(buffer, bytes) assert_int_equal(falx_buffer_bytes_moved(buffer, &err), bytes)
#define assert_storage(buffer, storage) \
    assert_int_equal(falx_buffer_storage(buffer, fixture.device, &err), storage)

static int *map_ints(falx_buffer *buffer, falx_access_mode mode, size_t first, size_t count) {
    falx_access access = ints_of(buffer, mode, first, count);
    int *x = falx_map(fixture.queue, &access, NULL, &err);
    assert_drains(fixture.queue);
    return x;
}

/* Writes on the device and on the host in turn. Returns where the buffer is mapped. */
static int *exercise(falx_buffer *buffer) {
    int seen = 0;
    test_set(fixture.queue, buffer, 100, 1, -5, NULL);
    int *x = map_ints(buffer, FALX_READ_WRITE, 100, 2);
    x[1] = 2 * x[0];
    falx_unmap(fixture.queue, buffer, x, NULL, &err);
    test_get(fixture.queue, buffer, 101, &seen, NULL);
    assert_drains(fixture.queue);
    assert_int_equal(seen, -10);
    return x - 100;
}

TEST(buf_9a_without_a_host_pointer_storage_is_new_host_memory) {
    falx_buffer *buffer =
        falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = BYTES, .flags = IN_HOST), &err);
    assert_storage(buffer, FALX_STORAGE_NONE);
    int *storage = exercise(buffer);
    assert_storage(buffer, FALX_STORAGE_HOST);
    assert_moved(buffer, 0);
    assert_int_equal(falx_pointer_kind(NULL, storage, &err), FALX_MEMORY_HOST);
    assert_refused(falx_free(storage, &err), FALX_INVALID, "belongs to a buffer");
    falx_buffer_release(buffer, &err);
    assert_int_equal(falx_pointer_kind(NULL, storage, &err), FALX_MEMORY_UNKNOWN);

    buffer = test_buffer(.bytes = BYTES, .flags = IN_HOST, .data = test_ordinary_ints(COUNT),
                         .device = fixture.device);
    assert_storage(buffer, FALX_STORAGE_HOST);
    assert_int_equal(exercise(buffer)[7], 7);
    assert_moved(buffer, 0);
}

TEST(buf_9b_unified_memory_is_used_in_place_and_left_alone) {
    for (falx_memory_kind kind = FALX_MEMORY_HOST; kind <= FALX_MEMORY_SHARED; kind++) {
        int *host = test_alloc(kind, COUNT, sizeof *host);
        falx_buffer *buffer = falx_buffer_create(
            FALX_DESC(falx_buffer_desc, .bytes = BYTES, .host = host, .flags = IN_HOST), &err);
        assert_ptr_equal(exercise(buffer), host);
        assert_storage(buffer, FALX_STORAGE_UNIFIED);
        assert_moved(buffer, 0);
        falx_buffer_release(buffer, &err);
        assert_int_equal(falx_pointer_kind(NULL, host, &err), kind);
        assert_int_equal(host[101], -10);
    }
}

TEST(buf_9c_ordinary_memory_is_imported_and_can_be_again) {
    int *host = test_ordinary_ints(COUNT);
    falx_storage expected =
        getenv("FALX_TEST_IMPORT_REFUSED") && fixture.info->backend != FALX_BACKEND_CPU
            ? FALX_STORAGE_HOST_COPY
            : FALX_STORAGE_IMPORTED;
    for (int round = 0; round < 2; round++) {
        falx_buffer *buffer = falx_buffer_create(
            FALX_DESC(falx_buffer_desc, .bytes = BYTES, .host = host, .flags = IN_HOST), &err);
        assert_ptr_equal(exercise(buffer), host);
        assert_storage(buffer, expected);
        assert_moved(buffer, expected == FALX_STORAGE_IMPORTED ? 0 : 12);
        falx_buffer_release(buffer, &err);
        assert_int_equal(host[101] + host[102], 92);
    }
}

TEST(buf_9d_memory_that_cannot_be_imported_is_copied) {
    for (int misaligned = 0; misaligned < 2; misaligned++) {
        int *host = test_ordinary_ints(COUNT + 1) + misaligned;
        falx_buffer *buffer = falx_buffer_create(
            FALX_DESC(falx_buffer_desc, .bytes = BYTES, .host = host, .device = fixture.device,
                      .flags = IN_HOST | (misaligned ? 0 : FALX_BUFFER_NO_IMPORT)),
            &err);
        assert_storage(buffer, FALX_STORAGE_HOST_COPY);
        assert_moved(buffer, BYTES);
        assert_ptr_equal(exercise(buffer), host);
        assert_moved(buffer, BYTES + 4 + 8);

        test_set(fixture.queue, buffer, 7, 1, -7, NULL);
        assert_drains(fixture.queue);
        assert_int_equal(host[7], 7 + misaligned);
        falx_buffer_release(buffer, &err);
        assert_int_equal(host[7] + host[8], 1 + misaligned);
    }
}

/* A buffer whose storage differs from the mapped memory, all written on the device. */
static falx_buffer *copying_buffer(int *host) {
    falx_buffer *buffer = test_buffer(.bytes = BYTES, .host = host, .flags = FALX_BUFFER_NO_IMPORT);
    test_set(fixture.queue, buffer, 0, COUNT, 3, NULL);
    bool integrated = fixture.info->features & FALX_FEATURE_INTEGRATED;
    assert_storage(buffer, integrated ? FALX_STORAGE_HOST_COPY : FALX_STORAGE_DEVICE_COPY);
    assert_moved(buffer, 0);
    return buffer;
}

TEST(buf_10_maps_copy_only_what_their_mode_needs) {
    static const struct {
        falx_access_mode mode;
        size_t out, in;
    } cases[] = {{FALX_READ, 40, 0},
                 {FALX_WRITE, 40, 40},
                 {FALX_READ_WRITE, 40, 40},
                 {FALX_OVERWRITE, 0, 40}};
    for (size_t i = 0; i < 4; i++) {
        falx_buffer *buffer = copying_buffer(test_ordinary_ints(COUNT));
        int *x = map_ints(buffer, cases[i].mode, 50, 10);
        assert_moved(buffer, cases[i].out);
        assert_int_equal(x[9], cases[i].out ? 3 : 59);
        if (cases[i].in) x[0] = 8;
        falx_unmap(fixture.queue, buffer, x, NULL, &err);
        assert_moved(buffer, cases[i].out + cases[i].in);

        int seen[2] = {0};
        falx_buffer_read(fixture.queue, seen, buffer, 49 * sizeof(int), sizeof seen, NULL, &err);
        assert_drains(fixture.queue);
        assert_memory_equal(seen, ((int[]){3, cases[i].in ? 8 : 3}), sizeof seen);
        assert_moved(buffer, cases[i].out + cases[i].in);
    }
}

TEST(buf_11_several_regions_can_be_mapped_at_once) {
    falx_buffer *buffers[] = {copying_buffer(test_ordinary_ints(COUNT)),
                              test_buffer(.bytes = BYTES, .flags = IN_HOST)};
    for (int i = 0; i < 2; i++) {
        falx_buffer *buffer = buffers[i];
        int *low = map_ints(buffer, FALX_WRITE, 10, 10);
        int *high = map_ints(buffer, FALX_WRITE, 1000, 10);
        assert_ptr_equal(high, low + 990);
        *low = 1;
        falx_unmap(fixture.queue, buffer, low, NULL, &err);
        test_set(fixture.queue, buffer, 11, 1, 20, NULL);
        *high = 300;
        falx_unmap(fixture.queue, buffer, high, NULL, &err);
        assert_refused(falx_unmap(fixture.queue, buffer, high, NULL, &err), FALX_INVALID,
                       "is not mapped");
        assert_int_equal(test_peek(buffer, 10) + test_peek(buffer, 11) + test_peek(buffer, 1000),
                         321);
    }
}

TEST(buf_12_only_stale_bytes_move) {
    int *host = test_ordinary_ints(COUNT);
    falx_buffer *buffer = copying_buffer(host);
    falx_buffer *small = test_keep_buffer(falx_buffer_create_sub(buffer, 4096, 64, &err));
    int seen = 0;
    for (int round = 0; round < 2; round++) {
        int *x = falx_buffer_open(&(falx_access){small, FALX_READ_WRITE, 0, FALX_TO_END}, &err);
        x[0]++;
        falx_buffer_close(small, x, &err);
        assert_moved(buffer, 64);
    }
    assert_int_equal(host[1023] + host[1024], 1023 + 5);
    test_get(fixture.queue, buffer, 0, &seen, NULL);
    assert_moved(buffer, 64);
    falx_buffer_read(fixture.queue, test_ordinary_ints(COUNT), buffer, 0, BYTES, NULL, &err);
    assert_drains(fixture.queue);
    assert_moved(buffer, 128);
}

TEST(buf_8_read_only_memory_is_never_written) {
    int *host = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (falx_buffer_flags flags = 0; flags <= IN_HOST; flags += IN_HOST) {
        int *final = test_ordinary_ints(COUNT);
        falx_buffer *buffer =
            falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = BYTES, .host = host,
                                         .flags = flags | FALX_BUFFER_HOST_READ_ONLY),
                               &err);
        assert_ptr_not_equal(exercise(buffer), host);
        assert_int_equal(test_peek(buffer, 5), 0);
        assert_refused(falx_buffer_set_write_back(buffer, host, &err), FALX_INVALID, "read-only");
        falx_buffer_set_write_back(buffer, final, &err);
        falx_buffer_release(buffer, &err);
        assert_int_equal(final[101] + final[5000], -10);
    }
    munmap(host, BYTES);
}

TEST(running_out_of_memory_leaves_the_contents_intact) {
    /* Of this much attached memory only one page is ever touched. */
    size_t bytes = fixture.info->max_allocation_bytes / 10 * 3;
    int *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *host = 77;
    falx_buffer *buffer = falx_buffer_create(
        FALX_DESC(falx_buffer_desc, .bytes = bytes, .host = host, .flags = FALX_BUFFER_NO_IMPORT),
        &err);
    bool pinned = fixture.info->backend != FALX_BACKEND_CPU &&
                  (fixture.info->features & FALX_FEATURE_INTEGRATED);
    int seen = 0;
    if (!pinned) {
        void *hog = falx_alloc(fixture.device, FALX_MEMORY_DEVICE,
                               fixture.info->max_allocation_bytes / 10, 8, &err);
        assert_refused(falx_buffer_read(fixture.queue, &seen, buffer, 0, sizeof seen, NULL, &err),
                       FALX_NO_MEMORY, fixture.info->id);
        falx_free(hog, &err);
    }
    test_get(fixture.queue, buffer, 0, &seen, NULL);
    falx_buffer_release(buffer, &err);
    assert_int_equal(seen, 77);
    munmap(host, bytes);
}

/* libsycl writes a buffer back this way. */
TEST(buf_9_a_buffer_can_be_copied_to_and_from_its_attached_memory) {
    int *host = test_ordinary_ints(COUNT);
    falx_buffer *buffer = test_buffer(.bytes = BYTES, .host = host);
    test_set(fixture.queue, buffer, 7, 1, -7, NULL);
    falx_buffer_read(fixture.queue, host, buffer, 0, BYTES, NULL, &err);
    assert_drains(fixture.queue);
    assert_int_equal(host[7] + host[8], 1);

    host[8] = 80;
    int seen[2] = {0};
    falx_buffer_write(fixture.queue, buffer, 0, host, BYTES, NULL, &err);
    falx_buffer_read(fixture.queue, seen, buffer, 7 * sizeof *seen, sizeof seen, NULL, &err);
    assert_drains(fixture.queue);
    assert_int_equal(seen[0] + seen[1], 73);
}
