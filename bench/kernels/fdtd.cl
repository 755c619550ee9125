/* A time step of Maxwell's equations on a square Yee grid with conducting walls. */
#include "common.h"

kernel void fdtd_hx(global float *hx, global const float *ez, float courant, int side) {
    index_t x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x < side && y < side - 1) hx[i] -= courant * (ez[i + side] - ez[i]);
}

kernel void fdtd_hy(global float *hy, global const float *ez, float courant, int side) {
    index_t x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x < side - 1 && y < side) hy[i] += courant * (ez[i + 1] - ez[i]);
}

kernel void fdtd_ez(global float *ez, global const float *hx, global const float *hy, float courant,
                    int side) {
    index_t x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x > 0 && x < side - 1 && y > 0 && y < side - 1)
        ez[i] += courant * (hy[i] - hy[i - 1] - hx[i] + hx[i - side]);
}

kernel void fdtd_source(global float *ez, global float *phase, float turn, int cell) {
    *phase += turn;
    ez[cell] += sin(*phase);
}

/* Adds up the field's intensity over time. */
kernel void fdtd_expose(global float *exposure, global const float *ez, int side) {
    index_t x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x < side && y < side) exposure[i] += ez[i] * ez[i];
}
