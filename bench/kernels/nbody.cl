#include "body.h"
#include "common.h"

/* Every body's acceleration under softened gravity, from all pairs. */
kernel void nbody(global const body *bodies, global float *acceleration, float softening, int n) {
    index_t i = get_global_id(0);
    if (i >= n) return;
    body own = bodies[i];
    float ax = 0, ay = 0, az = 0;
    for (index_t j = 0; j < n; j++) {
        body other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float inverse = rsqrt(dx * dx + dy * dy + dz * dz + softening);
        float pull = other.mass * inverse * inverse * inverse;
        ax += pull * dx;
        ay += pull * dy;
        az += pull * dz;
    }
    acceleration[3 * i] = ax;
    acceleration[3 * i + 1] = ay;
    acceleration[3 * i + 2] = az;
}
