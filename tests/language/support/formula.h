/* Checks element-wise expressions against references on the host, for every pair of special values
 * and for seeded samples. FALX_TEST_SAMPLES sets how many of those, and has the worst error of each
 * expression printed. */
#pragma once

#include "language/support/number.h"
#include "support/harness.h"

typedef struct formula formula;

/* One lane's operands. A reference may also set the last two fields. */
typedef struct sample {
    const formula *of;
    const number *type; /* of x */
    real x, y, z;
    bool unspecified; /* any result will do */
    real scale;       /* the error counts in ULP of this, if it is larger than the result */
} sample;

struct formula {
    /* Of x, y and z. It may store to `second`, of the result's type, and to the int `exponent`.
     * SCALAR is the element type of x, and CONVERT converts to the type of x. */
    const char *expression;
    real (*reference)(sample *);
    const number *result;
    const number *operands[3];
    unsigned lanes; /* of all operands and the result; zero for scalars */
    double ulp;     /* zero for the reference exactly, once it is rounded to nearest */
    int option;     /* for the reference */
};

#define REFERENCE(name, value)             \
    static real name(sample *s) {          \
        real x = s->x, y = s->y, z = s->z; \
        (void)x, (void)y, (void)z;         \
        return (value);                    \
    }

real unspecified(sample *s);
real relative_to(sample *s, real scale, real result);

/* FALX_TEST_SAMPLES, or zero. */
size_t samples_asked(void);

/* Formulas are gathered, and then built as one program. */
void formula_add(formula added);
void formulas_check(void);

/* The name of a type with these lanes, as in "float4". */
const char *type_name(const number *type, unsigned lanes);
