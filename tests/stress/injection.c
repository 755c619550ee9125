/* Fails each allocation and system call of the library, one in a process: see faulty/fault.h.
 *
 * The conformance suite does not expect errors, so a call that a fault refuses is made again behind
 * its back. Since a refused call changes nothing, the test must then pass. The scenes do expect
 * errors, and get them. Either way the process must end, and leave nothing behind. */
#include <glob.h>
#include <unistd.h>

#include "stress/support/inject.h"
#include "stress/support/scenes.h"

enum { SUITE_DEPTH = 2, SCENE_DEPTH = 3 };

/* ---- The conformance suite ------------------------------------------------------------------- */

/* Under a sanitizer each run takes several times as long, so the suite keeps to the scenes. */
static void leave_to_long_form(void) {
    if (TEST_SANITIZED && !stress_is_long()) skip();
}

TEST_ONCE(gen_1_a_call_that_meets_a_fault_changes_nothing) {
    leave_to_long_form();
    inject_begin("library", SUBJECT_LIBRARY, SUITE_DEPTH)->repeat = true;
    glob_t programs;
    assert_int_equal(glob(build_path("tests/conformance_*"), 0, NULL, &programs), 0);
    /* Each site costs a run of the first test that has it, and those of random models are long. */
    for (int models = 0; models <= 1; models++)
        for (char **program = programs.gl_pathv; *program; program++)
            if ((strstr(strrchr(*program, '/'), "_model") != NULL) == models)
                inject_into_tests(*program);
    globfree(&programs);
    inject_end(100);
}

/* ---- The scenes ------------------------------------------------------------------------------ */

SCENARIO(play) {
    char *number = NULL;
    const scene *which = &scenes[strtoul(stress_text("SCENE"), &number, 10)];
    falx_error *error = NULL;
    stage s;
    stage_open(&s, falx_device_open(NULL, &error), &error);
    bool right = scene_play(which, &s, strtoull(number, NULL, 10), &error);
    right &= stage_close(&s, &error);
    falx_code code = falx_error_code(error);
    if (error) print_error("%s: %s\n", falx_code_name(code), falx_error_message(error));
    assert_true(error ? code == FALX_NO_MEMORY || code == FALX_RUNTIME : right);
    falx_error_free(error);
}

static void exhaust_scene(size_t index, unsigned random, const char *prepare) {
    setenv("SCENE", formatted("%zu %u", index, random), true);
    inject_exhaust(
        (const char *[]){build_path("tests/stress_injection"), "--scenario", "play", NULL},
        prepare);
}

static void exhaust_scenes(void) {
    for (size_t i = 0; i < scene_count; i++)
        for (unsigned random = 1; random <= 2; random++) exhaust_scene(i, random, NULL);
}

TEST_ONCE(gen_1_an_application_survives_each_fault) {
    inject_begin("library", SUBJECT_LIBRARY, SCENE_DEPTH);
    exhaust_scenes();
    inject_end(50);
}

TEST_ONCE(gen_1_a_traced_application_survives_each_fault) {
    inject_begin("library", SUBJECT_LIBRARY, SCENE_DEPTH);
    exhaust_scene(0, 1, NULL);
    setenv("FALX_TRACE", scratch_path("trace.json"), true);
    for (size_t i = 0; i < (stress_is_long() ? scene_count : 1); i++) exhaust_scene(i, 1, NULL);
    unsetenv("FALX_TRACE");
    inject_end(10);
}

TEST_ONCE(gen_1_an_application_survives_a_shortage_that_lasts) {
    inject_begin("library", SUBJECT_LIBRARY, SCENE_DEPTH)->lasting = true;
    exhaust_scenes();
    inject_end(100);
}

/* ---- The compiler and its cache -------------------------------------------------------------- */

/* What a fault has spoiled must not reach the cache, from which the second answer comes. */
SCENARIO(compile) {
    const falx_program_desc *desc = SOURCE("#warning mind this");
    for (int i = 0; i < 2; i++) {
        falx_translation *t =
            falx_translate(FALX_DESC(falx_translate_desc, &desc, 1, "spirv"), &err);
        assert_ok();
        assert_contains(t->log, "mind this");
        falx_translation_free(t);
    }
    falx_cache_clear(&err);
}

TEST_ONCE(prg_11_a_build_survives_each_fault) {
    leave_to_long_form();
    inject_begin("library", SUBJECT_LIBRARY, SUITE_DEPTH)->repeat = true;
    inject_exhaust(
        (const char *[]){"/usr/bin/env", stress_cold_cache(), build_path("tests/stress_injection"),
                         "--scenario", "compile", NULL},
        "rm -rf cold");
    inject_end(30);
}

TEST_ONCE(every_call_of_the_c_library_is_failed_or_cannot_fail) {
    const char *output = NULL;
    int status = shell(formatted("'%s/stress/faulty/check-wrapped' '%s'",
                                 (char *)test_keep(getcwd(NULL, 0), free), build_path("lib")),
                       &output);
    assert_string_equal(output, "");
    assert_int_equal(status, 0);
}
