#include "count.cl"

kernel void count_by(global uint *counter, global const uint *step) { *counter += *step; }

kernel void count_through(global uint *counter, global volatile uint *scratch) {
    *scratch = *counter + 1;
    *counter = *scratch;
}
