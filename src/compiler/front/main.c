/* The compiler's process: it serves one request of the library's, or one typed by hand. */
#include <dlfcn.h>
#include <libgen.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/setting.h"
#include "base/sync.h"
#include "compiler/front/front.h"
#include "compiler/tool.h"

enum { DEFAULT_MEMORY_MIB = 8192 };

static const char usage[] =
    "This program is started by libfalx; the command for users is `falx compile`.\n"
    "To look at the compiler's work:\n"
    "\n"
    "    falx-compiler linked|prepared|code TARGET OPTIONS FILE... > OUTPUT\n"
    "\n"
    "TARGET is sse4.2, avx2, avx512, sm_NN, spirv or driver. OPTIONS is one argument, maybe "
    "empty.\n"
    "Files that end in .spv are SPIR-V. The facts about each kernel go to standard error.\n";

/* ---- Building -------------------------------------------------------------------------------- */

typedef struct front_end {
    const request *asked;
    answer *reply;
    falx_error *error;
} front_end;

static bool compile_source(unit *u, blob *whole, answer *reply, falx_error **err) {
    static const char *const emit[] = {"-emit-llvm-bc", "-", NULL};
    build_options options;
    if (!options_parse(u->options, &options, err)) return false;
    if (u->format != FORMAT_SOURCE || u->bitcode.bytes) return true;
    return (includes_resolve(u, &options, whole, reply, err) &&
            clang_run(u->name, whole->data ? *whole : u->code, &options, emit, &u->bitcode, NULL,
                      err)) ||
           fail_while(err, "%s", u->name);
}

static void *run_front_end(void *argument) {
    front_end *f = argument;
    for (const part *p = f->asked->parts; p < f->asked->parts + f->asked->part_count; p++) {
        for (size_t i = 0; i < p->unit_count; i++) {
            unit_result result = {0};
            if (!compile_source(&p->units[i], &result.whole_source, f->reply, &f->error))
                return NULL;
            if (p == f->asked->parts) arrput(f->reply->units, result);
        }
    }
    f->reply->unit_count = f->asked->parts->unit_count;
    return NULL;
}

static bool build(const request *asked, build_stop stop, answer *reply, falx_error **err) {
    front_end f = {asked, reply, NULL};
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, run_front_end, &f)))
        return fail_errno(err, FALX_RUNTIME, "the compiler cannot start a thread");
    void *module = dlopen(tool_private_path(STAGES_FILE), RTLD_LAZY);
    const stages *loaded = module ? dlsym(module, STAGES_SYMBOL) : NULL;
    if (pthread_tryjoin_np(thread, NULL) != 0) {
        if (loaded) loaded->warm_up(asked->goal);
        pthread_join(thread, NULL);
    }
    if (!loaded) return fail(err, FALX_RUNTIME, "the compiler cannot load: %s", dlerror());
    return error_move(err, f.error) && loaded->build(asked, stop, reply, err);
}

/* ---- Serving --------------------------------------------------------------------------------- */

/* The library starts the compiler in a process group of its own, which ends if nobody listens. */
static void *watch_library(void *unused) {
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, -1));
    kill(-getpid(), SIGKILL);
    return unused;
}

/* A few lines of macros can ask for all the memory there is. Tools inherit the limit. It counts
 * from what is mapped already, which is vast under a sanitizer. */
static bool limit_memory(falx_error **err) {
    uint32_t mib = DEFAULT_MEMORY_MIB;
    blob status;
    struct rlimit limit;
    if (!setting_number("FALX_BUILD_MIB", 1, UINT32_MAX, &mib, err)) return false;
    if (!blob_read_path(&status, "/proc/self/status", MIB) || getrlimit(RLIMIT_DATA, &limit))
        return fail_errno(err, FALX_RUNTIME, "cannot limit the compiler's memory");
    const char *used = strstr(status.data, "VmData:");
    uint64_t used_kib = used ? strtoull(used + strlen("VmData:"), NULL, 10) : 0;
    limit.rlim_cur = MIN(limit.rlim_cur, used_kib * KIB + mib * MIB);
    return setrlimit(RLIMIT_DATA, &limit) == 0 ||
           fail_errno(err, FALX_RUNTIME, "cannot limit the compiler's memory");
}

/* The library reads the first answer, from whichever thread. */
static bool send_encoded(blob encoded) {
    static lock guard;
    uint64_t length = encoded.bytes;
    lock_acquire(&guard);
    bool sent = write_all(STDOUT_FILENO, &length, sizeof length) &&
                write_all(STDOUT_FILENO, encoded.data, encoded.bytes);
    lock_release(&guard);
    return sent;
}

static bool encode(const answer *reply, blob *encoded, falx_error **err) {
    return wire_encode(layout_answer, reply, &(arena){0}, encoded, err);
}

static bool serving;

static _Noreturn void end_with(blob encoded, const char *message) {
    if (serving && encoded.data && send_encoded(encoded)) kill(-getpid(), SIGKILL);
    fprintf(stderr, "%s\n", message);
    _exit(EXIT_FAILURE);
}

void front_give_up(falx_code code, const char *message) {
    blob encoded = {0};
    encode(&(answer){code, message}, &encoded, NULL);
    end_with(encoded, message);
}

static const char shortage[] = "the compiler is out of memory; FALX_BUILD_MIB sets its limit";
static blob encoded_shortage;

void front_out_of_memory(void) { end_with(encoded_shortage, shortage); }

static bool serve(falx_error **err) {
    serving = true;
    arena memory = {0};
    blob encoded;
    request asked = {0};
    if (!encode(&(answer){FALX_BUILD, shortage}, &encoded_shortage, err)) return false;
    if (!blob_read(&encoded, STDIN_FILENO, GIB))
        return fail_errno(err, FALX_RUNTIME, "cannot read the request");
    if (!wire_decode(layout_request, &asked, &memory, encoded, err) ||
        !thread_start("falx-watch", 0, watch_library, NULL, err))
        return false;

    answer reply = {0};
    falx_error *error = NULL;
    if (!limit_memory(&error) || !build(&asked, STOP_AT_END, &reply, &error))
        reply = (answer){.code = error ? falx_error_code(error) : FALX_BUILD,
                         .message = falx_error_message(error)};
    return encode(&reply, &encoded, err) &&
           (send_encoded(encoded) || fail_errno(err, FALX_RUNTIME, "cannot send the answer"));
}

/* ---- By hand --------------------------------------------------------------------------------- */

static bool parse_target(const char *name, target *goal) {
    static const char *const levels[] = {"sse4.2", "avx2", "avx512"};
    for (uint32_t i = 0; i < COUNT_OF(levels); i++)
        if (strcmp(name, levels[i]) == 0) *goal = (target){TARGET_CPU, CPU_SSE42 + i};
    if (strcmp(name, "driver") == 0) *goal = (target){TARGET_DRIVER, 0};
    return goal->level || goal->kind || target_parse(name, goal);
}

static void print_facts(const kernel_facts *k) {
    fprintf(stderr,
            "%s: %u argument bytes, flags %#x, cost %u; bytes: local %lu, private %lu, stack %lu, "
            "state %lu\n",
            k->name, k->argument_bytes, k->flags, k->cost, k->local_bytes, k->private_bytes,
            k->stack_bytes, k->state_bytes);
}

static bool by_hand(int argc, char **argv, falx_error **err) {
    static const char *const stops[] = {"code", "linked", "prepared"};
    size_t stop = 0;
    while (argc > 4 && stop < COUNT_OF(stops) && strcmp(argv[1], stops[stop]) != 0) stop++;
    part program = {0};
    request asked = {.parts = &program, .part_count = 1};
    if (argc <= 4 || stop == COUNT_OF(stops) || !parse_target(argv[2], &asked.goal))
        return fail(err, FALX_INVALID, "%s", usage);

    for (char **path = argv + 4; *path; path++, program.unit_count++) {
        const char *suffix = strrchr(*path, '.');
        unit u = {.format = suffix && strcmp(suffix, ".spv") == 0 ? FORMAT_SPIRV : FORMAT_SOURCE,
                  .name = *path,
                  .options = argv[3],
                  .folder = dirname(text_format("%s", *path))};
        if (!blob_read_path(&u.code, *path, MAX_CODE_BYTES))
            return fail_errno(err, FALX_NOT_FOUND, "%s", *path);
        arrput(program.units, u);
    }
    answer reply = {0};
    bool ok = build(&asked, (build_stop)stop, &reply, err);
    for (size_t i = 0; i < reply.made.kernel_count; i++) print_facts(&reply.made.kernels[i]);
    return write_all(STDOUT_FILENO, reply.made.code.data, reply.made.code.bytes) && ok;
}

int main(int argc, char **argv) {
    falx_error *err = NULL;
    bool ok =
        argc == 2 && strcmp(argv[1], SERVE_OPTION) == 0 ? serve(&err) : by_hand(argc, argv, &err);
    if (!ok) fprintf(stderr, "%s\n", falx_error_message(err));
    _exit(ok ? EXIT_SUCCESS : EXIT_FAILURE); /* LLVM's destructors only take time */
}
