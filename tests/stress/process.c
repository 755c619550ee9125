/* The process around falx ends, forks, unloads it, and takes things away from it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "stress/support/scenes.h"
#include "stress/support/stress.h"
#include "support/buffers.h"
#include "support/gate.h"
#include "support/graphs.h"

enum { PLAYERS = 4 };

static stage shared;

static void in_background(void *(*run)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
    pthread_detach(thread);
}

static void open_shared(void) {
    falx_error *error = NULL;
    stage_open(&shared, falx_device_open(getenv("FALX_TEST_DEVICE"), &error), &error);
    stage_insist(true, error, "of the stage itself", 0);
}

static _Noreturn void *play_for_ever(void *first_seed) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_shared);
    for (uint64_t seed = (uintptr_t)first_seed;;) stage_play_any(&shared, &seed);
}

/* They make the first use of falx too. */
static void start_players(uint64_t *seed) {
    for (size_t i = 0; i < PLAYERS; i++) in_background(play_for_ever, (void *)test_random(seed));
}

/* From microseconds to tens of milliseconds, evenly over the orders of magnitude. */
static void dawdle(uint64_t *seed, unsigned most_bits) {
    uint64_t scale = 1U << (most_bits - test_random(seed) % 10);
    usleep((useconds_t)(scale / 2 + test_random(seed) % scale));
}

/* Every fourth run also writes a trace, and every tenth has to compile, as has PoCL. */
static void repeat(const char *scenario, uint64_t quick_runs) {
    /* ThreadSanitizer would linger for a second at each exit. */
    setenv("TSAN_OPTIONS", "atexit_sleep_ms=10", true);
    setenv("POCL_CACHE_DIR", scratch_path("pocl"), true);
    uint64_t runs = quick_runs * stress_number("FALX_TEST_TIMES", stress_is_long() ? 25 : 1);
    uint64_t first = stress_seed(), failures = 0;
    for (uint64_t run = 0; run < runs; run++) {
        setenv("SEED", formatted("%lu", first * runs + run), true);
        if (run % 10 == 9 || !run) assert_int_equal(shell("rm -rf pocl", NULL), 0);
        const char *setting = run % 10 == 9  ? stress_cold_cache()
                              : run % 4 == 3 ? formatted("FALX_TRACE=%s", scratch_path("trace"))
                                             : NULL;
        int status = child_finish(child_start(scenario, setting, -1));
        if (status) print_error("%s gave %d with SEED=%s\n", scenario, status, getenv("SEED"));
        failures += status != 0;
    }
    assert_int_equal(failures, 0);
}

/* ---- Exit ------------------------------------------------------------------------------------ */

static _Noreturn void exit_now(void) {
    stage_is_exiting = strncmp(stress_text("FALX_TEST_DEVICE"), "native_cpu", 10) != 0;
    exit(EXIT_SUCCESS);
}

static void exit_from_task(void *user, falx_error **error) {
    (void)user, (void)error;
    exit_now();
}

SCENARIO(exit_at_any_moment) {
    uint64_t seed = stress_number("SEED", 0);
    /* OpenCL's drivers get no warning of an exit from another thread than the main one. */
    bool from_task = seed % 3 == 0 && !strstr(stress_text("FALX_TEST_DEVICE"), "opencl");
    start_players(&seed);
    dawdle(&seed, 16);
    if (!from_task) exit_now();
    scenario_open();
    test_call(fixture.queue, exit_from_task, NULL, NULL);
    for (;;) pause();
}

TEST(gen_4_a_process_may_exit_at_any_moment) {
    stage_play_all(fixture.device); /* fills the cache */
    repeat("exit_at_any_moment", TEST_SANITIZED ? 12 : 40);
}

static void idle(void *user, falx_error **error) { (void)user, (void)error; }

/* No thread of the application's is in falx. Behind each host task, falx's own threads launch,
 * copy, wait for another context's events and give back memory and programs, and the optimiser
 * builds. */
SCENARIO(exit_with_work_pending) {
    enum { ROUNDS = 200, COUNT = 1 << 16 };
    static int seen[COUNT];
    uint64_t seed = stress_number("SEED", 0);
    scenario_open();
    open_shared();
    falx_program *program =
        falx_build(fixture.device,
                   SOURCE("kernel void add(global int *x) { x[get_global_id(0)] += 1; }"), &err);
    falx_buffer *x = falx_buffer_create(FALX_DESC(falx_buffer_desc, sizeof seen, seen), &err);
    const falx_launch_desc *add =
        FALX_DESC(falx_launch_desc, falx_program_kernel(program, "add", &err), {COUNT},
                  FALX_ARGS(falx_use(x, FALX_READ_WRITE)));
    falx_record_begin(fixture.queue, &err);
    for (int i = 0; i < 3; i++) falx_launch(fixture.queue, add, NULL, &err);
    falx_plan *plan = falx_record_end(fixture.queue, &err);
    for (int i = 0; i < ROUNDS; i++) {
        falx_event *event = NULL;
        test_call(fixture.queue, idle, NULL, NULL);
        falx_replay(fixture.queue, plan, NULL, &err);
        falx_buffer_read(fixture.queue, seen, x, 0, sizeof seen, FALX_SYNC(.event = &event), &err);
        falx_replay(shared.queue, shared.count, FALX_SYNC(FALX_AFTER(event)), &err);
        falx_event_release(event);
    }
    falx_plan_release(plan);
    falx_buffer_release(x, &err);
    assert_ok();
    dawdle(&seed, 18);
    exit(EXIT_SUCCESS);
}

TEST(gen_4_a_process_may_exit_while_falxs_threads_work) {
    if (!test_runs_kernels(fixture.device)) skip();
    repeat("exit_with_work_pending", TEST_SANITIZED ? 4 : 12);
}

static void play_and_release(void) {
    stage_play_all(shared.device);
    falx_error *error = NULL;
    if (!stage_close(&shared, &error) || error) _exit(EXIT_FAILURE);
}

/* Registered first, so that it runs after any handler of falx's or a driver's. */
SCENARIO(release_at_exit) {
    assert_int_equal(atexit(play_and_release), 0);
    open_shared();
    for (int i = 0; shared.count && i < 100; i++)
        shared.counted += falx_replay(shared.queue, shared.count, NULL, &err);
    assert_ok();
}

TEST(gen_4_an_exit_handler_may_use_and_release_everything) { repeat("release_at_exit", 4); }

/* ---- Fork ------------------------------------------------------------------------------------ */

static bool holds_a_socket(void) {
    struct stat status;
    for (int fd = STDERR_FILENO + 1; fd < 256; fd++)
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) return true;
    return false;
}

static void be_refused(void) {
    assert_false(holds_a_socket());
    for (size_t i = 0; shared.count && i < scene_count; i++) {
        scene_play(&scenes[i], &shared, i, &err);
        assert_error(FALX_RUNTIME, "forked");
    }
    stage_close(&shared, &err);
}

/* The sanitizers cannot follow threads that did not come along, nor let new ones start. */
static _Noreturn void be_forked_child(void) {
    alarm(60);
    falx_device *device = falx_device_open(getenv("FALX_TEST_DEVICE"), &err);
    if (!device) assert_error(FALX_RUNTIME, "forked");
    if (!device) be_refused();
    else if (!TEST_SANITIZED) stage_play_all(device);
    (TEST_SANITIZED ? _exit : exit)(EXIT_SUCCESS);
}

static void fork_once(void *user, falx_error **error) {
    (void)user, (void)error;
    pid_t child = fork();
    if (!child) be_forked_child();
    assert_int_equal(child_finish(child), 0);
}

SCENARIO(fork_at_any_moment) {
    uint64_t seed = stress_number("SEED", 0);
    closefrom(STDERR_FILENO + 1);
    start_players(&seed);
    for (int i = 0; i < 20; i++) {
        dawdle(&seed, 11);
        fork_once(NULL, NULL);
    }
    scenario_open();
    test_call(fixture.queue, fork_once, NULL, NULL);
    assert_drains(fixture.queue);
    stage_play_all(fixture.device);
}

TEST(gen_5_a_process_may_fork_at_any_moment) {
    repeat("fork_at_any_moment", TEST_SANITIZED ? 4 : 10);
}

static _Noreturn void *load_for_ever(void *unused) {
    (void)unused;
    for (;;) {
        falx_error *error = NULL;
        falx_program_release(falx_build(fixture.device, SOURCE("kernel void k(void) {}"), &error));
        stage_insist(true, error, "of a thread that loads code", 0);
    }
}

/* The child needs the dynamic linker's lists, both to load a library and to exit. */
SCENARIO(fork_while_code_is_loaded) {
    scenario_open();
    test_program("kernel void k(void) {}", NULL);
    for (size_t i = 0; i < PLAYERS; i++) in_background(load_for_ever, NULL);
    for (int i = 0; i < (stress_is_long() ? 10000 : 400); i++) {
        pid_t child = fork();
        if (!child) {
            alarm(60);
            exit(dlopen("libdl.so.2", RTLD_NOW) ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        assert_int_equal(child_finish(child), 0);
    }
}

TEST(gen_5_a_forked_child_finds_the_dynamic_linker_in_order) {
    if (TEST_SANITIZED) skip();
    assert_scenario(fork_while_code_is_loaded, NULL);
}

/* ---- Unloading ------------------------------------------------------------------------------- */

static void host_plugin(const char *setting, int loads) {
    const char *output = NULL;
    int status =
        shell(formatted("%s FALX_TEST_DEVICE=%s '%s' '%s' %d", setting, fixture.info->id,
                        build_path("tests/plugin_host"), build_path("tests/plugin.so"), loads),
              &output);
    assert_string_equal(output, "");
    assert_int_equal(status, 0);
}

TEST(gen_4_a_plugin_that_uses_falx_may_be_unloaded_and_loaded_again) { host_plugin("", 10); }

TEST(gen_4_a_plugins_constructor_and_destructor_may_use_falx) {
    host_plugin("PLUGIN_RUNS_WITHIN_LINKER=1", stress_is_long() ? 20 : 1);
}

/* ---- Hosts that make life hard --------------------------------------------------------------- */

static void play_all(size_t thread, void *user) {
    (void)thread, (void)user;
    for (int i = 0; i < (stress_is_long() ? 100 : 4); i++) stage_play_all(fixture.device);
}

static void play_in_this_host(void) {
    scenario_open();
    play_all(0, NULL);
    test_in_parallel(PLAYERS, play_all, NULL);
}

SCENARIO(ignoring_children) {
    signal(SIGCHLD, SIG_IGN);
    play_in_this_host();
    signal(SIGCHLD, SIG_DFL); /* for the leak checker */
}

TEST(a_host_may_ignore_its_children) { assert_scenario(ignoring_children, stress_cold_cache()); }

static _Noreturn void *print_for_ever(void *unused) {
    (void)unused;
    for (;; usleep(20))
        for (int fd = 0; fd <= STDERR_FILENO; fd++) (void)!write(fd, "to nobody, one hopes", 20);
}

/* What it prints must reach no memory, code or socket of falx's. */
SCENARIO(without_streams) {
    int spare = dup(STDERR_FILENO); /* so that a failure can still be told */
    if (spare < 0 || !(stderr = fdopen(spare, "w"))) abort();
    setvbuf(stderr, NULL, _IONBF, 0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) close(fd);
    /* ThreadSanitizer takes such a write for a race with whoever gets that number. */
    if (!TEST_SANITIZED) in_background(print_for_ever, NULL);
    play_in_this_host();

    const falx_alloc_desc *shareable =
        FALX_DESC(falx_alloc_desc, NULL, FALX_MEMORY_DEVICE, 4, .flags = FALX_ALLOC_SHAREABLE);
    int *x = falx_alloc_with(fixture.device, shareable, &err);
    test_store(fixture.queue, x, 7, NULL);
    assert_drains(fixture.queue);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) assert_int_equal(write(fd, "oops", 4), -1);
    /* Nor could it if one of the shared files did get such a number. */
    falx_signal *signal = falx_signal_create(fixture.device, &err);
    for (int fd = 0; fd < 256; fd++)
        if (MAX(fcntl(fd, F_GET_SEALS), 0) & F_SEAL_GROW)
            assert_int_equal(write(fd, "oops", 4), -1);
    falx_signal_release(signal);
    assert_int_equal(*(int *)test_download(x, sizeof *x), 7);
    falx_free(x, &err);
}

TEST(a_host_may_close_its_standard_streams_and_still_print) {
    assert_scenario(without_streams, stress_cold_cache());
}

/* Writing past the limit would raise SIGXFSZ. */
SCENARIO(with_small_files) {
    scenario_open();
    falx_graph *graph = test_graph(0);
    for (int i = 0; i < 100; i++) node_empty(graph, NULL);
    const char *path = stress_text("DRAWING");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, RLIM_INFINITY}), 0);
    assert_refused(falx_graph_write_dot(graph, path, false, &err), FALX_INVALID, "File too large");
    assert_int_equal(access(path, F_OK), -1);
}

TEST(a_drawing_that_does_not_fit_is_an_error_and_leaves_no_part) {
    assert_scenario(with_small_files, formatted("DRAWING=%s", scratch_path("graph.dot")));
}

static atomic_int interruptions;
static void note_interruption(int number) { (void)number, interruptions++; }

static void play_interrupted(size_t thread, void *user) {
    timer_t timer;
    struct sigevent event = {.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) ||
        timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 1}}, NULL))
        abort();
    play_all(thread, user);
    timer_delete(timer);
}

/* Without SA_RESTART, so that each wait that a signal meets fails with EINTR. */
SCENARIO(interrupted) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_interruption}, NULL);
    scenario_open();
    play_interrupted(0, NULL);
    test_in_parallel(PLAYERS, play_interrupted, NULL);
    assert_true(interruptions > 100);
}

TEST(signals_may_interrupt_any_wait) { assert_scenario(interrupted, stress_cold_cache()); }

static void play_on_one_cpu(void) {
    unsetenv("FALX_THREADS");
    play_in_this_host();
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_int_equal(fixture.info->compute_units, 1);
}

SCENARIO(on_one_core) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    play_on_one_cpu();
}

TEST(one_core_is_enough) { assert_scenario(on_one_core, NULL); }

/* Answers as Linux does where a machine could be given 8,192 cores. */
SCENARIO(with_room_for_many_cores) {
    struct sock_filter rule[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_sched_getaffinity, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JGE, CPU_ALLOC_SIZE(8192), 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {COUNT_OF(rule), rule};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    assert_int_equal(sched_getaffinity(0, sizeof(cpu_set_t), &(cpu_set_t){0}), -1);
    scenario_open();
    stage_play_all(fixture.device);
}

TEST(a_machine_may_have_more_cores_than_a_cpu_set_t) {
    assert_scenario(with_room_for_many_cores, NULL);
}

SCENARIO(within_a_quota) {
    assert_int_equal(shell(formatted("echo %d > \"$CGROUP/cgroup.procs\"", getpid()), NULL), 0);
    play_on_one_cpu();
}

/* The group is a new one inside this process's own, in either version of the interface. */
TEST(a_quota_of_one_cpu_is_enough) {
    static const char make_group[] =
        "v1=$(sed -n -E 's/^[0-9]+:([a-z,]*,)?cpu(,[a-z,]*)?:/\\/cpu/p' /proc/self/cgroup);"
        "g=/sys/fs/cgroup${v1:-$(sed -n 's/^0:://p' /proc/self/cgroup)}/falx-test-$$;"
        "mkdir $g || exit;"
        "if test -n \"$v1\"; then cat $g/cpu.cfs_period_us > $g/cpu.cfs_quota_us;"
        "else echo 100000 100000 > $g/cpu.max; fi && printf %s $g || ! rmdir $g";
    const char *group = NULL;
    if (shell(make_group, &group)) {
        print_message("skipped, as no cgroup can be made: %s", group);
        skip();
    }
    int status = child_finish(child_start("within_a_quota", formatted("CGROUP=%s", group), -1));
    /* A compiler that it started may take a moment to follow it. */
    assert_int_equal(
        shell(formatted("timeout 60 sh -c 'until rmdir %s; do sleep 0.1; done'", group), NULL), 0);
    assert_int_equal(status, 0);
}
