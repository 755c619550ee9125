// The worker of the SYCL rows: one binary, which the driver runs on falx and on Intel's runtime.
// rows.h gives its arguments. Every kernel counts its runs, and a wrong count fails the row.
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <sycl/sycl.hpp>

#include "rows.h"

using namespace sycl;

constexpr int BATCH = 100;

// The driver's clock, CLOCK_MONOTONIC.
static double now_us() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
}

static double peak_mib() {
    std::ifstream status("/proc/self/status");
    std::string word;
    double kib = 0;
    while (status >> word && word != "VmHWM:") continue;
    status >> kib;
    return kib / 1024;
}

static long steps_taken;

// The median cost of a step, over batches that each end with a wait. The first batch may compile.
template <class Step>
static double time_steps(queue &q, Step step, int steps = BATCH) {
    std::vector<double> samples;
    for (double end = 0; samples.size() < 4 || now_us() < end;) {
        double start = now_us();
        for (int i = 0; i < steps; i++) step();
        q.wait();
        samples.push_back((now_us() - start) / BATCH);
        steps_taken += BATCH;
        if (!end) end = now_us() + 100e3;
    }
    std::sort(samples.begin() + 1, samples.end());
    return samples[samples.size() / 2];
}

static double measure(const std::string &row, double start_us, queue &q, long *count) {
    auto kernel = [=] { ++*count; };
    if (row == "sycl_submit") return time_steps(q, [&] { q.single_task(kernel); });
    if (row == "sycl_roundtrip") return time_steps(q, [&] { q.single_task(kernel).wait(); });
    if (row == "sycl_events") {
        queue unordered{q.get_device()};
        event last;
        return time_steps(unordered, [&] { last = unordered.single_task(last, kernel); });
    }
    if (row == "sycl_buffers") {
        buffer<long> counter{count, 1};
        return time_steps(q, [&] {
            q.submit([&](handler &h) {
                accessor a{counter, h};
                h.single_task([=] { a[0]++; });
            });
        });
    }
    if (row == "sycl_copy") {
        long from[8] = {}, *to = malloc_device<long>(8, q);
        double cost = time_steps(q, [&] { from[7]++, q.copy(from, to, 8).wait(); });
        q.copy(to + 7, count, 1).wait();
        return cost;
    }
    if (row == "sycl_alloc") {
        return time_steps(q, [&] {
            void *memory = malloc_device(4096, q);
            *count += memory != nullptr;
            free(memory, q);
        });
    }
    if (row == "sycl_graph") {
        ext::oneapi::experimental::command_graph graph{q};
        graph.begin_recording(q);
        for (int i = 0; i < BATCH; i++) q.single_task(kernel);
        graph.end_recording();
        auto plan = graph.finalize();
        return time_steps(q, [&] { q.ext_oneapi_graph(plan); }, 1);
    }
    q.single_task(kernel).wait();
    steps_taken = 1;
    return row == "sycl_start" ? (now_us() - start_us) / 1000 : peak_mib();
}

int main(int argc, char **argv) try {
    if (argc != WORKER_WORDS) throw std::runtime_error("this program is for 'falx bench' to run");
    unsetenv("ONEAPI_DEVICE_SELECTOR"); // which names falx's devices, not SYCL's
    queue q{cpu_selector_v, property::queue::in_order{}};
    long *count = malloc_shared<long>(1, q);
    *count = 0;
    double cost = measure(argv[2], std::stod(argv[5]), q, count);
    if (*count != steps_taken) throw std::runtime_error("the result is wrong");
    _exit(dprintf(ANSWER_FD, "%.9g 0 default\n", cost) < 0);
} catch (const std::exception &e) {
    std::fprintf(stderr, "%s\n", e.what());
    _exit(EXIT_FAILURE);
}
