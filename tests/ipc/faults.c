/* Processes that are killed or fork. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ipc/support/peer.h"

enum { OWNER, OPENER };

typedef struct step {
    int who;
    order what;
    uint64_t value;
    /* The step fails, with this class, if the other process was killed before step `needs` was
     * done. NEVER if it needs the other to be alive. */
    int needs;
    falx_code code;
} step;

enum { NEVER = 1000 };

/* The owner writes and raises; the opener follows, writes and raises back. */
static const step script[] = {
    /* 0 */ {OWNER, ALLOCATE},
    /* 1 */ {OWNER, EXPORT_MEMORY},
    /* 2 */ {OPENER, OPEN_MEMORY, 0, NEVER, FALX_INVALID},
    /* 3 */ {OWNER, CREATE_SIGNAL},
    /* 4 */ {OWNER, EXPORT_SIGNAL},
    /* 5 */ {OPENER, OPEN_SIGNAL, 0, NEVER, FALX_INVALID},
    /* 6 */ {OWNER, HOLD},
    /* 7 */ {OWNER, RAISE},
    /* 8 */ {OPENER, FOLLOW, 1},
    /* 9 */ {OWNER, RESUME},
    /* 10 */ {OWNER, FINISH},
    /* 11 */ {OPENER, FINISH, 0, 10, FALX_RUNTIME},
    /* 12 */ {OPENER, HOLD},
    /* 13 */ {OPENER, STORE, 9},
    /* 14 */ {OPENER, RAISE},
    /* 15 */ {OPENER, RESUME},
    /* 16 */ {OPENER, FINISH},
    /* 17 */ {OWNER, WAIT, 2, 16, FALX_RUNTIME},
    /* 18 */ {OPENER, CLOSE},
    /* 19 */ {OPENER, RELEASE_SIGNAL},
    /* 20 */ {OWNER, FREE},
    /* 21 */ {OWNER, RELEASE_SIGNAL},
};

enum { STEPS = sizeof script / sizeof *script };

/* Kills the victim just before step `fatal`, and has the survivor go on. After an open that failed,
 * it only gives back what it has. */
static void play(peer *survivor, int victim, int fatal) {
    peer *peers[2] = {survivor, survivor};
    peers[victim] = peer_start();
    size_t before = peer_do(survivor, SETTLE, SIZE_MAX);
    bool has_memory = true, has_signal = true;
    for (int i = 0; i < STEPS; i++) {
        const step *s = &script[i];
        if (i == fatal) peer_kill(peers[victim]);
        if (i >= fatal && s->who == victim) continue;
        if (!has_signal && (s->what != CLOSE || !has_memory)) continue;
        peer_try(peers[s->who], s->what, s->value);
        bool fails = i >= fatal && s->code && fatal <= s->needs;
        assert_error(fails ? s->code : FALX_OK, "");
        has_memory &= !(fails && s->what == OPEN_MEMORY);
        has_signal &= !(fails && s->what == OPEN_SIGNAL);
    }
    assert_int_equal(peer_do(survivor, SETTLE, before), before);
}

/* Straight after RESUME, the raise may or may not have happened. */
static void kill_at_every_step(int victim) {
    peer *survivor = peer_start();
    for (int fatal = 1; fatal < STEPS; fatal++)
        if (script[fatal - 1].what != RESUME) play(survivor, victim, fatal);
}

TEST(ipc_6_8_the_owner_is_killed_at_every_step) { kill_at_every_step(OWNER); }
TEST(ipc_8_the_opener_is_killed_at_every_step) { kill_at_every_step(OPENER); }

/* Starts a peer with a raise that is pending, and leaves a handle to its signal. */
static peer *start_signaller(void) {
    peer *signaller = peer_start();
    peer_do(signaller, CREATE_SIGNAL, 0);
    peer_do(signaller, EXPORT_SIGNAL, 0);
    peer_do(signaller, HOLD, 0);
    peer_do(signaller, RAISE, 0);
    return signaller;
}

TEST(ipc_8_a_sleeping_wait_fails_when_the_signaller_dies) {
    peer *waiters[] = {peer_start(), peer_start()};
    peer *signaller = start_signaller();
    for (int i = 0; i < 2; i++) peer_do(waiters[i], OPEN_SIGNAL, 0);
    peer_send(waiters[0], WAIT, FALX_LATEST);
    peer_send(waiters[1], WAIT, 2);
    test_pause();
    assert_false(peer_has_answered(waiters[0]) || peer_has_answered(waiters[1]));
    peer_kill(signaller);
    assert_refused(peer_receive(waiters[0]), FALX_RUNTIME, "has ended");
    assert_refused(peer_receive(waiters[1]), FALX_RUNTIME, "is not submitted");

    /* Those who are left can still use it. */
    assert_int_equal(peer_do(waiters[0], RAISE, 0), 2);
    assert_true(peer_do(waiters[1], WAIT, FALX_LATEST));
    assert_int_equal(peer_do(waiters[1], GET_STATE, 1), FALX_EVENT_FAILED);
}

TEST(ipc_6_an_open_fails_when_the_exporter_dies_during_it) {
    peer *opener = peer_start();
    size_t before = peer_do(opener, SETTLE, SIZE_MAX);
    peer *exporter = start_signaller();
    kill(exporter->process, SIGSTOP);
    waitpid(exporter->process, NULL, WUNTRACED);
    peer_send(opener, OPEN_SIGNAL, 0);
    test_pause();
    peer_kill(exporter);
    assert_refused(peer_receive(opener), FALX_INVALID, "stale");
    assert_int_equal(peer_do(opener, SETTLE, before), before);
}

TEST(gen_5_a_forked_child_does_not_keep_its_parent_alive) {
    peer *parent = start_signaller();
    falx_signal *signal = open_signal();
    assert_true(peer_do(parent, FORK, 0));
    assert_int_equal(falx_signal_get_state(signal, 1, &err), FALX_EVENT_SUBMITTED);
    open_signal();
    peer_kill(parent);
    assert_refused(falx_signal_wait(signal, 1, &err), FALX_RUNTIME, "has ended");
    assert_refused(falx_signal_open(fixture.device, &handle, sizeof handle, &err), FALX_INVALID,
                   "stale");
}

static bool is_unmapped(void *page) {
    return mincore(page, 1, &(unsigned char){0}) && errno == ENOMEM;
}

SCENARIO(fork_while_sharing) {
    scenario_open();
    bool cpu = fixture.info->backend == FALX_BACKEND_CPU;
    size_t before = traces_count();
    int *x = shareable_block();
    falx_signal *signal = test_signal();
    falx_ipc_export(x, &handle, &err);
    int *opened = open_block();
    pid_t child = fork();
    if (!child) {
        if (cpu) assert_true(is_unmapped(x) && is_unmapped(opened) && traces_count() == before);
        assert_int_equal(traces_find_file("memfd:falx-signal"), -1);
        assert_refused(open_block(), FALX_RUNTIME, "forked");
        assert_refused(falx_ipc_export(x, &handle, &err), FALX_RUNTIME, "forked");
        assert_refused(falx_signal_wait(signal, 1, &err), FALX_RUNTIME, "forked");
        assert_true(falx_ipc_withdraw(&handle, &err) && falx_ipc_close(opened, &err));
        falx_signal_release(signal);
        _exit(0);
    }
    assert_int_equal(child_finish(child), 0);
    falx_ipc_close(opened, &err);
    opened = open_block();
    assert_int_equal(read_int(opened + 3), 3);
    falx_ipc_close(opened, &err);
    falx_free(x, &err);
}

TEST(gen_5_a_forked_child_inherits_nothing_that_is_shared) {
    assert_scenario(fork_while_sharing, NULL);
}
