/* Source that includes headers is first made whole, and what gets compiled is that text, so a saved
 * binary and its native code always agree.
 *
 * The cache must notice a header that changes, and also a new file that would be found before it.
 * So the dependencies are all the places where clang looked, whether or not it found a file. */
#include <libgen.h>
#include <regex.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/sync.h"
#include "compiler/front/front.h"

/* Errs towards a match, which only costs time. */
#define MAY_INCLUDE "#[[:space:]\\]*(inc|imp|/\\*)|__has_include"
/* What these depend on leaves no trace in clang's list of headers. */
#define UNTRACKED "#[[:space:]]*embed|__has_include|__has_embed|__DATE__|__TIME"

typedef struct search {
    const char **roots; /* the includer's folder, the overlay, the main file's, then those of -I */
    int64_t start;
    answer *reply;
} search;

static bool matches(const char *text, const char *pattern) {
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB)) abort();
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * (int64_t)SECOND + time.tv_nsec;
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return nanoseconds(time);
}

/* Files are stamped by a clock that ticks every few milliseconds. After its next tick, a header
 * that was just written can be told from one that is written while clang runs. */
static int64_t await_tick(void) {
    enum { MAX_POLLS = 200 }; /* in case the clock is set back */
    int64_t now = read_clock(CLOCK_REALTIME);
    for (int i = 0; i < MAX_POLLS && read_clock(CLOCK_REALTIME_COARSE) <= now; i++)
        thread_sleep(100 * MICROSECOND);
    return read_clock(CLOCK_REALTIME_COARSE);
}

static bool may_have_changed_since(const char *path, int64_t start) {
    struct stat status;
    return stat(path, &status) == 0 ? nanoseconds(status.st_ctim) >= start : errno_is_passing();
}

/* What is in the overlay is in the request. */
static void depend_on(search *s, char *path) {
    static struct {
        char *key;
    } *seen;
    if (starts_with(path, OVERLAY_FOLDER "/") || shgeti(seen, path) >= 0) return;
    shputs(seen, (typeof(*seen)){path});
    errno = 0;
    digest content = dependency_content(path);
    /* Either way clang may have read something other than what was just hashed. */
    if (errno_is_passing() || may_have_changed_since(path, s->start)) s->reply->fleeting = true;
    arrput(s->reply->dependencies, ((dependency){path, content}));
    s->reply->dependency_count++;
}

static void depend_on_first_roots(search *s, size_t count, const char *spelling) {
    for (size_t i = 0; i < count; i++) depend_on(s, text_format("%s/%s", s->roots[i], spelling));
}

/* clang gives only the path that it found, so each root that could have led there counts. */
static void depend_on_search(search *s, char *path) {
    depend_on(s, path);
    bool explained = false;
    for (size_t i = 0; i < arrlenu(s->roots); i++) {
        size_t length = strlen(s->roots[i]);
        while (length && s->roots[i][length - 1] == '/') length--;
        if (strncmp(path, s->roots[i], length) != 0 || path[length] != '/') continue;
        depend_on_first_roots(s, i, path + length + 1);
        explained = true;
    }
    /* One of clang's own headers, or a folder that clang knows by another spelling. */
    for (const char *slash = path; !explained && (slash = strchr(slash, '/'));)
        depend_on_first_roots(s, arrlenu(s->roots), ++slash);
}

static void unescape(char *text) {
    char *to = text;
    for (; *text; text++, to++) {
        bool escaped = text[0] == '\\' && text[1];
        text += escaped;
        *to = escaped && *text == 'n' ? '\n' : *text;
    }
    *to = '\0';
}

/* Takes a line of clang's -H, which is a dot for each level of nesting, a space and a path. */
static bool follow(search *s, char *line, const char ***includers) {
    size_t depth = strspn(line, ".");
    if (!depth || line[depth] != ' ' || depth > arrlenu(*includers)) return false;
    char *path = line + depth + 1;
    unescape(path);
    while (arrlenu(*includers) > depth) (void)arrpop(*includers);
    s->roots[0] = (*includers)[depth - 1];
    depend_on_search(s, path);
    arrput(*includers, dirname(text_format("%s", path)));
    return true;
}

/* clang names each header as it enters it, long before it would be through a huge one. */
static void *watch_sizes(void *names) {
    char *path = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&path, &room, names)) > 0;) {
        struct stat status;
        path[length - 1] = '\0';
        unescape(path);
        if (stat(path, &status) == 0 && (size_t)status.st_size > MAX_CODE_BYTES)
            front_give_up(FALX_INVALID, text_format("%s: it is over the limit of %zu MiB", path,
                                                    MAX_CODE_BYTES / MIB));
    }
    free(path);
    fclose(names);
    return NULL;
}

/* Returns the descriptor for clang to write to, or -1. */
static int start_watching_sizes(falx_error **err) {
    int ends[2];
    FILE *names = pipe(ends) == 0 ? fdopen(ends[0], "r") : NULL;
    if (!names) return fail_errno(err, FALX_RUNTIME, "cannot make a pipe for clang"), -1;
    return thread_start("falx-headers", 0, watch_sizes, names, err) ? ends[1] : -1;
}

/* Tells clang and the search alike where to look. */
static void add_roots(search *s, const unit *source, const build_options *options,
                      const char ***arguments) {
    arrput(s->roots, NULL);
    arrput(s->roots, OVERLAY_FOLDER);
    arrput(*arguments, "-iquote" OVERLAY_FOLDER);
    arrput(*arguments, "-I" OVERLAY_FOLDER);
    arrput(s->roots, source->folder);
    arrput(*arguments, text_format("-iquote%s", source->folder));
    for (size_t i = 0; i < arrlenu(options->folders); i++) {
        arrput(s->roots, options->folders[i]);
        arrput(*arguments, text_format("-I%s", options->folders[i]));
    }
}

static bool rewrite_includes(search *s, const unit *source, const build_options *options,
                             blob *text, blob *messages, falx_error **err) {
    static const char *const listing[] = {"-E", "-frewrite-includes",      "-w",
                                          "-H", "-fshow-skipped-includes", "-sys-header-deps"};
    const char **extra = NULL;
    for (size_t i = 0; i < COUNT_OF(listing); i++) arrput(extra, listing[i]);
    add_roots(s, source, options, &extra);
    int *files = NULL;
    const char *overlay = overlay_create(source, &files, err);
    int names = overlay ? start_watching_sizes(err) : -1;
    bool ok = names >= 0;
    if (ok) {
        arrput(files, names);
        arrput(extra, overlay);
        arrput(extra, "-header-include-file");
        arrput(extra, text_format("/proc/self/fd/%d", names));
        arrput(extra, OVERLAY_SOURCE);
        arrput(extra, NULL);
        s->start = await_tick();
        ok = clang_run(source->name, source->code, options, extra, text, messages, err);
    }
    for (size_t i = 0; i < arrlenu(files); i++) close(files[i]);
    return ok;
}

bool includes_resolve(const unit *source, const build_options *options, blob *whole, answer *reply,
                      falx_error **err) {
    if (matches(source->code.data, UNTRACKED) || matches(source->options, UNTRACKED))
        reply->fleeting = true;
    if (!*source->folder || !matches(source->code.data, MAY_INCLUDE)) return true;

    search s = {.reply = reply};
    blob text = {0};
    blob messages = {0};
    bool ok = rewrite_includes(&s, source, options, &text, &messages, err);
    const char **includers = NULL;
    arrput(includers, OVERLAY_FOLDER);
    for (char *line, *rest = messages.data; (line = strsep(&rest, "\n"));)
        if (!follow(&s, line, &includers) && *line) fprintf(stderr, "%s\n", line);
    if (!ok || !clang_remove_prologue(text, whole, err)) return false;
    if (matches(whole->data, UNTRACKED)) reply->fleeting = true;
    return true;
}
