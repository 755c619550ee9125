/* Two devices of the stand-in, with peer access or, under STAND_IN_NO_PEERS, without. */
#include <falx/cuda.h>

#include "common.h"
#include "support/gate.h"

static falx_device *the_other(void) {
    falx_device *devices[2];
    assert_int_equal(falx_device_list("cuda:*", devices, 2, &err), 2);
    return devices[devices[0] == fixture.device];
}

static bool has_peers(void) { return !getenv("STAND_IN_NO_PEERS"); }

/* PEER-1, PEER-2. The stand-in has atomics one way only. */
TEST(queries_are_about_an_ordered_pair) {
    bool is_first = falx_cuda_device(fixture.device, &err) == 0;
    assert_int_equal(falx_peer_can(fixture.device, the_other(), FALX_PEER_ACCESS, &err),
                     has_peers());
    assert_int_equal(falx_peer_can(fixture.device, the_other(), FALX_PEER_ATOMICS, &err),
                     has_peers() && is_first);
    assert_false(falx_peer_can(fixture.device, fixture.device, FALX_PEER_ACCESS, &err));
}

/* PEER-3, PEER-4, PEER-5 */
TEST(access_is_enabled_once_and_one_way) {
    falx_device *self = fixture.device, *peer = the_other();
    assert_refused(falx_peer_enable(self, self, &err), FALX_INVALID, "same device");
    assert_refused(falx_peer_disable(self, peer, &err), FALX_INVALID, "not enabled");
    if (!has_peers()) {
        assert_refused(falx_peer_enable(self, peer, &err), FALX_UNSUPPORTED, fixture.info->id);
        return;
    }
    const void *from = falx_cuda_context(NULL, self, &err),
               *to = falx_cuda_context(NULL, peer, &err);
    assert_true(falx_peer_enable(self, peer, &err));
    assert_true(stand_in_has_access(from, to));
    assert_false(stand_in_has_access(to, from));
    assert_refused(falx_peer_enable(self, peer, &err), FALX_INVALID, "already enabled");
    assert_refused(falx_peer_disable(peer, self, &err), FALX_INVALID, "not enabled");
    assert_true(falx_peer_disable(self, peer, &err));
    assert_false(stand_in_has_access(from, to));
}

/* PEER-6 */
TEST(copies_between_devices_need_no_access) {
    char *here = test_alloc(FALX_MEMORY_DEVICE, 6, 1), result[6];
    char *there = falx_alloc(the_other(), FALX_MEMORY_DEVICE, 16, 1, &err);
    falx_queue *far = falx_queue_create(the_other(), NULL, &err);
    falx_event **filled = test_event();
    falx_fill(far, there, "abcdefgh", 8, 2, FALX_SYNC(.event = filled), &err);
    falx_copy_strided(fixture.queue,
                      FALX_DESC(falx_strided_desc, .to = here, .from = there, .extent = {2, 3, 1},
                                .from_pitch = {5}),
                      FALX_SYNC(FALX_AFTER(*filled)), &err);
    falx_copy(fixture.queue, there, here, 6, NULL, &err);
    falx_copy(fixture.queue, result, there, 6, NULL, &err);
    assert_drains(fixture.queue);
    assert_memory_equal(result, "abfgcd", 6);
    falx_free(there, &err);
    falx_queue_release(far);
}

TEST(a_fill_of_another_devices_memory_needs_access) {
    char *there = falx_alloc(the_other(), FALX_MEMORY_DEVICE, 6, 1, &err);
    falx_fill(fixture.queue, there, "abc", 3, 2, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_error(FALX_INVALID, "enable peer access");
    if (has_peers()) {
        falx_peer_enable(fixture.device, the_other(), &err);
        falx_fill(fixture.queue, there, "abc", 3, 2, NULL, &err);
        assert_memory_equal(test_download(there, 6), "abcabc", 6);
        falx_peer_disable(fixture.device, the_other(), &err);
    }
    falx_free(there, &err);
}

/* NAT-1 */
TEST(another_devices_context_is_refused) {
    assert_refused(
        falx_cuda_wrap_context(fixture.device, falx_cuda_context(NULL, the_other(), &err),
                               FALX_APPLICATION_DESTROYS, &err),
        FALX_INVALID, "not a context of");
}
