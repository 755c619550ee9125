#include "start.h"

uint half_of(uint x);

global uint total = START;

kernel void add_half(uint x) { total += half_of(x); }
