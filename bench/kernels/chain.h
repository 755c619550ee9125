/* Ten element-wise operations of a tensor library, on tensors x and y and a scalar a. */
#pragma once

/* clang-format off */
#define CHAIN_LINKS(LINK) \
    LINK(chain_scale,    x[i] * a) \
    LINK(chain_subtract, x[i] - y[i]) \
    LINK(chain_leak,     x[i] > 0 ? x[i] : 0.75f * x[i]) \
    LINK(chain_axpy,     x[i] + a * y[i]) \
    LINK(chain_multiply, x[i] * y[i]) \
    LINK(chain_lower,    x[i] - a) \
    LINK(chain_absolute, x[i] < 0 ? -x[i] : x[i]) \
    LINK(chain_blend,    x[i] + 0.0625f * (y[i] - x[i])) \
    LINK(chain_cap,      x[i] < 4 * a ? x[i] : 4 * a) \
    LINK(chain_mirror,   2 * a - x[i])
/* clang-format on */
