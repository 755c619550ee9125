#include "common.h"

/* The normal distribution's integral, by formula 26.2.17 of Abramowitz and Stegun. */
static inline float normal_below(float d) {
    float t = 1 / (1 + 0.2316419f * fabs(d));
    float series =
        t * (0.31938153f +
             t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
    float tail = 0.39894228f * exp(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

/* European options by the Black-Scholes formula. */
kernel void options(global const float *price, global const float *strike,
                    global const float *years, global float *call, global float *put, float rate,
                    float volatility, int n) {
    index_t i = get_global_id(0);
    if (i >= n) return;
    float s = price[i], k = strike[i], t = years[i];
    float spread = volatility * sqrt(t);
    float d1 = (log(s / k) + (rate + 0.5f * volatility * volatility) * t) / spread;
    float n1 = normal_below(d1), n2 = normal_below(d1 - spread);
    float discounted = k * exp(-rate * t);
    call[i] = s * n1 - discounted * n2;
    put[i] = discounted * (1 - n2) - s * (1 - n1);
}
