/* Every public function, with each argument and each field of a descriptor made bad in turn, while
 * the others stay good. Functions and fields come from the headers, and go by their types. */
#include <dlfcn.h>
#include <falx/native.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "stress/support/stress.h"
#include "stress/support/world.h"
#include "support/buffers.h"

enum { MOST_ARGUMENTS = 10 };

typedef struct function {
    const char *name, *type, *parameters;
    void (*address)(void);
    bool fallible;
} function;

static const function functions[] = {
#define ADDRESS(name) (void (*)(void))(name)
#define FALLIBLE(type, name, parameters, _) {#name, #type, #parameters, ADDRESS(name), true},
#define INFALLIBLE(type, name, parameters, _) {#name, #type, #parameters, ADDRESS(name)},
#include "functions.h"
};

static const struct field {
    const char *owner, *type, *name;
    size_t offset, bytes;
} fields[] = {
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FIELD(owner, type, name) \
    {#owner, #type, #name, offsetof(owner, name), sizeof(__typeof__(((owner *)0)->name))},
/* NOLINTEND(bugprone-macro-parentheses) */
#include "fields.h"
};

/* What a call may accept, as patterns of "function path=value". All else must be refused. */
static const char *const acceptable[] = {
    /* Null is the default, or nothing. */
    "* @(sync|filter|options|context|folder|entries|bytes|limit|destination)=null",
    "falx_@(buffer|queue|graph)_create desc?(.data|.device)=null",
    "falx_@(free|buffer_close|buffer_release|ipc_close) @(pointer|buffer)=null",
    "falx_translate desc.target=null",
    "falx_copy_strided desc=null",
    "falx_native_find_device handle=null", /* CUDA numbers its devices from zero */
    /* Any text will do, at least until it is compiled. */
    "* *@(filter|options|opencl_c)=empty",
    "* *.name=*",
    "falx_program_create desc.@(opencl_c|options)=@(garbage|endless)",
    /* Any number or address has a meaning. */
    "* capacity=*",
    "* @(access|*.args|value|*.accesses).bytes=most",
    "falx_@(pointer_kind|prefetch|advise) pointer=!(null)",
    "falx_pointer_kind pointer=null",
    "falx_signal_* number=*",
    "falx_program_constant_size id=*",
    "falx_@(launch|suggest_group_size|node_set_range) *.offset=!(most)",
    /* The call does not read it. */
    "* *.code_bytes=*",
    "falx_@(translate|native_wrap_context) *.context=*",
    "falx_native_wrap_!(queue) desc.queue_flags=*",
    "falx_native_wrap_@(context|queue|event|program) desc.ready=*",
    "falx_native_wrap_@(queue|event|program) desc.other*",
    "falx_native_wrap_context desc.others*",
    "falx_suggest_group_size desc.@(local|arg)*",
    "falx_node_set_range range.@(kernel|arg)*",
};

/* Those for which no arguments are good here. */
static const char hopeless[] =
    "falx_@(device_set_visible|peer_enable|peer_disable|native_wrap_buffer)";

/* ---- One call -------------------------------------------------------------------------------- */

static struct {
    const function *function;
    const char *declarations[MOST_ARGUMENTS];
    uintptr_t arguments[MOST_ARGUMENTS];
    size_t count; /* without `err` */
} call;

static char attempt[256];
static size_t attempts, faults;

/* What a call has made is not released, and must not look leaked. */
static void keep(uintptr_t result) {
    static volatile uintptr_t results[1 << 12];
    static size_t count;
    results[count++ % COUNT_OF(results)] = result;
}

static void name_the_attempt(int number) {
    (void)!write(STDERR_FILENO, attempt, strlen(attempt));
    _exit(128 + number);
}

static void prepare(void) {
    world_renew();
    for (size_t i = 0; i < call.count; i++)
        call.arguments[i] = world_argument(call.function->name, call.declarations[i]);
}

/* On x86-64 all of these travel as words, and those that are too many do no harm. */
static uintptr_t invoke(falx_error **error) {
    typedef uintptr_t word;
    word *a = call.arguments;
    a[call.count] = (word)error;
    word result =
        ((word (*)(word, word, word, word, word, word, word, word))call.function->address)(
            a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    const char *type = call.function->type;
    if (strcmp(type, "void") == 0) return 0;
    if (strcmp(type, "bool") == 0) return (uint8_t)result;
    return fnmatch("*@(\\*|_t)", type, FNM_EXTMATCH) == 0 ? result : (uint32_t)result;
}

static void complain(const char *what, const falx_error *error) {
    print_error("%s: %s %s\n", attempt, what, falx_error_message(error));
    faults++;
}

static bool is_acceptable(void) {
    for (size_t i = 0; i < COUNT_OF(acceptable); i++)
        if (fnmatch(acceptable[i], attempt, FNM_EXTMATCH) == 0) return true;
    return false;
}

/* True if the call was accepted, and so may have changed things. */
static bool judge(void) {
    falx_error *error = NULL;
    uintptr_t result = invoke(&error);
    attempts++;
    if (!error) {
        keep(result);
        world_settle();
        bool silent = !call.function->fallible && !(result && strstr(attempt, "_retain "));
        if (!silent && !is_acceptable()) complain("accepted", NULL);
        return call.function->fallible;
    }
    bool keeps_log = falx_error_code(error) == FALX_BUILD;
    if (result && !keeps_log) complain("a result, and", error);
    if (!*falx_error_message(error)) complain("no message", NULL);
    if (!keeps_log && invoke(NULL)) complain("accepted with no place for", error);
    falx_error_free(error);
    return keeps_log;
}

/* ---- Bad values ------------------------------------------------------------------------------ */

/* Good descriptors keep their addresses when they are made again, so a slot stays one. */
static void try_value(const char *path, void *slot, size_t bytes, const char *label,
                      uint64_t value) {
    uint64_t good = 0;
    memcpy(&good, slot, bytes);
    if (good == value) return;
    snprintf(attempt, sizeof attempt, "%s %s=%s", call.function->name, path, label);
    /* That is CUDA's default stream, which the stand-in lacks. */
    if (fixture.info->backend == FALX_BACKEND_CUDA &&
        strcmp(attempt, "falx_native_wrap_queue desc.handle=null") == 0)
        return;
    memcpy(slot, &value, bytes);
    if (judge()) prepare();
    else memcpy(slot, &good, bytes);
}

static void try_pointer(const char *path, void *slot, const char *label, const void *value) {
    try_value(path, slot, sizeof value, label, (uintptr_t)value);
}

static void *foreign[16];

static void spoil_handle(const char *path, void *slot, const char *type) {
    static const uint64_t junk[64] = {42, 42, 42};
    try_pointer(path, slot, "junk", junk);
    try_pointer(path, slot, "misaligned", (const char *)junk + 1);
    try_pointer(path, slot, "small", (void *)16);
    try_pointer(path, slot, "negative", (void *)(intptr_t)-8);
    const char *kind = NULL;
    for (size_t i = 0; (kind = world_handle(i, NULL)); i++)
        if (!strstr(type, kind)) try_pointer(path, slot, kind, foreign[i]);
}

static void spoil_number(const char *path, void *slot, size_t bytes) {
    uint64_t most = UINT64_MAX >> (64 - 8 * bytes);
    try_value(path, slot, bytes, "most", most);
    try_value(path, slot, bytes, "nearly-most", most - 255);
    try_value(path, slot, bytes, "half", most / 2 + 1);
    try_value(path, slot, bytes, "vast", most / 64 + 1);
}

static void spoil_text(const char *path, void *slot) {
    static char endless[MIB];
    memset(endless, 'x', sizeof endless - 1);
    try_pointer(path, slot, "empty", "");
    try_pointer(path, slot, "garbage", "\xff\x01'\"%n%s\\");
    try_pointer(path, slot, "endless", endless);
}

static bool is_type(const char *type, const char *pattern) {
    return fnmatch(pattern, type, FNM_EXTMATCH) == 0;
}

#define HANDLE                                                                                \
    "falx_@(platform|device|context|queue|event|program|kernel|buffer|graph|node|input|plan|" \
    "signal)"

static void spoil(const char *path, const char *type, void *slot, size_t bytes);

static void spoil_fields(const char *path, const char *type, char *start) {
    for (const struct field *f = fields; f < fields + COUNT_OF(fields); f++) {
        if (!is_type(type, formatted("const %s \\**", f->owner))) continue;
        size_t step = MIN(f->bytes, strstr(f->type, "char") ? f->bytes : sizeof(size_t));
        for (size_t at = 0; at < f->bytes && step <= sizeof(size_t); at += step)
            spoil(formatted("%s.%s", path, f->name), f->type, start + f->offset + at, step);
    }
}

/* Pointers to plain memory, errors and translations are as in C: only null can be told. */
static void spoil(const char *path, const char *type, void *slot, size_t bytes) {
    if (is_type(type, "bool*")) return;
    if (!is_type(type, "@(*\\**|uintptr_t*|falx_error_handler*)")) {
        spoil_number(path, slot, is_type(type, "@(size_t|uint64_t)*") ? bytes : sizeof(uint32_t));
        return;
    }
    try_pointer(path, slot, "null", NULL);
    void *target = NULL;
    memcpy((void *)&target, slot, sizeof target);
    if (is_type(type, "*\\*const \\**")) {
        if (target)
            spoil(formatted("%s[]", path), formatted("%.*s", (int)strcspn(type, "*") + 1, type),
                  target, bytes);
    } else if (is_type(type, "*\\*\\**")) {
        return;
    } else if (is_type(type, HANDLE " *")) {
        spoil_handle(path, slot, type);
    } else if (is_type(type, "const char *")) {
        spoil_text(path, slot);
    } else if (is_type(type, "*void \\*pointer")) {
        try_pointer(path, slot, "foreign", &target);
        try_pointer(path, slot, "negative", (void *)(intptr_t)-2);
    } else if (target) {
        spoil_fields(path, type, target);
    }
}

/* ---- The tests ------------------------------------------------------------------------------- */

static void sweep(const function *f) {
    call.function = f;
    call.count = 0;
    char *rest = formatted("%.*s", (int)strlen(f->parameters) - 2, f->parameters + 1);
    for (char *one; strcmp(f->parameters, "(void)") != 0 && (one = strsep(&rest, ","));)
        call.declarations[call.count++] = strchr(one, '[') ? "void **array" : one + (*one == ' ');
    call.count -= f->fallible;
    prepare();
    for (size_t i = 0; i < call.count; i++) {
        const char *declaration = call.declarations[i], *name = strchr(declaration, '\0');
        while (!strchr(" *", name[-1])) name--;
        spoil(name, declaration, &call.arguments[i], sizeof(uintptr_t));
    }

    /* Which shows that the bad value was the reason, and that refusals change nothing. */
    snprintf(attempt, sizeof attempt, "%s with good arguments", f->name);
    falx_error *error = NULL;
    keep(invoke(&error));
    if (error && falx_error_code(error) != FALX_UNSUPPORTED && !is_type(f->name, hopeless))
        complain("refused:", error);
    falx_error_free(error);
    world_settle();
}

static void ignore_launch(const void *launch) { (void)launch; }

static void let_the_stand_in_launch(void) {
    if (test_runs_kernels(fixture.device)) return;
    void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "stand_in_watch");
    void (*watch)(void (*)(const void *)) = NULL;
    memcpy((void *)&watch, (void *)&symbol, sizeof watch);
    watch(ignore_launch);
}

SCENARIO(sweep_all) {
    signal(SIGALRM, name_the_attempt);
    signal(SIGABRT, name_the_attempt);
    if (!TEST_SANITIZED) signal(SIGSEGV, name_the_attempt);
    scenario_open();
    let_the_stand_in_launch();
    world_renew();
    for (size_t i = 0; world_handle(i, &foreign[i]); i++) continue;
    for (size_t i = 0; i < COUNT_OF(functions); i++) sweep(&functions[i]);
    signal(SIGABRT, SIG_DFL);
    print_message("%zu bad calls of %zu functions\n", attempts, COUNT_OF(functions));
    assert_int_equal(faults, 0);
}

TEST(gen_1_bad_arguments_are_refused) {
    /* By default the sanitizers end a process that asks for more memory than there can be. */
    setenv("ASAN_OPTIONS", "allocator_may_return_null=1", true);
    setenv("TSAN_OPTIONS", "allocator_may_return_null=1", true);
    assert_scenario(sweep_all, stress_cold_cache());
}

TEST_ONCE(every_exported_function_is_swept) {
    const char *listing = NULL;
    assert_int_equal(
        shell(formatted("nm -D --defined-only '%s' | awk '$2 == \"T\" { print $3 }' | cut -d@ -f1",
                        build_path("lib/libfalx.so")),
              &listing),
        0);
    size_t count = 0;
    for (char *rest = (char *)listing, *name; (name = strsep(&rest, "\n")) && *name; count++) {
        const function *f = functions;
        while (f < functions + COUNT_OF(functions) && strcmp(f->name, name) != 0) f++;
        if (f == functions + COUNT_OF(functions)) fail_msg("%s is not swept", name);
    }
    assert_int_equal(count, COUNT_OF(functions));
}
