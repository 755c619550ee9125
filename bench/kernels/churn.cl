#include "churn.h"
#include "count.cl"

/* Takes a time in proportion to `steps`. */
kernel void churn(global uint *results, uint steps) {
    uint x = get_global_id(0);
    for (uint i = 0; i < steps; i++) x = CHURN_STEP(x);
    results[get_global_id(0) * CHURN_STRIDE] = x;
}
