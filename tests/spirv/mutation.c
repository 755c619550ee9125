/* Seeded damage to falx's own modules. The reader is called directly, so that thousands of cases
 * are quick, and a crash ends this program. Some of what it accepts then goes through the compiler.
 */
#include <stdlib.h>

#include "compiler/stages.h"
#include "support/modules.h"

enum { HEADER_WORDS = 5, BOUND_WORD = 3 };

/* With a kernel's name, only what that reaches is read. */
static bool is_accepted(blob module, const char *kernel) {
    LLVMContextRef context = LLVMContextCreate();
    bool accepted =
        spirv_read(context, module.data, module.bytes, NULL, 0, &kernel, kernel != NULL, &err);
    LLVMContextDispose(context);
    if (!accepted)
        assert_error(falx_error_code(err) == FALX_UNSUPPORTED ? FALX_UNSUPPORTED : FALX_BUILD,
                     "SPIR-V at byte ");
    return accepted;
}

/* Most changes swap an id or an opcode for another that the module has, which gets furthest. */
static void mutate(uint32_t *words, size_t count, uint64_t *seed) {
    size_t at = HEADER_WORDS + test_random(seed) % (count - HEADER_WORDS);
    uint32_t other = words[test_random(seed) % count], random = (uint32_t)test_random(seed);
    switch (test_random(seed) % 4) {
    case 0: words[at] ^= 1U << random % 32; break;
    case 1: words[at] = (words[at] & 0xffff0000) | (other & 0xffff); break;
    case 2: words[at] += random % 9 - 4; break;
    default: words[at] = random % words[BOUND_WORD];
    }
}

TEST_ONCE(prg_2_a_module_cut_at_any_word_is_refused) {
    blob module = translated(sample("everything.cl"), NULL, 0);
    assert_true(is_accepted(module, NULL));
    for (size_t bytes = 0; bytes < module.bytes; bytes += sizeof(uint32_t))
        if (is_accepted((blob){module.data, bytes}, NULL))
            fail_msg("%zu bytes are accepted", bytes);
}

TEST(prg_2_damage_never_crashes_the_compiler) {
    enum { CASES = 3000, BUILDS = 25 };
    blob module = translated(sample("everything.cl"), NULL, 0);
    assert_ok();
    uint32_t *words = test_keep(malloc(module.bytes), free);
    blob damaged = {(char *)words, module.bytes};
    uint64_t seed = 1;
    int accepted = 0;
    for (int i = 0; i < CASES; i++) {
        memcpy(words, module.data, module.bytes);
        for (int changes = 1 + i % 3; changes > 0; changes--)
            mutate(words, module.bytes / sizeof *words, &seed);
        if (!is_accepted(damaged, i % 2 ? "together" : NULL) || accepted++ >= BUILDS ||
            built(damaged))
            continue;
        const char *message = falx_error_message(err);
        if (strstr(message, "crashed") || strstr(message, "internal"))
            fail_msg("case %d: %s", i, message);
        assert_error(falx_error_code(err), "");
    }
    assert_in_range(accepted, BUILDS, CASES / 2);
}
