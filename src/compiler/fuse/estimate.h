/* What can be said of an integer or an address without running the kernel. */
#pragma once

#include "compiler/flow.h"

/* Both ends belong to it. */
typedef struct interval {
    int64_t low, high;
} interval;

/* Adds `scale` times x, or fails where that would overflow. */
bool interval_add(interval *sum, interval x, int64_t scale);

typedef struct term {
    uintptr_t symbol; /* one unknown number: an LLVM value, or a small serial number */
    int64_t scale;
    interval range; /* of the symbol */
} term;

enum { MAX_TERMS = 10 };

/* A value, read as a signed number, is exactly the constant plus the terms. An address is that far
 * from `base`, which is what could not be seen through: a parameter, at best. */
typedef struct estimate {
    LLVMValueRef base;
    int64_t constant;
    interval range; /* often narrower than the terms would have it */
    unsigned count;
    term terms[MAX_TERMS];
} estimate;

typedef struct estimator {
    flow_block *blocks;
    LLVMTargetDataRef layout;
    struct given {
        LLVMValueRef key;
        estimate value;
    } *given; /* the caller's to fill: a map of the parameters that are known */

    struct fact *facts;
    size_t hidden_facts;
    struct induction *inductions;
    struct quotient *quotients;
    uintptr_t symbols;
    int fuel;
} estimator;

estimator estimator_create(LLVMValueRef function);
void estimator_free(estimator *e);

/* Estimates from now on hold for the items that reach this block. */
void estimator_enter(estimator *e, int block);
estimate estimate_value(estimator *e, LLVMValueRef value);
/* How often the loop that this block heads can run, or zero if that is unknown. */
uint64_t estimate_trips(estimator *e, int header);

estimate estimate_symbol(uintptr_t symbol, interval range);
/* Adds `scale` times x. After a failure the sum is useless. */
bool estimate_add(estimate *sum, const estimate *x, int64_t scale);
