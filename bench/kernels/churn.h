/* One step of a chain that no compiler can shorten, and that keeps no other core waiting. */
#pragma once

#define CHURN_STEP(x) (((x) ^ ((x) >> 15)) * 0x2c1b3c6dU + 1)

/* Results lie this many words apart, each in its own cache line. */
#define CHURN_STRIDE 32
