/* What a tensor library launches: many small element-wise kernels. */
#include <math.h>

#include "kernels/chain.h"
#include "workload.h"

#define NAME_LINK(name, value) #name,
static const char *const link_names[] = {CHAIN_LINKS(NAME_LINK)};
enum { LINKS = sizeof link_names / sizeof *link_names };

static float link_scalar(unsigned node) { return 0.9F + 0.01F * (float)(node % 23); }

static float apply_link(unsigned node, const float *x, const float *y) {
    const int i = 0;
    float a = link_scalar(node);
#define APPLY_LINK(name, value) value,
    return (const float[]){CHAIN_LINKS(APPLY_LINK)}[node % LINKS];
}

/* The nodes go round the ten kernels, from an input through two arrays in turn. */
void describe_chain(workload *work, unsigned nodes) {
    size_t n = work->size;
    array *in = randoms(work, FLOATS, n, -3, 6), *other = randoms(work, FLOATS, n, 0.9, 1.2);
    array *pair[2] = {zeros(work, FLOATS, n), zeros(work, FLOATS, n)};
    for (unsigned node = 0; node < nodes; node++)
        add_launch(work, (launch){link_names[node % LINKS],
                                  {n},
                                  .args = {ARRAY(node ? pair[(node - 1) % 2] : in), ARRAY(other),
                                           ARRAY(pair[node % 2]), F32(link_scalar(node)), I32(n)}});

    for (int i = 0; i < 2; i++) expect_some(pair[i], 1e-4, 2000000 / nodes);
    for (size_t i = 0; i < n; i += pair[0]->stride) {
        float x = in->initial.floats[i];
        for (unsigned node = 0; node < nodes; node++)
            pair[node % 2]->expected.floats[i] = x =
                apply_link(node, &x, &other->initial.floats[i]);
    }
}

void describe_chain10(workload *work) { describe_chain(work, 10); }
void describe_chain100(workload *work) { describe_chain(work, 100); }

static const float BETA1 = 0.9F, BETA2 = 0.99F, RATE = 0.01F, KEEP = 0.999F;

static void add_tensor(workload *work, array *powers, size_t n) {
    array *weights = randoms(work, FLOATS, n, -1, 1), *gradient = randoms(work, FLOATS, n, -1, 1);
    array *mean = randoms(work, FLOATS, n, -0.1, 0.1),
          *square = randoms(work, FLOATS, n, 0.01, 0.1);
    side_arg w = ARRAY(weights), g = ARRAY(gradient), m = ARRAY(mean), v = ARRAY(square);
    add_launch(work, (launch){"adam_decay", {n}, .args = {w, F32(KEEP), I32(n)}});
    add_launch(work, (launch){"adam_mean", {n}, .args = {m, g, F32(BETA1), I32(n)}});
    add_launch(work, (launch){"adam_square", {n}, .args = {v, g, F32(BETA2), I32(n)}});
    add_launch(work,
               (launch){"adam_apply", {n}, .args = {w, m, v, ARRAY(powers), F32(RATE), I32(n)}});

    expect(weights, 1e-5), expect(mean, 1e-5), expect(square, 1e-5);
    for (size_t i = 0; i < n; i++) {
        double weight = weights->initial.floats[i], slope = gradient->initial.floats[i];
        double first = mean->initial.floats[i], second = square->initial.floats[i];
        for (unsigned step = 1; step <= work->checked_steps; step++) {
            first += (1 - BETA1) * (slope - first);
            second += (1 - BETA2) * (slope * slope - second);
            weight = KEEP * weight -
                     RATE * first / (1 - pow(BETA1, step)) / sqrt(second / (1 - pow(BETA2, step)));
        }
        weights->expected.floats[i] = (float)weight;
        mean->expected.floats[i] = (float)first;
        square->expected.floats[i] = (float)second;
    }
}

/* The weights and biases of two square layers. The size is the number of weights in each. */
void describe_adam(workload *work) {
    array *powers = randoms(work, FLOATS, 2, 1, 1);
    work->checked_steps = 3;
    work->lifetime =
        100; /* In the end the powers would be subnormal, which is slow on some CPUs. */
    add_launch(work, (launch){"adam_tick", .groups = 1, .group = {1},
                              .args = {ARRAY(powers), F32(BETA1), F32(BETA2)}});
    for (int layer = 0; layer < 2; layer++) {
        add_tensor(work, powers, work->size);
        add_tensor(work, powers, (size_t)ceil(sqrt((double)work->size)));
    }
}
