// A SYCL graph as people write one, for `falx exec`. It replays until the optimiser's drawing is in
// the folder that FALX_GRAPH_REPORTS names, and checks every replay against plain submission.
#include <sycl/sycl.hpp>

#include <cstring>
#include <filesystem>
#include <iostream>
#include <vector>

using namespace sycl;
namespace graphs = ext::oneapi::experimental;

constexpr size_t ROWS = 30, COLUMNS = 101, N = ROWS * COLUMNS; // so that ranges are rounded up
constexpr size_t GROUPS = (N + 63) / 64;

static void step(queue &q, float *x, float *y, float *sums, buffer<float> &b) {
    q.fill(x, 1.5f, N);
    q.parallel_for(N, [=](id<1> i) { y[i] = x[i] * 1.1f + i[0]; });
    q.submit([&](handler &h) {
        accessor a{b, h, write_only};
        h.parallel_for(N, [=](id<1> i) { a[i] = sycl::sqrt(y[i]); });
    });
    q.submit([&](handler &h) {
        accessor a{b, h, read_only};
        h.parallel_for(N, [=](id<1> i) { y[i] += a[i]; });
    });
    q.memcpy(x, y, N * sizeof *x);
    q.parallel_for(range{ROWS, COLUMNS}, [=](item<2> it) {
        size_t i = it.get_linear_id();
        y[i] = it[1] > 0 ? x[i] - x[i - 1] : x[i];
    });
    q.parallel_for(N, [=](id<1> i) { x[i] = y[i] * y[i]; });
    q.parallel_for(nd_range<1>{GROUPS * 64, 64}, [=](nd_item<1> it) {
        size_t i = it.get_global_id(0);
        float sum = reduce_over_group(it.get_group(), i < N ? x[i] : 0.0f, plus<>());
        if (it.get_local_id(0) == 0) sums[it.get_group(0)] = sum;
    });
}

int main() {
    queue q{property::queue::in_order()};
    float *x = malloc_device<float>(N, q), *y = malloc_device<float>(N, q);
    float *sums = malloc_device<float>(GROUPS, q);
    buffer<float> b{N};
    b.set_write_back(false);
    auto take_results = [&] {
        std::vector<char> bytes(N * sizeof *y + GROUPS * sizeof *sums);
        q.memcpy(bytes.data(), y, N * sizeof *y);
        q.memcpy(&bytes[N * sizeof *y], sums, GROUPS * sizeof *sums);
        q.memset(y, 0, N * sizeof *y).wait();
        return bytes;
    };
    step(q, x, y, sums, b);
    const auto expected = take_results();

    graphs::command_graph graph{q, graphs::property::graph::assume_buffer_outlives_graph()};
    graph.begin_recording(q);
    step(q, x, y, sums, b);
    graph.end_recording();
    auto plan = graph.finalize();
    for (int after = 0; after < 8;) {
        after += !std::filesystem::is_empty(std::getenv("FALX_GRAPH_REPORTS"));
        q.ext_oneapi_graph(plan);
        if (take_results() != expected) return std::cerr << "a replay differs\n", 1;
    }
    for (void *memory : {(void *)x, (void *)y, (void *)sums}) free(memory, q);
}
