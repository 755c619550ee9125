#include "compiler/options.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/util.h"

enum {
    FINITE = LLVMFastMathNoNaNs | LLVMFastMathNoInfs,
    UNSAFE = LLVMFastMathAll & ~FINITE,
};

static const struct known_option {
    const char *pattern;
    bool for_clang; /* the others are allowed to have no effect */
    LLVMFastMathFlags fast_math;
} known[] = {
    {"-cl-std=[Cc][Ll]1.[012]", true, 0},
    {"-cl-std=[Cc][Ll][23].0", true, 0},
    {"-cl-fast-relaxed-math", true, LLVMFastMathAll},
    {"-cl-unsafe-math-optimizations", true, UNSAFE},
    {"-cl-finite-math-only", true, FINITE},
    {"-cl-no-signed-zeros", true, LLVMFastMathNoSignedZeros},
    {"-cl-mad-enable", true, LLVMFastMathAllowContract},
    {"-cl-single-precision-constant", true, 0},
    {"-cl-fp32-correctly-rounded-divide-sqrt", true, 0},
    {"-ffp-contract=off", true, 0},
    {"-w", true, 0},
    {"-Werror", true, 0},
    {"-cl-denorms-are-zero", false, 0},
    {"-cl-kernel-arg-info", false, 0},
    {"-cl-no-subgroup-ifp", false, 0},
    {"-cl-opt-disable", false, 0},
    {"-cl-strict-aliasing", false, 0},
    {"-cl-uniform-work-group-size", false, 0},
    {"-g", false, 0},
};

static bool is_space(char c) { return isspace((unsigned char)c); }

/* Splits at white space. Quotes group, and outside single quotes a backslash protects a quote, a
 * space or another backslash. */
static bool split(const char *text, char ***words, falx_error **err) {
    for (const char *at = text;;) {
        while (is_space(*at)) at++;
        if (!*at) return true;
        char *word = NULL;
        char quote = 0;
        for (; *at && (quote || !is_space(*at)); at++) {
            if (*at == '\\' && quote != '\'' && at[1] && strchr("\"' \\", at[1])) {
                at++;
                arrput(word, *at);
            } else if (*at == quote) {
                quote = 0;
            } else if (!quote && strchr("\"'", *at)) {
                quote = *at;
            } else {
                arrput(word, *at);
            }
        }
        arrput(word, '\0');
        arrput(*words, word);
        if (quote) return fail(err, FALX_INVALID, "the options lack a closing %c: %s", quote, text);
    }
}

static bool add_switch(const char *word, build_options *options, falx_error **err) {
    for (const struct known_option *option = known; option < known + COUNT_OF(known); option++) {
        if (fnmatch(option->pattern, word, 0) != 0) continue;
        if (option->for_clang) arrput(options->language, word);
        options->fast_math |= option->fast_math;
        return true;
    }
    return fail(err, FALX_INVALID, "unknown build option \"%s\"", word);
}

bool options_parse(const char *text, build_options *options, falx_error **err) {
    *options = (build_options){0};
    char **words = NULL;
    if (!split(text, &words, err)) return false;
    for (size_t i = 0; i < arrlenu(words); i++) {
        const char *word = words[i];
        if (word[0] != '-' || !word[1] || !strchr("DUI", word[1])) {
            if (!add_switch(word, options, err)) return false;
            continue;
        }
        const char *value = word + 2;
        if (!*value && i + 1 < arrlenu(words)) value = words[++i];
        if (!*value) return fail(err, FALX_INVALID, "the build option %s lacks its value", word);
        /* Always joined to its letter, or clang would read a value like @x as a file of options. */
        if (word[1] == 'I') arrput(options->folders, value);
        else arrput(options->language, text_format("-%c%s", word[1], value));
    }
    return true;
}
