// An ordinary SYCL program that checks its own results on the default device. It knows nothing of
// falx. Arguments name the tests to run.
#include <cassert>
#include <complex>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <thread>

#include "check.hpp"

TEST(discovery) {
    device d = q.get_device();
    CHECK(d.is_cpu() != d.is_gpu() && !d.get_info<info::device::name>().empty());
    CHECK(d.has(aspect::fp64) && d.has(aspect::usm_shared_allocations) && d.has(aspect::atomic64));
    CHECK(!d.has(aspect::ext_oneapi_bindless_images) && !d.has(aspect::ext_intel_pci_address));
    CHECK(d.get_info<info::device::max_work_group_size>() >= 256);
}

TEST(usm) {
    int *device = aligned_alloc_device<int>(4096, N, q), *host = malloc_host<int>(N, q);
    CHECK(reinterpret_cast<uintptr_t>(device) % 4096 == 0);
    CHECK(get_pointer_type(device + 5, q.get_context()) == usm::alloc::device);
    CHECK(get_pointer_type(&device, q.get_context()) == usm::alloc::unknown);
    CHECK(get_pointer_device(device, q.get_context()) == q.get_device());
    CHECK(!malloc_device<char>(size_t{1} << 60, q));
    event filled = q.fill(device, 7, N);
    q.copy(device, host, N, q.parallel_for(items, filled, add{device, 2})).wait();
    CHECK(std::count(host, host + N, 9) == N);

    auto *wide = shared<std::array<int, 75>>(q, 6), pattern = *wide;
    std::iota(pattern.begin(), pattern.end(), 1);
    q.fill(wide, pattern, 5).wait();
    CHECK(std::count(wide, wide + 6, pattern) == 5 && wide[5][0] == 0);
    q.prefetch(wide, sizeof pattern).wait();
    free(device, q);
    free(host, q);
}

TEST(rectangles) {
    int *x = shared(q), *y = shared(q);
    q.ext_oneapi_fill2d(x, 16, 3, 8, 2).wait();
    q.ext_oneapi_copy2d(x, 16, y, 12, 9, 3).wait();
    for (int i = 0; i < 64; i++) {
        CHECK(x[i] == (i < 32 && i % 16 < 8 ? 3 : 0));
        CHECK(y[i] == (i < 24 && i % 12 < 8 ? 3 : 0));
    }
}

TEST(order_and_times) {
    queue timed{q.get_device(), {property::queue::enable_profiling{}}};
    int *x = shared(q);
    event first = timed.parallel_for(items, add{x, 1});
    event task = timed.submit([&](handler &h) {
        h.depends_on(first);
        h.host_task([=] { x[3] *= 10; });
    });
    timed.ext_oneapi_submit_barrier({task});
    event last = timed.parallel_for(items, add{x, 2});
    timed.wait();
    CHECK(x[3] == 12 && x[4] == 3 && timed.ext_oneapi_empty());
    using namespace info::event_profiling;
    CHECK(first.get_profiling_info<command_submit>() <= first.get_profiling_info<command_start>());
    CHECK(first.get_profiling_info<command_start>() < first.get_profiling_info<command_end>());
    CHECK(first.get_profiling_info<command_end>() <= last.get_profiling_info<command_end>());
    CHECK(error_of([&] { q.parallel_for(nd_range<1>{N, 63}, add{x, 1}); }) == errc::nd_range);
}

TEST(buffers) {
    std::vector<int> data(N, 1), corner(6);
    {
        buffer<int> whole{data}, half{whole, N / 2, N / 2};
        for (buffer<int> b : {whole, half, whole}) {
            q.submit([&](handler &h) {
                accessor a{b, h};
                h.parallel_for(b.get_range(), [=](id<1> i) { a[i] = 2 * a[i] + int(i); });
            });
            host_accessor{whole}[0] += 1;
        }
    }
    CHECK(data[0] == 9 && data[5] == 19 && data[N / 2 + 1] == 2 * (2 * 515 + 1) + 513);

    std::iota(data.begin(), data.end(), 0);
    buffer<int, 2> grid{data.cbegin().base(), {32, 32}};
    q.submit([&](handler &h) { h.fill(accessor{grid, h, range{1, 32}, id{5, 0}}, -1); });
    q.submit([&](handler &h) {
         h.copy(accessor{grid, h, range{2, 3}, id{4, 7}, read_only}, corner.data());
     }).wait();
    CHECK((corner == std::vector{135, 136, 137, -1, -1, -1}));
}

TEST(reductions) {
    int *sum = shared(q, 1);
    double *most = shared<double>(q, 1);
    q.parallel_for(range{10007}, reduction(sum, plus<>()), reduction(most, maximum<>()),
                   [=](id<1> i, auto &s, auto &m) {
                       s += int(i);
                       m.combine(i[0] % 1000 * 0.5);
                   })
        .wait();
    CHECK(*sum == 10007 * 5003 && *most == 499.5);
}

TEST(groups_and_atomics) {
    int *x = shared(q, 4 * N), *count = shared(q, 1);
    float *total = shared<float>(q, 1);
    q.submit([&](handler &h) {
         local_accessor<int> tile{64, h};
         h.parallel_for(items, [=](nd_item<1> item) {
             int i = item.get_global_id(0), l = item.get_local_id(0), *out = x + 4 * i;
             tile[l] = i;
             group_barrier(item.get_group());
             out[0] = tile[63 - l];
             out[1] = inclusive_scan_over_group(item.get_group(), l, plus<>());
             out[2] = reduce_over_group(item.get_group(), i, maximum<>());
             out[3] = permute_group_by_xor(item.get_sub_group(), i, 1);
             atomic_ref<int, memory_order::acq_rel, memory_scope::device>{ *count} += 2;
             atomic_ref<float, memory_order::relaxed, memory_scope::device>{ *total} += 0.5f;
         });
     }).wait();
    for (int i = 0; i < N; i++) {
        CHECK(x[4 * i] == (i ^ 63) && x[4 * i + 1] == i % 64 * (i % 64 + 1) / 2);
        CHECK(x[4 * i + 2] == (i | 63) && x[4 * i + 3] == (i ^ 1));
    }
    CHECK(*count == 2 * N && *total == N / 2);
}

// libsycl links bfloat16's conversions in as a second module.
TEST(libraries) {
    float *x = shared<float>(q, 3);
    x[0] = 0.5f, x[1] = 3, x[2] = 1.00390625f;
    q.single_task([=] {
         x[0] = std::sin(x[0]);
         x[1] = std::abs(std::complex<float>(x[1], 4));
         x[2] = ext::oneapi::bfloat16(x[2]);
     }).wait();
    CHECK(std::abs(x[0] - 0.47942554f) < 1e-6f && std::abs(x[1] - 5) < 1e-5f && x[2] == 1);
}

constexpr specialization_id<int> factor{3};
class scaled;

TEST(bundles_and_constants) {
    int *x = shared(q, 1);
    auto source = get_kernel_bundle<bundle_state::input>(q.get_context(), {q.get_device()},
                                                         {get_kernel_id<scaled>()});
    for (int value : {3, 5, 8}) {
        if (value != 3) source.set_specialization_constant<factor>(value);
        auto built = value == 5 ? link(compile(source)) : build(source);
        q.submit([&](handler &h) {
             h.use_kernel_bundle(built);
             h.single_task<scaled>(
                 [=](kernel_handler k) { *x = 7 * k.get_specialization_constant<factor>(); });
         }).wait();
        CHECK(*x == 7 * value);
    }
}

exp_::device_global<int[2]> pair;

TEST(device_globals) {
    int values[2] = {20, 22};
    q.copy(values, pair).wait();
    q.single_task([] { pair[0] += pair[1]; }).wait();
    q.copy(pair, values).wait();
    CHECK(values[0] == 42 && values[1] == 22);
}

TEST(graphs) {
    int *x = shared(q), *y = shared(q);
    exp_::command_graph graph{q};
    graph.begin_recording(q);
    event filled = q.fill(y, 5, N / 2);
    q.copy(y, x, 8, {filled, q.parallel_for(items, add{x, 1})});
    graph.end_recording();
    auto plan = graph.finalize();
    CHECK(y[0] == 0);
    for (int i = 0; i < 3; i++) q.ext_oneapi_graph(plan);
    q.wait();
    CHECK(x[7] == 5 && x[8] == 3);
}

TEST(graph_updates) {
    int *x = shared(q), *y = shared(q);
    auto adding = [&](int *to, int amount) {
        exp_::command_graph graph{q};
        graph.add([&](handler &h) { h.parallel_for(items, add{to, amount}); });
        return graph;
    };
    auto plan = adding(x, 1).finalize(exp_::property::graph::updatable{});
    q.ext_oneapi_graph(plan);
    plan.update(adding(y, 4));
    q.ext_oneapi_graph(plan).wait();
    CHECK(x[N - 1] == 1 && y[N - 1] == 4);

    exp_::command_graph graph{q};
    exp_::dynamic_command_group choice{
        graph,
        {[&](handler &h) { h.parallel_for(items, add{x, 1}); },
         [&](handler &h) { h.parallel_for(range{8}, [=](id<1> i) { x[i] *= y[i]; }); }}};
    exp_::node node = graph.add(choice);
    auto either = graph.finalize(exp_::property::graph::updatable{});
    q.ext_oneapi_graph(either);
    choice.set_active_index(1);
    either.update(node);
    q.ext_oneapi_graph(either).wait();
    CHECK(x[7] == 8 && x[8] == 2);
}

// Both of falx's own devices give these.
TEST(arithmetic_and_atomics) {
    device d = q.get_device();
    auto has = [](const auto &list, auto item) {
        return std::count(list.begin(), list.end(), item) == 1;
    };
    auto floats = d.get_info<info::device::single_fp_config>();
    CHECK(has(floats, info::fp_config::denorm) && has(floats, info::fp_config::fma));
    CHECK(has(floats, info::fp_config::correctly_rounded_divide_sqrt));
    CHECK(!has(floats, info::fp_config::round_to_zero) &&
          !has(floats, info::fp_config::soft_float));
    CHECK(d.get_info<info::device::preferred_vector_width_float>() == 1);
    unsigned floats_in_one = d.get_info<info::device::native_vector_width_float>();
    CHECK(d.is_cpu() ? floats_in_one >= 4 : floats_in_one == 1);
    CHECK(d.get_info<info::device::native_vector_width_char>() ==
          (d.is_cpu() ? 4 * floats_in_one : 1));
    CHECK(d.get_info<info::device::atomic_memory_order_capabilities>().size() == 5);
    CHECK(d.get_info<info::device::atomic_fence_scope_capabilities>().size() == 5);
    CHECK(has(q.get_context().get_info<info::context::atomic_memory_scope_capabilities>(),
              memory_scope::system));
}

TEST(sub_devices) {
    constexpr auto equally = info::partition_property::partition_equally;
    device whole = q.get_device();
    if (whole.get_info<info::device::partition_max_sub_devices>() < 2) {
        CHECK(error_of([&] { whole.create_sub_devices<equally>(1); }) != errc::success);
        return;
    }
    auto parts = whole.create_sub_devices<equally>(1);
    CHECK(parts.size() == whole.get_info<info::device::max_compute_units>());
    CHECK(parts[1].get_info<info::device::parent_device>() == whole);
    CHECK(parts[1].get_info<info::device::partition_type_property>() == equally);
    context both{{parts[0], parts[1]}};
    queue first{both, parts[0]}, second{both, parts[1]}, plain{parts[1]};
    int *x = malloc_host<int>(N, both), *y = shared(plain);
    second.parallel_for(items, first.parallel_for(items, first.fill(x, 1, N), add{x, 2}), add{x, 4})
        .wait();
    plain.parallel_for(items, add{y, 3}).wait();
    CHECK(std::count(x, x + N, 7) == N && y[9] == 3);
}

// ---- The caller judges these by their output or status ----

TEST_IN(on_request, stream) {
    q.submit([&](handler &h) {
         sycl::stream out{1024, 128, h};
         h.single_task([=] { out << "streamed " << 42 << ' ' << 1.5f << endl; });
     }).wait();
}

static event fail_assertion(queue &q) {
    return q.parallel_for(range{8}, [](id<1> i) { assert(i != 5 && "five is out"); });
}

template <class Awaited>
static void await(Awaited awaited) {
    awaited.wait();
    std::fputs("waited\n", stderr);
}

TEST_IN(on_request, assertion_at_event) { await(fail_assertion(q)); }

TEST_IN(on_request, assertion_at_queue) {
    fail_assertion(q);
    await(q);
}

TEST_IN(on_request, assertion_at_successor) {
    queue other{q.get_device(), property::queue::in_order{}};
    int *x = shared(q);
    other.parallel_for(items, fail_assertion(q), add{x, 1});
    await(other.fill(x, 0, N));
}

TEST_IN(on_request, assertion_at_graph) {
    exp_::command_graph graph{q};
    graph.begin_recording(q);
    fail_assertion(q);
    graph.end_recording();
    auto plan = graph.finalize();
    await(q.ext_oneapi_graph(plan));
}

// The caller counts the copies, which are falx's looks at the assertion.
TEST_IN(on_request, assertion_that_holds) {
    int *x = shared(q);
    q.single_task([=] { assert(*x == 0); }).wait();
    for (int i = 0; i < 20; i++) q.parallel_for(items, add{x, 1}).wait(), q.wait();
}

// The queue is never destroyed, as that would wait.
TEST_IN(on_request, in_flight) {
    int *x = malloc_device<int>(N << 12, q);
    auto *ordered = new queue{q.get_device(), property::queue::in_order{}};
    for (int i = 0; i < 200; i++) ordered->parallel_for(nd_range<1>{N << 12, 64}, add{x, 1});
}

TEST_IN(on_request, exit) { std::exit(7); }

TEST_IN(on_request, sleep) { std::this_thread::sleep_for(std::chrono::minutes(1)); }

TEST_IN(on_request, signal) { std::raise(SIGTERM); }

TEST_IN(on_request, mappings) { std::cout << std::ifstream("/proc/self/maps").rdbuf(); }

// The device lacks inline assembly. Each kernel has an image of its own, so the others still run.
TEST_IN(on_request, assembly) {
    q.single_task([] {
#ifdef __SYCL_DEVICE_ONLY__
         asm volatile("nop");
#endif
     }).wait();
}

int main(int argc, char **argv) {
    queue q;
    std::printf("on %s\n", q.get_device().get_info<info::device::name>().c_str());
    std::vector<std::string> names(argv + 1, argv + argc);
    if (names.empty())
        for (const auto &test : tests) names.push_back(test.first);
    tests.merge(on_request);

    int failures = 0;
    for (const std::string &name : names) {
        try {
            CHECK(tests.count(name));
            tests[name](q);
            std::printf("ok %s\n", name.c_str());
        } catch (const std::exception &e) {
            std::printf("FAILED %s: %s\n", name.c_str(), e.what());
            failures++;
        }
        std::fflush(stdout);
    }
    return failures;
}
