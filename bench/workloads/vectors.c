/* Workloads that pass over long vectors. Their size is the number of elements. */
#include <math.h>

#include "workload.h"

void describe_triad(workload *work) {
    size_t n = work->size;
    array *a = zeros(work, FLOATS, n);
    array *b = randoms(work, FLOATS, n, 1, 2), *c = randoms(work, FLOATS, n, 1, 2);
    add_launch(work,
               (launch){"triad", {n}, .args = {ARRAY(a), ARRAY(b), ARRAY(c), F32(3), I32(n)}});

    float *due = expect(a, 1e-6).floats;
    for (size_t i = 0; i < n; i++) due[i] = b->initial.floats[i] + 3 * c->initial.floats[i];
}

/* For a kernel that strides over its input: enough groups to fill the device. */
static size_t striding_groups(const workload *work) { return work->on_gpu ? 1024 : 64; }

void describe_dot(workload *work) {
    size_t n = work->size, groups = striding_groups(work);
    array *x = randoms(work, FLOATS, n, -1, 1), *y = randoms(work, FLOATS, n, -1, 1);
    array *partial = zeros(work, FLOATS, groups), *total = zeros(work, FLOATS, 1);
    work->needs_groups = true;
    add_launch(work, (launch){"dot_partial", .groups = groups,
                              .args = {ARRAY(x), ARRAY(y), ARRAY(partial), I32(n)}});
    add_launch(work, (launch){"dot_total", .groups = 1,
                              .args = {ARRAY(partial), ARRAY(total), I32(groups)}});

    double sum = 0;
    for (size_t i = 0; i < n; i++) sum += (double)x->initial.floats[i] * y->initial.floats[i];
    *expect(total, 2e-5).floats = (float)sum;
    total->floor = sqrt((double)n);
}

void describe_histogram(workload *work) {
    enum { BINS = 256 };
    size_t n = work->size;
    array *values = randoms(work, FLOATS, n, 0, 1), *bins = randoms(work, INTEGERS, BINS, 1, 9);
    work->needs_groups = true;
    add_launch(work, (launch){"histogram_clear", {BINS}, .args = {ARRAY(bins)}});
    add_launch(work, (launch){"histogram", .groups = striding_groups(work),
                              .args = {ARRAY(values), ARRAY(bins), I32(n)}});

    uint32_t *due = expect(bins, 0).integers;
    for (float *value = values->initial.floats; value < values->initial.floats + n; value++) {
        *value *= *value; /* Real data fills some bins more than others. */
        due[*value < 1 ? (int)(*value * BINS) : BINS - 1]++;
    }
}

void describe_scan(workload *work) {
    size_t n = work->size;
    array *in = randoms(work, INTEGERS, n, 0, 16), *out = zeros(work, INTEGERS, n);
    array *totals = zeros(work, INTEGERS, n / 64 + 1);
    work->needs_groups = true;
    add_launch(
        work, (launch){"scan_groups", {n}, .args = {ARRAY(in), ARRAY(out), ARRAY(totals), I32(n)}});
    add_launch(work, (launch){"scan_totals", .groups = 1, .args = {ARRAY(totals), I32(n)}});
    add_launch(work, (launch){"scan_add", {n}, .args = {ARRAY(out), ARRAY(totals), I32(n)}});

    uint32_t *due = expect(out, 0).integers, sum = 0;
    for (size_t i = 0; i < n; i++) due[i] = sum += in->initial.integers[i];
}

static double normal_below(double d) { return erfc(-d / sqrt(2)) / 2; }

void describe_options(workload *work) {
    const double rate = 0.02, volatility = 0.3;
    size_t n = work->size;
    array *price = randoms(work, FLOATS, n, 5, 30), *strike = randoms(work, FLOATS, n, 1, 100);
    array *years = randoms(work, FLOATS, n, 0.25, 10);
    array *call = zeros(work, FLOATS, n), *put = zeros(work, FLOATS, n);
    add_launch(work, (launch){"options",
                              {n},
                              .args = {ARRAY(price), ARRAY(strike), ARRAY(years), ARRAY(call),
                                       ARRAY(put), F32(rate), F32(volatility), I32(n)}});

    float *calls = expect_some(call, 1e-4, 100000).floats;
    float *puts = expect_some(put, 1e-4, 100000).floats;
    for (size_t i = 0; i < n; i += call->stride) {
        double s = price->initial.floats[i], t = years->initial.floats[i];
        double discounted = strike->initial.floats[i] * exp(-rate * t);
        double spread = volatility * sqrt(t), d = log(s / discounted) / spread + spread / 2;
        double worth = s * normal_below(d) - discounted * normal_below(d - spread);
        calls[i] = (float)worth;
        puts[i] = (float)(worth - s + discounted);
    }
}

/* Rows of a thousand, as a classifier has. */
void describe_softmax(workload *work) {
    enum { WIDTH = 1000 };
    size_t rows = (work->size + WIDTH - 1) / WIDTH;
    array *logits = randoms(work, FLOATS, rows * WIDTH, -8, 8);
    array *out = zeros(work, FLOATS, rows * WIDTH);
    work->needs_groups = true;
    add_launch(
        work, (launch){"softmax", .groups = rows, .args = {ARRAY(logits), ARRAY(out), I32(WIDTH)}});

    float *due = expect(out, 2e-5).floats;
    out->floor = 0;
    for (size_t start = 0; start < rows * WIDTH; start += WIDTH) {
        double sum = 0;
        for (size_t i = start; i < start + WIDTH; i++)
            sum += due[i] = expf(logits->initial.floats[i]);
        for (size_t i = start; i < start + WIDTH; i++) due[i] /= (float)sum;
    }
}
