// Built as most programs are, with all of a file's kernels in one device image. One of them uses
// something that falx lacks, and the rest must not notice.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <sycl/sycl.hpp>

using namespace sycl;
namespace experimental = ext::oneapi::experimental;

#define CHECK(condition) \
    if (!(condition)) throw std::logic_error("line " + std::to_string(__LINE__) + ": " #condition)

constexpr int N = 1 << 16;

experimental::device_global<int> total;

static void prg_5_a_kernel_fails_alone(queue &q) {
    try {
        q.single_task([] {
#ifdef __SYCL_DEVICE_ONLY__
            asm volatile("nop");
#endif
        });
        CHECK(!"the kernel was built");
    } catch (const exception &e) {
        CHECK(std::strstr(e.what(), "inline assembly"));
    }
}

template <int... Numbers>
static void kernels_share_a_variable(queue &q) {
    int value = 100;
    q.copy(&value, total).wait();
    (q.single_task([] { total += Numbers; }).wait(), ...);
    q.copy(total, &value).wait();
    CHECK(value == (100 + ... + Numbers));
}

template <int Size>
static void a_kernel_chooses_its_sub_groups(queue &q) {
    auto sizes = q.get_device().get_info<info::device::sub_group_sizes>();
    if (q.get_device().is_gpu() && !std::count(sizes.begin(), sizes.end(), Size)) return;
    int *x = malloc_shared<int>(64, q);
    q.parallel_for(nd_range<1>{64, 64}, [=](nd_item<1> item) [[sycl::reqd_sub_group_size(Size)]] {
         x[item.get_global_id()] = inclusive_scan_over_group(item.get_sub_group(), 1, plus<>());
     }).wait();
    for (int i = 0; i < 64; i++) CHECK(x[i] == 1 + i % Size);
    free(x, q);
}

// icpx makes loops of these, and still declares the intrinsics.
static void intrinsics_are_left_behind(queue &q) {
    int *x = malloc_shared<int>(8, q);
    std::iota(x, x + 8, 0);
    q.single_task([=] {
         __builtin_memmove(x + 1, x, x[5] * sizeof *x);
         x[7] = __builtin_elementwise_add_sat(x[6], INT32_MAX);
     }).wait();
    CHECK(x[1] == 0 && x[5] == 4 && x[7] == INT32_MAX);
    free(x, q);
}

// The device may be using the very memory that is copied to.
static void buf_9_a_buffer_is_copied_to_its_own_memory(queue &q) {
    std::vector<int> x(N);
    buffer<int> b{x.data(), N, {property::buffer::use_host_ptr()}};
    q.submit([&](handler &h) {
        accessor a{b, h, write_only};
        h.parallel_for(N, [=](id<1> i) { a[i] = i; });
    });
    q.submit([&](handler &h) { h.copy(accessor{b, h, read_only}, x.data()); }).wait();
    CHECK(x[N - 1] == N - 1);
}

int main() try {
    queue q;
    prg_5_a_kernel_fails_alone(q);
    kernels_share_a_variable<1, 20, 300>(q);
    a_kernel_chooses_its_sub_groups<8>(q);
    a_kernel_chooses_its_sub_groups<32>(q);
    intrinsics_are_left_behind(q);
    buf_9_a_buffer_is_copied_to_its_own_memory(q);
    std::printf("passed on %s\n", q.get_device().get_info<info::device::name>().c_str());
} catch (const std::exception &e) {
    std::printf("FAILED: %s\n", e.what());
    return 1;
}
