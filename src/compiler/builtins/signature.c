#include "compiler/builtins/signature.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/* A type that is not a plain number may be repeated by its index, as S_, S0_, S1_ and so on. */
enum { MAX_SUBSTITUTIONS = 11, MAX_DEPTH = 6 };

typedef struct parser {
    const char *at;
    parameter seen[MAX_SUBSTITUTIONS];
    unsigned seen_count;
} parser;

static bool is_among(element kind, const char *letters) {
    return kind && strchr(letters, (int)kind);
}

unsigned element_bits(element kind) {
    if (is_among(kind, "ch")) return 8;
    if (is_among(kind, "stH")) return 16;
    if (is_among(kind, "ijf")) return 32;
    return is_among(kind, "lmd") ? 64 : 0;
}

bool element_is_signed(element kind) { return is_among(kind, "csil"); }
bool element_is_float(element kind) { return is_among(kind, "Hfd"); }
bool is_number(parameter type) { return !type.pointer && element_bits(type.element); }

bool skip(const char **text, const char *word) { return skip_one_of(text, &word, 1) == 0; }

int skip_one_of(const char **text, const char *const *words, size_t count) {
    int found = -1;
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(words[i]);
        if (length > longest && strncmp(*text, words[i], length) == 0) {
            found = (int)i;
            longest = length;
        }
    }
    *text += longest;
    return found;
}

unsigned skip_lanes(const char **text) {
    static const char *const words[] = {"2", "3", "4", "8", "16"};
    static const unsigned lanes[] = {1, 2, 3, 4, 8, 16};
    return lanes[skip_one_of(text, words, COUNT_OF(words)) + 1];
}

static bool parse_name(parser *p, char name[MAX_NAME]) {
    if (!isdigit((unsigned char)*p->at)) return false;
    char *start;
    size_t length = strtoul(p->at, &start, 10);
    if (length >= MAX_NAME || strnlen(start, length) < length) return false;
    memcpy(name, start, length);
    name[length] = '\0';
    p->at = start + length;
    return true;
}

static bool parse_number_type(parser *p, parameter *type) {
    *type = (parameter){.lanes = 1};
    if (skip(&p->at, "Dh") || skip(&p->at, "DF16_")) type->element = ELEMENT_HALF;
    else if (skip(&p->at, "a")) type->element = ELEMENT_CHAR;
    else if (*p->at && strchr("vbchstijlmfd", *p->at)) type->element = (element)*p->at++;
    return type->element != ELEMENT_UNKNOWN;
}

static bool parse_substitution(parser *p, parameter *type) {
    unsigned index = isdigit((unsigned char)*p->at) ? (unsigned)(*p->at++ - '0') + 1 : 0;
    if (index >= p->seen_count) return false;
    *type = p->seen[index];
    return skip(&p->at, "_");
}

/* An address space and the qualifiers after it count as one layer of a type. */
static bool skip_qualifiers(parser *p) {
    const char *start = p->at;
    char space[MAX_NAME];
    if (skip(&p->at, "U") && !parse_name(p, space)) return false;
    p->at += strspn(p->at, "rVK");
    return p->at != start;
}

static void remember(parser *p, parameter type) {
    if (p->seen_count < MAX_SUBSTITUTIONS) p->seen[p->seen_count++] = type;
}

static bool parse_type(parser *p, parameter *type, unsigned depth) {
    if (depth == MAX_DEPTH) return false;
    if (parse_number_type(p, type)) return true;
    if (skip(&p->at, "S")) return parse_substitution(p, type);

    char name[MAX_NAME];
    if (skip(&p->at, "Dv")) {
        unsigned lanes = skip_lanes(&p->at);
        if (!skip(&p->at, "_") || !parse_number_type(p, type)) return false;
        type->lanes = lanes;
    } else if (skip(&p->at, "P")) {
        bool bare = !strchr("UrVK", *p->at);
        if (!parse_type(p, type, depth + 1) || type->pointer) return false;
        /* Clang counts the private address space as a layer, though it writes nothing for it. */
        if (bare) remember(p, *type);
        type->pointer = true;
    } else if (skip_qualifiers(p)) {
        if (!parse_type(p, type, depth + 1)) return false;
    } else {
        if (!parse_name(p, name)) return false;
        type->element = ELEMENT_NAMED;
    }
    remember(p, *type);
    return true;
}

bool signature_parse(const char *symbol, signature *parsed) {
    parser p = {.at = symbol};
    parsed->count = 0;
    if (!skip(&p.at, "_Z") || !parse_name(&p, parsed->name)) return false;
    if (strcmp(p.at, "v") == 0) return true;
    while (*p.at && parsed->count < MAX_PARAMETERS)
        if (!parse_type(&p, &parsed->parameters[parsed->count++], 0)) return false;
    return !*p.at;
}

void signature_mangle(const signature *from, char symbol[MAX_SYMBOL]) {
    char *at = symbol + sprintf(symbol, "_Z%zu%s", strlen(from->name), from->name);
    if (!from->count) *at++ = 'v';
    const parameter *vector = NULL;
    for (const parameter *p = from->parameters; p < from->parameters + from->count; p++) {
        if (p->pointer) *at++ = 'P';
        if (vector && vector->lanes == p->lanes && vector->element == p->element) {
            at = stpcpy(at, "S_");
            continue;
        }
        if (p->lanes > 1) at += sprintf(at, "Dv%u_", p->lanes);
        if (p->lanes > 1 && !vector) vector = p;
        if (p->element == ELEMENT_HALF) at = stpcpy(at, "Dh");
        else *at++ = (char)p->element;
    }
    *at = '\0';
}
