/* Exact in floats, and a chain of these shows both the order and the number of its links. */
kernel void reflect(global float *x, uint twice_centre) {
    size_t i = get_global_id(0);
    x[i] = twice_centre - x[i];
}
