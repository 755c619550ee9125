/* Finds the instruction for a built-in or an intrinsic, by its name and its parameters. */
#include "compiler/spirv/write/calls.h"

/* What a declaration says of itself. */
typedef struct query {
    signature called;
    flavour operands; /* of its first parameter */
    LLVMTypeRef result;
} query;

/* The primitives are those that builtins_link leaves in what it expands. */
static const struct named_builtin {
    const char *name;
    unsigned parameter_count;
    builtin found;
} named[] = {
    {"barrier", 1, {write_barrier, .scope = SpvScopeWorkgroup}},
    {"work_group_barrier", 1, {write_barrier, .scope = SpvScopeWorkgroup}},
    {"sub_group_barrier", 1, {write_barrier, .scope = SpvScopeSubgroup}},
    {PRIMITIVE_PREFIX "barrier", 0, {write_barrier, .scope = SpvScopeWorkgroup}},
    {PRIMITIVE_PREFIX "sub_group_barrier", 0, {write_barrier, .scope = SpvScopeSubgroup}},
    {"async_work_group_copy", 4, {write_async_copy}},
    {"async_work_group_strided_copy", 5, {write_async_copy}},
    {"wait_group_events", 2, {write_wait}},
    {"prefetch", 2, {write_nothing}},
    {"printf", 1, {write_printf}},
    {"__to_global", 1, {write_checked_cast}},
    {"__to_local", 1, {write_checked_cast}},
    {"__to_private", 1, {write_checked_cast}},
    {"get_fence", 1, {write_get_fence}},
};

static const struct alias {
    const char *primitive, *name;
} aliases[] = {
    {"sub_group_width", "get_max_sub_group_size"},
    {"sub_group_lane", "get_sub_group_local_id"},
    {"shuffle", "sub_group_shuffle"},
};

#define EXTENDED(name) {write_extended, .number = OpenCLstd_##name}

/* By the name after "llvm." and before the types. */
static const struct intrinsic {
    const char *name;
    builtin found;
} intrinsics[] = {
    {"memcpy", {write_copy_or_fill}},
    {"memset", {write_copy_or_fill}},
    {"lifetime", {write_nothing}},
    {"assume", {write_nothing}},
    {"expect", {write_nothing}},
    {"prefetch", {write_nothing}},
    {"experimental.noalias", {write_nothing}},
    {"bitreverse", {write_bit_reverse}},
    {"fmuladd", EXTENDED(Mad)},
    {"fma", EXTENDED(Fma)},
    {"fabs", EXTENDED(Fabs)},
    {"copysign", EXTENDED(Copysign)},
    {"minnum", EXTENDED(Fmin)},
    {"maxnum", EXTENDED(Fmax)},
    {"floor", EXTENDED(Floor)},
    {"ceil", EXTENDED(Ceil)},
    {"trunc", EXTENDED(Trunc)},
    {"rint", EXTENDED(Rint)},
    {"round", EXTENDED(Round)},
    {"sqrt", EXTENDED(Sqrt)},
    {"abs", EXTENDED(SAbs)},
    {"smin", EXTENDED(SMin)},
    {"smax", EXTENDED(SMax)},
    {"umin", EXTENDED(UMin)},
    {"umax", EXTENDED(UMax)},
    {"sadd.sat", EXTENDED(SAdd_sat)},
    {"uadd.sat", EXTENDED(UAdd_sat)},
    {"ssub.sat", EXTENDED(SSub_sat)},
    {"usub.sat", EXTENDED(USub_sat)},
    {"ctlz", EXTENDED(Clz)},
    {"cttz", EXTENDED(Ctz)},
    {"ctpop", EXTENDED(Popcount)},
};

static builtin find_intrinsic(const char *name) {
    for (size_t i = 0; i < COUNT_OF(intrinsics); i++) {
        const char *rest = name + strlen("llvm.");
        if (skip(&rest, intrinsics[i].name) && (!*rest || *rest == '.')) return intrinsics[i].found;
    }
    return (builtin){0};
}

static bool applies(flavour row, flavour operands) { return row == ANY || row == operands; }

/* Takes a suffix such as "_rtz". */
static int skip_rounding_mode(const char **text) {
    return skip_one_of(text, rounding_suffixes, COUNT_OF(rounding_suffixes));
}

static builtin find_conversion(const query *q) {
    static const char *const types[] = {"char", "short", "int", "long", "half", "float", "double"};
    const char *rest = q->called.name;
    if (!skip(&rest, "convert_") || q->called.count != 1) return (builtin){0};
    flavour to = skip(&rest, "u") ? UNSIGNED : SIGNED;
    if (class_of(q->result) == CLASS_FLOAT) to = FLOATING;
    bool is_type = skip_one_of(&rest, types, COUNT_OF(types)) >= 0 && skip_lanes(&rest);
    builtin found = {.saturates = skip(&rest, "_sat")};
    found.rounding = skip_rounding_mode(&rest);
    /* Between integers that do not saturate, only the operand's sign matters. */
    if (!found.saturates && to != FLOATING && q->operands != FLOATING) to = q->operands;
    FOR_EACH_ROW(conversion_row, row, conversion_rows) {
        if (row->from == q->operands && row->to == to) found.row = row;
    }
    if (is_type && !*rest && found.row) found.write = write_convert;
    return found;
}

static builtin find_extended(const query *q) {
    /* The grammar spells vstore_half4_rtz as vstore_halfn_r. */
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s", q->called.name);
    int rounding = -1;
    if (starts_with(name, "vload") || starts_with(name, "vstore")) {
        const char *stem = strstr(q->called.name, "_half"), *rest = q->called.name;
        rest = stem ? stem + strlen("_half") : rest + strcspn(rest, "0123456789");
        int length = (int)(rest - q->called.name);
        bool has_lanes = skip_lanes(&rest) > 1;
        rounding = skip_rounding_mode(&rest);
        snprintf(name, sizeof name, "%.*s%s%s%s", length, q->called.name, has_lanes ? "n" : "",
                 rounding >= 0 ? "_r" : "", rest);
    }
    for (uint32_t number = 0; number < EXTENDED_COUNT; number++) {
        extended_row row = extended_describe(number);
        if (row.name && strcmp(row.name, name) == 0 && applies(row.applies_to, q->operands) &&
            strcspn(row.operands, "nm") == q->called.count)
            return (builtin){write_extended, .number = number, .rounding = rounding};
    }
    return (builtin){0};
}

static builtin find_collective(const query *q) {
    if (!strstr(q->called.name, "group_")) return (builtin){0};
    FOR_EACH_ROW(collective_row, row, collective_rows) {
        if (!applies(row->applies_to, q->operands)) continue;
        for (SpvScope scope = SpvScopeWorkgroup; scope <= SpvScopeSubgroup; scope++) {
            for (uint32_t kind = 0; kind <= SpvGroupOperationClusteredReduce; kind++) {
                char name[NAME_BYTES];
                if (collective_name(row, scope, kind, name) && strcmp(name, q->called.name) == 0)
                    return (builtin){write_collective, row, kind, scope};
            }
        }
    }
    return (builtin){0};
}

static builtin find_by_name(const query *q) {
    const char *name = q->called.name;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (strcmp(name, named[i].name) == 0 && q->called.count == named[i].parameter_count)
            return named[i].found;
    FOR_EACH_ROW(variable_row, row, variable_rows) {
        if (strcmp(name, row->name) == 0) return (builtin){write_work_item, row};
    }
    FOR_EACH_ROW(relation_row, row, relation_rows) {
        if (strcmp(name, row->name) == 0) return (builtin){write_relation, row};
    }
    if (strcmp(name, "dot") == 0 && q->operands == FLOATING) return (builtin){write_dot};
    builtin found = find_conversion(q);
    if (!found.write) found = find_extended(q);
    return found.write ? found : find_collective(q);
}

/* Of the pointers that a built-in takes, which all have the same. */
static LLVMTypeRef pointee_type(writer *w, const signature *called) {
    for (const parameter *p = called->parameters; p < called->parameters + called->count; p++) {
        unsigned bits = element_bits(p->element);
        if (!p->pointer || !bits) continue;
        LLVMTypeRef scalar = element_is_float(p->element) ? float_type(w->context, bits)
                                                          : LLVMIntTypeInContext(w->context, bits);
        return p->lanes > 1 ? LLVMVectorType(scalar, p->lanes) : scalar;
    }
    return w->i8;
}

static builtin look_up(writer *w, LLVMValueRef function) {
    const char *symbol = value_name(function), *primitive = primitive_name(function);
    if (LLVMGetIntrinsicID(function)) return find_intrinsic(symbol);
    query q = {.result = LLVMGetReturnType(LLVMGlobalGetValueType(function))};
    if (primitive || strcmp(symbol, "printf") == 0 || starts_with(symbol, "__to_")) {
        for (size_t i = 0; primitive && i < COUNT_OF(aliases); i++)
            if (strcmp(primitive, aliases[i].primitive) == 0) symbol = aliases[i].name;
        snprintf(q.called.name, sizeof q.called.name, "%s", symbol);
        q.called.count = LLVMCountParams(function);
        return q.called.count <= MAX_PARAMETERS ? find_by_name(&q) : (builtin){0};
    }
    if (!signature_parse(symbol, &q.called) || q.called.count != LLVMCountParams(function))
        return (builtin){0};
    element first = q.called.count ? q.called.parameters[0].element : ELEMENT_VOID;
    q.operands = element_is_float(first) ? FLOATING : element_is_signed(first) ? SIGNED : UNSIGNED;
    builtin found = find_by_name(&q);
    found.pointee = pointee_type(w, &q.called);
    return found;
}

const builtin *find_builtin(writer *w, LLVMValueRef function) {
    if (!LLVMIsDeclaration(function)) return NULL;
    const builtin *found = &hmget(w->builtins, function);
    if (!found->write) {
        builtin looked_up = look_up(w, function);
        if (!looked_up.write) return NULL;
        hmput(w->builtins, function, looked_up);
    }
    return &hmget(w->builtins, function);
}
