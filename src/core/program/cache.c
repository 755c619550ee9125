/* One folder with a file for each answer, shared by any number of processes without a lock.
 *
 * An entry is written under a draft's name and then renamed, and its checksum covers its key, so a
 * reader gets the right answer or none. Entries are machine code, so the folder must be the user's
 * own and closed to others. It may hold other files, which are never touched.
 *
 * Listing the folder on each store would be slow. So each store appends a byte per block to a tally
 * file, whose size then tells when to list the folder and evict what has gone unused longest. */
#include "core/program/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/setting.h"
#include "base/sync.h"
#include "core/object.h"

#define SUFFIX ".falx"
#define TALLY "falx.tally"
#define BLOCK (4 * KIB)
enum {
    KEY_DIGITS = 32,
    NAME_BYTES = 96,
    DEFAULT_LIMIT_MIB = 1024,
    TOUCH_SECONDS = 60, /* how stale an entry's time of last use may be */
};

/* ---- The folder ------------------------------------------------------------------------------ */

static struct {
    char folder[PATH_MAX]; /* absolute, or empty if there is none */
    uint64_t limit;
    bool bad_limit;
} settings;

static void choose_folder(const char *parent, const char *name) {
    int length = snprintf(settings.folder, sizeof settings.folder, "%s%s%s", parent,
                          *parent ? "/" : "", name);
    if (length >= PATH_MAX) settings.folder[0] = '\0';
}

static bool read_limit(uint32_t *mib, falx_error **err) {
    return setting_number("FALX_CACHE_MIB", 0, UINT32_MAX, mib, err);
}

static void read_settings(void) {
    const char *chosen = setting_text("FALX_CACHE_DIR");
    const char *caches = setting_text("XDG_CACHE_HOME");
    const char *home = setting_text("HOME");
    char here[PATH_MAX];
    if (chosen) choose_folder(*chosen != '/' && getcwd(here, sizeof here) ? here : "", chosen);
    else if (caches && *caches == '/') choose_folder(caches, "falx");
    else if (home) choose_folder(home, ".cache/falx");

    uint32_t mib = DEFAULT_LIMIT_MIB;
    settings.bad_limit = !read_limit(&mib, NULL);
    settings.limit = mib * MIB;
}

bool cache_check(falx_error **err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return !settings.bad_limit || read_limit(&(uint32_t){0}, err);
}

static void make_folders(void) {
    char path[PATH_MAX];
    memcpy(path, settings.folder, sizeof path);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    mkdir(path, S_IRWXU);
}

static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static falx_code code_of_refusal(void) {
    return errno_is_passing() ? FALX_RUNTIME : FALX_PERMISSION;
}

/* -1 if it cannot be used, with FALX_NOT_FOUND if it does not exist. */
static int open_folder(falx_error **err) {
    if (!cache_check(err)) return -1;
    if (!*settings.folder) {
        error_format(err, FALX_RUNTIME, "there is no folder for the cache; set FALX_CACHE_DIR");
        return -1;
    }
    int folder = open(settings.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) != 0)
        (void)fail_errno(err, errno == ENOENT ? FALX_NOT_FOUND : code_of_refusal(),
                         "cannot open the cache, %s", settings.folder);
    else if (is_private(&status)) return folder;
    else
        error_format(err, FALX_PERMISSION, "the cache is not used, as other users can write to %s",
                     settings.folder);
    if (folder >= 0) close(folder);
    return -1;
}

/* ---- Listing and evicting -------------------------------------------------------------------- */

typedef struct entry {
    char name[NAME_BYTES];
    uint64_t bytes;
    uint64_t used_ns;
} entry;

typedef struct listing {
    entry *entries;
    size_t count;
    uint64_t bytes;
} listing;

/* Drafts count too, so that one left by a killed process goes in its turn. */
static int is_entry(const struct dirent *file) {
    return strspn(file->d_name, "0123456789abcdef") == KEY_DIGITS &&
           strlen(file->d_name) < NAME_BYTES &&
           strncmp(file->d_name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) == 0;
}

static bool list(int folder, listing *found, falx_error **err) {
    struct dirent **files = NULL;
    int count = scandirat(folder, ".", &files, is_entry, NULL);
    if (count < 0) return fail_errno(err, FALX_RUNTIME, "cannot list %s", settings.folder);
    found->entries = calloc((size_t)count + 1, sizeof *found->entries);
    for (int i = 0; i < count; i++) {
        struct stat status;
        if (found->entries && !fstatat(folder, files[i]->d_name, &status, AT_SYMLINK_NOFOLLOW)) {
            entry *e = &found->entries[found->count++];
            memcpy(e->name, files[i]->d_name, strlen(files[i]->d_name));
            e->bytes = align_up((uint64_t)status.st_size, BLOCK);
            e->used_ns =
                (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
            found->bytes += e->bytes;
        }
        free(files[i]);
    }
    free((void *)files);
    return found->entries || fail_memory(err);
}

static int compare_use(const void *a, const void *b) {
    uint64_t first = ((const entry *)a)->used_ns, second = ((const entry *)b)->used_ns;
    return (first > second) - (first < second);
}

/* Goes well below the limit, so that the next listing is far off. */
static void evict(int folder, int tally) {
    listing found = {0};
    if (!list(folder, &found, NULL)) return;
    uint64_t goal = found.bytes > settings.limit ? settings.limit / 4 * 3 : found.bytes;
    qsort(found.entries, found.count, sizeof *found.entries, compare_use);
    for (size_t i = 0; i < found.count && found.bytes > goal; i++) {
        unlinkat(folder, found.entries[i].name, 0);
        found.bytes -= found.entries[i].bytes;
    }
    uint64_t blocks = found.bytes / BLOCK;
    if (blocks > file_size_limit() || ftruncate(tally, (off_t)blocks)) unlinkat(folder, TALLY, 0);
    free(found.entries);
}

/* `filler` is any memory of at least `blocks` bytes. */
static void add_to_tally(int folder, const void *filler, size_t blocks) {
    int tally =
        openat(folder, TALLY, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
               S_IRUSR | S_IWUSR);
    if (tally < 0) return;
    /* write_all must know where it writes. */
    bool added = lseek(tally, 0, SEEK_END) >= 0 && write_all(tally, filler, blocks);
    off_t total = added ? lseek(tally, 0, SEEK_CUR) : 0;
    /* A new tally knows nothing of the entries that may be there. */
    if (total <= (off_t)blocks || (uint64_t)total * BLOCK > settings.limit) evict(folder, tally);
    close(tally);
}

/* ---- Entries --------------------------------------------------------------------------------- */

static void name_entry(char name[NAME_BYTES], digest key) {
    snprintf(name, NAME_BYTES, "%016" PRIx64 "%016" PRIx64 SUFFIX, key.high, key.low);
}

static digest checksum(digest key, blob encoded) {
    return digest_join(key, digest_of(encoded.data, encoded.bytes));
}

static bool read_entry(digest key, blob *content) {
    char name[NAME_BYTES];
    name_entry(name, key);
    int folder = open_folder(NULL);
    if (folder < 0) return false;
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(folder);
    if (fd < 0) return false;
    struct stat status;
    bool ok =
        fstat(fd, &status) == 0 && is_private(&status) && blob_read(content, fd, settings.limit);
    if (ok && status.st_mtime < time(NULL) - TOUCH_SECONDS) futimens(fd, NULL);
    close(fd);
    return ok;
}

static bool is_current(const answer *reply) {
    for (uint32_t i = 0; i < reply->dependency_count; i++) {
        const dependency *d = &reply->dependencies[i];
        errno = 0;
        /* A header that cannot be read just now looks like one that is absent. */
        if (!digest_equal(dependency_content(d->path), d->content) || errno_is_passing())
            return false;
    }
    return true;
}

bool cache_find(digest key, arena *memory, answer *reply) {
    blob content;
    digest stored;
    if (!read_entry(key, &content) || !arena_adopt(memory, content.data, NULL) ||
        content.bytes < sizeof stored)
        return false;
    memcpy(&stored, content.data, sizeof stored);
    blob encoded = {content.data + sizeof stored, content.bytes - sizeof stored};
    return digest_equal(checksum(key, encoded), stored) &&
           wire_decode(layout_answer, reply, memory, encoded, NULL) && is_current(reply);
}

static bool write_entry(int folder, digest key, blob encoded) {
    char name[NAME_BYTES];
    char draft[2 * NAME_BYTES];
    name_entry(name, key);
    snprintf(draft, sizeof draft, "%s.%d.%" PRIx64, name, gettid(), clock_now());
    int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) return false;
    digest sum = checksum(key, encoded);
    bool ok = write_all(fd, &sum, sizeof sum) && write_all(fd, encoded.data, encoded.bytes);
    ok = close(fd) == 0 && ok && renameat(folder, draft, folder, name) == 0;
    if (!ok) unlinkat(folder, draft, 0);
    return ok;
}

void cache_store(digest key, const answer *reply) {
    int folder = open_folder(NULL);
    if (folder < 0) {
        make_folders();
        folder = open_folder(NULL);
    }
    if (folder < 0) return;
    arena scratch = {0};
    blob encoded = {0};
    bool ok = wire_encode(layout_answer, reply, &scratch, &encoded, NULL);
    size_t blocks = divide_up(sizeof(digest) + encoded.bytes, BLOCK);
    if (ok && blocks * BLOCK <= settings.limit / 2 && write_entry(folder, key, encoded))
        add_to_tally(folder, encoded.data, blocks);
    arena_free(&scratch);
    close(folder);
}

/* ---- The public calls ------------------------------------------------------------------------ */

/* A folder that does not exist yet is an empty one, with a descriptor of -1. */
static bool open_and_list(int *folder, listing *found, falx_error **err) {
    if (!call_allowed(err)) return false;
    falx_error *error = NULL;
    *folder = open_folder(&error);
    if (*folder >= 0) return list(*folder, found, err);
    if (falx_error_code(error) != FALX_NOT_FOUND) return error_move(err, error);
    falx_error_free(error);
    return true;
}

bool falx_cache_usage(const char **folder, uint64_t *entries, uint64_t *bytes, uint64_t *limit,
                      falx_error **err) {
    int fd = -1;
    listing found = {0};
    bool ok = open_and_list(&fd, &found, err);
    free(found.entries);
    if (fd >= 0) close(fd);
    if (!ok) return false;
    if (folder) *folder = settings.folder;
    if (entries) *entries = found.count;
    if (bytes) *bytes = found.bytes;
    if (limit) *limit = settings.limit;
    return true;
}

bool falx_cache_clear(falx_error **err) {
    int folder = -1;
    listing found = {0};
    bool ok = open_and_list(&folder, &found, err);
    for (size_t i = 0; ok && i < found.count; i++)
        if (unlinkat(folder, found.entries[i].name, 0) && errno != ENOENT)
            ok = fail_errno(err, code_of_refusal(), "cannot remove %s/%s", settings.folder,
                            found.entries[i].name);
    free(found.entries);
    if (folder < 0) return ok;
    unlinkat(folder, TALLY, 0);
    close(folder);
    return ok;
}
