#include "churn.h"
#include "count.cl"

/* Takes a time in proportion to `steps`. It goes by work-group, so that no runtime may put the
 * work of several into the lanes of one vector. */
kernel void churn(global uint *results, uint steps) {
    uint x = get_group_id(0);
    for (uint i = 0; i < steps; i++) x = CHURN_STEP(x);
    results[get_group_id(0) * CHURN_STRIDE] = x;
}
