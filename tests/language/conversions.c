/* Conversions between every pair of types, with each rounding and with saturation. */
#include "language/support/formula.h"

enum { ROUNDINGS = 5, SATURATES = 8 };
static const char *const suffixes[ROUNDINGS] = {"", "_rte", "_rtz", "_rtp", "_rtn"};

static real converted(sample *s) {
    const number *to = s->of->result;
    real (*const roundings[])(real) = {to->precision ? rintl : truncl, rintl, truncl, ceill,
                                       floorl};
    real (*rounding)(real) = roundings[s->of->option % SATURATES];
    real result = number_round(to, s->x, rounding);
    if (to->precision || s->of->option & SATURATES || result == rounding(s->x)) return result;
    return s->type->precision ? unspecified(s)
                              : number_from_bits(to, number_to_bits(s->type, s->x));
}

static void add(const number *from, const number *to, unsigned lanes, int option) {
    const char *expression = text("convert_%s%s%s(x)", type_name(to, lanes),
                                  option & SATURATES ? "_sat" : "", suffixes[option % SATURATES]);
    formula_add((formula){expression, converted, to, {from}, lanes, .option = option});
}

TEST_BOTH_ROUTES(scalars_convert_exactly) {
    FOR_EACH_TYPE(from, CHAR, DOUBLE) {
        FOR_EACH_TYPE(to, CHAR, DOUBLE) {
            /* Between integers the rounding changes nothing, so one of them stands for all. */
            bool rounds = from->precision || to->precision;
            for (int rounding = 0; rounding < ROUNDINGS; rounding++) {
                if (!rounds && rounding != (from - numbers + to - numbers) % ROUNDINGS) continue;
                add(from, to, 1, rounding);
                if (!to->precision) add(from, to, 1, rounding | SATURATES);
            }
            formula_add((formula){text("(%s)x", to->name), converted, to, {from}});
        }
    }
    formulas_check();
}

TEST_BOTH_ROUTES(vectors_convert_by_lane) {
    add(FLOAT, UCHAR, 4, SATURATES | 1);
    add(FLOAT, HALF, 8, 2);
    add(DOUBLE, FLOAT, 2, 3);
    add(LONG, FLOAT, 3, 4);
    add(SHORT, UCHAR, 16, SATURATES);
    add(CHAR, ULONG, 3, 0);
    add(HALF, INT, 4, SATURATES | 4);
    formulas_check();
}

/* A double a little off a tie between halves lands on it if it is first rounded to float. */
static real near_tie(sample *s) {
    s->x = s->x * (1 + 0x1p-11L + s->y * 0x1p-40L);
    return converted(s);
}

TEST_BOTH_ROUTES(double_is_rounded_to_half_once) {
    static const char *const conversions[] = {"convert_half", "(half)"};
    for (size_t i = 0; i < COUNT(conversions); i++)
        formula_add((formula){text("%s((double)x * (1 + 0x1p-11 + y * 0x1p-40))", conversions[i]),
                              near_tie,
                              HALF,
                              {HALF, CHAR}});
    formulas_check();
}

TEST_BOTH_ROUTES(halves_are_stored_with_each_rounding) {
    FOR_EACH_TYPE(from, FLOAT, DOUBLE) {
        for (unsigned lanes = 1; lanes <= 4; lanes += 3) {
            const char *n = lanes > 1 ? "4" : "";
            for (int rounding = 0; rounding < ROUNDINGS; rounding++)
                formula_add((formula){
                    text("vstore_half%s%s(x, 0, (half *)&second), second", n, suffixes[rounding]),
                    converted,
                    HALF,
                    {from},
                    lanes,
                    .option = rounding});
        }
    }
    formula_add((formula){"vload_half(0, &x)", converted, FLOAT, {HALF}});
    formula_add((formula){"vloada_half8(0, (half *)&x)", converted, FLOAT, {HALF}, 8});
    formulas_check();
}
