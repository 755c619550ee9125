/* A workload's arrays, on the host and on the device. */
#include <math.h>
#include <string.h>

#include "workload.h"

static size_t bytes_of(const array *data) {
    return data->count * (data->type == DOUBLES ? sizeof(double) : sizeof(float));
}

array *zeros(workload *work, element type, size_t count) {
    if (work->array_count == MAX_ARRAYS) side_fail("the workload has too many arrays");
    if (count > INT32_MAX / 2) side_not_offered("the size is past what its kernels can index");
    array *made = &work->arrays[work->array_count++];
    *made = (array){.type = type, .count = count, .floor = 1, .stride = 1};
    made->initial.bytes = side_calloc(bytes_of(made));
    return made;
}

uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x9e3779b1;
    x = (x ^ x >> 15) * 0x85ebca77;
    return x ^ x >> 16;
}

array *randoms(workload *work, element type, size_t count, double low, double high) {
    array *made = zeros(work, type, count);
    uint32_t seed = scramble((uint32_t)work->array_count);
    double unit = (high - low) / 0x1p32;
    for (size_t i = 0; i < count; i++) {
        double value = low + unit * scramble(seed + (uint32_t)i);
        if (type == FLOATS) made->initial.floats[i] = (float)value;
        else if (type == DOUBLES) made->initial.doubles[i] = value;
        else made->initial.integers[i] = (uint32_t)value;
    }
    return made;
}

elements expect(array *result, double tolerance) {
    result->tolerance = tolerance;
    result->expected.bytes = side_calloc(bytes_of(result));
    return result->expected;
}

/* A stride with no small factor meets every lane of a vector and every column of a grid. */
elements expect_some(array *result, double tolerance, size_t how_many) {
    size_t stride = result->count / how_many | 1;
    while (stride % 3 == 0 || stride % 5 == 0) stride += 2;
    result->stride = stride;
    return expect(result, tolerance);
}

elements expect_changed(array *result, double tolerance) {
    memcpy(expect(result, tolerance).bytes, result->initial.bytes, bytes_of(result));
    return result->expected;
}

void add_launch(workload *work, launch one) {
    size_t count = work->launch_count++;
    if ((count & (count - 1)) == 0) {
        work->launches = reallocarray(work->launches, count ? 2 * count : 1, sizeof one);
        if (!work->launches) side_fail("out of memory");
    }
    work->launches[count] = one;
}

void arrays_allocate(workload *work) {
    for (array *data = work->arrays; data < work->arrays + work->array_count; data++)
        data->memory = side_alloc(bytes_of(data));
    arrays_restore(work);
}

void arrays_restore(const workload *work) {
    for (const array *data = work->arrays; data < work->arrays + work->array_count; data++)
        side_write(data->memory, data->initial.bytes, bytes_of(data));
}

void arrays_free(workload *work) {
    for (size_t i = 0; i < work->array_count; i++) side_free(work->arrays[i].memory);
}

static double element_at(element type, elements values, size_t i) {
    if (type == INTEGERS) return values.integers[i];
    return type == FLOATS ? values.floats[i] : values.doubles[i];
}

static void check_array(const array *data, size_t number) {
    elements found = {side_calloc(bytes_of(data))};
    side_read(found.bytes, data->memory, bytes_of(data));
    double allowed = data->outliers * (double)data->count / (double)data->stride;
    for (size_t i = 0, wrong = 0; i < data->count; i += data->stride) {
        double is = element_at(data->type, found, i),
               due = element_at(data->type, data->expected, i);
        double scale = fabs(due) > data->floor ? fabs(due) : data->floor;
        if (fabs(is - due) <= data->tolerance * scale || (double)++wrong <= allowed) continue;
        side_fail("wrong result: element %zu of array %zu is %.9g, not %.9g", i, number, is, due);
    }
    free(found.bytes);
}

void arrays_adopt(workload *work) {
    for (array *data = work->arrays; data < work->arrays + work->array_count; data++) {
        if (!data->expected.bytes) continue;
        side_read(data->expected.bytes, data->memory, bytes_of(data));
        data->tolerance = 0;
        data->stride = 1;
    }
}

void arrays_check(const workload *work) {
    for (size_t i = 0; i < work->array_count; i++)
        if (work->arrays[i].expected.bytes) check_array(&work->arrays[i], i);
}
