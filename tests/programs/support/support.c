#include "programs/support/support.h"

#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

arena test_memory;
static falx_program *programs[1024];
static size_t program_count;
static char scratch[] = "/tmp/falx-test-XXXXXX";
static pid_t scratch_owner;

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where) {
    (void)status, (void)type, (void)where;
    return remove(path);
}

__attribute__((destructor)) static void clean_up(void) {
    while (program_count) falx_program_release(programs[--program_count]);
    if (scratch_owner == getpid()) nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&test_memory);
}

falx_program *held(falx_program *program) {
    if (program_count >= COUNT_OF(programs)) abort();
    return programs[program_count++] = program;
}

falx_program *created(const falx_program_desc *desc) {
    falx_program *program = held(falx_program_create(fixture.device, desc, &err));
    assert_ok();
    return program;
}

falx_program *built(const falx_program_desc *desc) {
    falx_program *program = created(desc);
    falx_program_build(program, NULL, &err);
    assert_ok();
    return program;
}

falx_program *object(const char *source, const char *name) {
    const falx_program_desc *desc = SOURCE(source, .name = name, .flags = FALX_BUILD_OPEN_SYMBOLS);
    blob spirv = fixture.via_spirv ? translated(desc, "spirv") : (blob){0};
    falx_program *program = created(spirv.data ? CODE_WITH(spirv, .name = name) : desc);
    falx_program_compile(program, NULL, &err);
    assert_ok();
    return program;
}

blob binary_of(falx_program *program) {
    size_t bytes = 0;
    const void *data = falx_program_binary(program, &bytes, &err);
    assert_ok();
    return (blob){arena_copy(&test_memory, data, bytes, NULL), bytes};
}

blob translated(const falx_program_desc *desc, const char *target_name) {
    falx_translation *result =
        falx_translate(FALX_DESC(falx_translate_desc, .inputs = &desc, .input_count = 1,
                                 .target = target_name, .flags = desc->flags),
                       &err);
    if (!result) return (blob){0};
    blob code = {arena_copy(&test_memory, result->code, result->code_bytes, NULL),
                 result->code_bytes};
    falx_translation_free(result);
    return code;
}

int64_t result_of(falx_program *program) {
    int64_t *out = test_alloc(FALX_MEMORY_SHARED, 1, sizeof *out);
    test_run(.kernel = falx_program_kernel(program, "k", &err), .global = {1},
             FALX_ARGS(falx_ptr(out)));
    return *out;
}

const char *build_path(const char *name) {
    char *self = arena_adopt(&test_memory, realpath("/proc/self/exe", NULL), NULL);
    return formatted("%s/%s", dirname(dirname(self)), name);
}

const char *scratch_path(const char *name) {
    if (!scratch_owner) {
        assert_non_null(mkdtemp(scratch));
        scratch_owner = getpid();
    }
    char *path = formatted("%s/%s", scratch, name);
    for (char *slash = path + sizeof scratch; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    return path;
}

const char *scratch_bytes(const char *name, const void *data, size_t bytes) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    if (!file) abort();
    size_t written = fwrite(data, 1, bytes, file);
    assert_true(fclose(file) == 0 && written == bytes);
    return path;
}

const char *scratch_file(const char *name, const char *text) {
    return scratch_bytes(name, text, strlen(text));
}

blob file_content(const char *path) {
    blob content;
    assert_true(blob_read_path(&content, path, GIB));
    arena_adopt(&test_memory, content.data, NULL);
    return content;
}

int shell(const char *command, const char **output) {
    /* NOLINTNEXTLINE(bugprone-command-processor): the tests write these commands themselves */
    FILE *pipe = popen(formatted("exec 2>&1; cd %s; PATH='%s':$PATH; %s", scratch_path(""),
                                 build_path("bin"), command),
                       "r");
    if (!pipe) abort();
    blob text;
    assert_true(blob_read(&text, fileno(pipe), GIB));
    arena_adopt(&test_memory, text.data, NULL);
    if (output) *output = text.data;
    int status = pclose(pipe);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("\"%s\" is not in \"%s\"", part, text);
}
