/* One cache for many processes, while everything goes wrong with it. */
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/digest.h"
#include "stress/support/stress.h"

enum { WORKERS = 8, PROGRAMS = 3, PATIENCE_SECONDS = 800 };

static falx_program *build_returning(uint64_t value) {
    return falx_build(fixture.device, SOURCE(formatted(RETURNING("", "%lu"), value)), &err);
}

static int64_t result_of_building(uint64_t value) {
    return result_of(test_keep_program(build_returning(value)));
}

/* ---- Workers --------------------------------------------------------------------------------- */

static atomic_bool killing;

/* Kills this process's own compiler at some point of its work: alone, or with its tools. */
static _Noreturn void *kill_compilers(void *path) {
    for (uint64_t seed = (uint64_t)getpid();;) {
        uint64_t scale = 4000U << test_random(&seed) % 7;
        usleep((useconds_t)(test_random(&seed) % scale));
        blob children;
        if (!killing || !blob_read_path(&children, path, MIB)) continue;
        pid_t child = (pid_t)strtol(children.data, NULL, 10);
        if (child > 0) kill(test_random(&seed) % 2 ? child : -child, SIGKILL);
        blob_free(&children);
    }
}

SCENARIO(worker) {
    alarm(PATIENCE_SECONDS);
    /* Even for root, a read-only folder must be one. */
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    assert_int_equal(
        syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, none),
        0);
    scenario_open();
    pthread_t killer;
    assert_int_equal(pthread_create(&killer, NULL, kill_compilers,
                                    strdup(formatted("/proc/self/task/%d/children", gettid()))),
                     0);
    uint64_t seed = stress_number("SEED", 0), killed = 0, builds = stress_is_long() ? 400 : 10;
    for (uint64_t i = 0; i < builds; i++) {
        uint64_t value = test_random(&seed) % PROGRAMS;
        killing = i % 4 == 0;
        falx_program *program = build_returning(value);
        killing = false;
        /* A kill that was decided on during the last build may hit this one. */
        if (!program) assert_error(FALX_BUILD, "Killed");
        else assert_int_equal(result_of(test_keep_program(program)), value);
        killed += !program;
        usleep(20000);
    }
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    dprintf(CHILD_SOCKET, "%lu %lu\n", builds, killed);
}

/* ---- Havoc ----------------------------------------------------------------------------------- */

static void damage_an_entry(uint64_t *seed) {
    glob_t files;
    if (glob("*", 0, NULL, &files)) return;
    const char *name = files.gl_pathv[test_random(seed) % files.gl_pathc];
    struct stat status;
    if (stat(name, &status) == 0)
        (void)!truncate(name, (off_t)(test_random(seed) % (uint64_t)(status.st_size + 1)));
    globfree(&files);
}

static void fill_the_disk(void) {
    int fd = open("filler", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    static const char block[4 * KIB];
    while (write(fd, block, sizeof block) > 0) continue;
    close(fd);
}

/* In the cache's folder, which is a small disk of its own if `mounted`. */
static void wreak_havoc(uint64_t turn, bool mounted, uint64_t *seed) {
    const char *folder = stress_text("FALX_CACHE_DIR");
    damage_an_entry(seed);
    switch (turn % 6) {
    case 1: assert_int_equal(chmod(folder, S_IRUSR | S_IXUSR), 0); break;
    case 2: assert_int_equal(chmod(folder, S_IRWXU), 0); break;
    case 3:
        if (mounted) fill_the_disk();
        break;
    case 4:
        unlink("filler");
        /* This is refused while a worker has a file open for writing. */
        if (mounted) mount(NULL, folder, NULL, MS_REMOUNT | MS_RDONLY, NULL);
        break;
    case 5:
        if (mounted) assert_int_equal(mount(NULL, folder, NULL, MS_REMOUNT, NULL), 0);
        break;
    default: break;
    }
}

SCENARIO(crowd) {
    alarm(PATIENCE_SECONDS);
    const char *folder = stress_text("FALX_CACHE_DIR");
    bool mounted = getenv("MOUNT") != NULL;
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    if (mounted) assert_int_equal(mount("cache", folder, "tmpfs", 0, "size=256k,mode=700"), 0);
    int report = open("report", O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
    assert_int_equal(chdir(folder), 0);

    uint64_t seed = stress_seed(), turn = 0;
    for (int i = 0; i < WORKERS; i++)
        child_start("worker", formatted("SEED=%lu", test_random(&seed)), report);
    for (int left = WORKERS, status = 0; left || turn % 6; usleep(60000)) {
        wreak_havoc(turn++, mounted, &seed);
        for (; left && waitpid(-1, &status, WNOHANG) > 0; left--) assert_int_equal(status, 0);
    }

    /* It has healed, and a draft that could not be removed goes with the rest. */
    scenario_open();
    for (uint64_t value = 0; value < PROGRAMS; value++) result_of_building(value);
    setenv("PATH", "/nowhere", true);
    for (uint64_t value = 0; value < PROGRAMS; value++)
        assert_int_equal(result_of_building(value), value);
    assert_true(falx_cache_clear(&err));
    assert_int_equal(glob("*", 0, NULL, &(glob_t){0}), GLOB_NOMATCH);
}

TEST_ONCE(prg_11_eight_processes_share_a_cache_whatever_happens_to_it) {
    bool mounts = shell("unshare -rm mount -t tmpfs cache .", NULL) == 0;
    if (!mounts) print_message("without user namespaces, the disk is never full\n");
    const char *output = NULL;
    int status = shell(
        formatted("ONEAPI_DEVICE_SELECTOR=native_cpu:0 FALX_CACHE_DIR=$PWD/crowded %s '%s' "
                  "--scenario crowd && awk '{ b += $1; k += $2 } END { print b \" builds, \" k "
                  "\" of them killed\"; exit !k }' report",
                  mounts ? "MOUNT=1 unshare -rm" : "", build_path("tests/stress_cache")),
        &output);
    print_message("%s", output);
    assert_int_equal(status, 0);
}

/* ---- Other users ----------------------------------------------------------------------------- */

static char *only_entry(const char *folder) {
    glob_t files;
    assert_int_equal(glob(formatted("%s/*.falx", folder), 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    char *path = formatted("%s", files.gl_pathv[0]);
    globfree(&files);
    return path;
}

/* Leaves the code that returns 2 under the name, and with the checksum, of that which returns 1. */
static const char *swap_code(const char *folder) {
    result_of_building(2);
    blob other = file_content(only_entry(folder));
    assert_true(falx_cache_clear(&err));
    result_of_building(1);
    char *path = only_entry(folder), *name = formatted("%s", strrchr(path, '/') + 1);
    digest key = {strtoull(name + 16, NULL, 16), (name[16] = '\0', strtoull(name, NULL, 16))};
    digest sum = digest_join(key, digest_of(other.data + sizeof sum, other.bytes - sizeof sum));
    memcpy(other.data, &sum, sizeof sum);
    scratch_bytes("swapped", other.data, other.bytes);
    return path;
}

static int64_t result_after(const char *entry, const char *change) {
    assert_int_equal(shell(formatted("e='%s'; d=${e%%/*}; rm -rf \"$d\" && mkdir -m 700 \"$d\" && "
                                     "install -m 600 swapped \"$e\" && %s",
                                     entry, change),
                           NULL),
                     0);
    return result_of_building(1);
}

SCENARIO(among_others) {
    static const char *const changes[] = {
        "chmod g+w \"$d\"",
        "chmod o+w \"$d\"",
        "chmod 1777 \"$d\"",
        "chmod g+w \"$e\"",
        "chmod o+w \"$e\"",
        "ln -sf \"$PWD/swapped\" \"$e\"",
        /* Only root can make the last two. */
        "chown 1 \"$d\"",
        "chown 1 \"$e\"",
    };
    scenario_open();
    const char *entry = swap_code(stress_text("FALX_CACHE_DIR"));
    assert_int_equal(result_after(entry, "true"), 2);
    for (size_t i = 0; i < COUNT_OF(changes) - (geteuid() ? 2 : 0); i++)
        assert_int_equal(result_after(entry, changes[i]), 1);
}

TEST_ONCE(prg_11_code_that_another_user_could_have_written_is_not_loaded) {
    setenv("ONEAPI_DEVICE_SELECTOR", "native_cpu:0", true);
    assert_scenario(among_others, stress_cold_cache());
}

/* A write at the limit would raise SIGXFSZ. */
SCENARIO(limited_files) {
    enum { LIMIT = 200000 };
    scenario_open();
    result_of_building(1);
    assert_int_equal(truncate(formatted("%s/falx.tally", stress_text("FALX_CACHE_DIR")), LIMIT), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, LIMIT}), 0);
    assert_int_equal(result_of_building(2), 2);
}

TEST_ONCE(prg_11_a_limit_on_the_size_of_files_does_not_end_the_process) {
    assert_scenario(limited_files, stress_cold_cache());
}
