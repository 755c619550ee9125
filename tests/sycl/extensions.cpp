// DPC++'s extensions, for the same program as features.cpp. ONEAPI is the release of its headers.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sycl/backend/opencl.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>

#include "check.hpp"

static queue ordered_like(queue &q) { return queue{q.get_device(), property::queue::in_order{}}; }

static std::vector<int> download(queue &q, const int *from) {
    std::vector<int> values(N);
    q.copy(from, values.data(), N).wait();
    return values;
}

TEST(profiling_tags) {
    using namespace info::event_profiling;
    int *x = malloc_device<int>(N << 10, q);
    queue timed{q.get_device(), property::queue::enable_profiling{}};
    for (queue any : {q, ordered_like(q), timed}) {
        event before = exp_::submit_profiling_tag(any);
        event work = any.parallel_for(nd_range<1>{N << 10, 64}, add{x, 1});
        event after = exp_::submit_profiling_tag(any);
        uint64_t end = after.get_profiling_info<command_start>();
        CHECK(work.get_info<info::event::command_execution_status>() ==
              info::event_command_status::complete);
        CHECK(before.get_profiling_info<command_end>() < end);
        CHECK(end == after.get_profiling_info<command_end>());
    }
}

TEST(asynchronous_allocation) {
    constexpr size_t bytes = N * sizeof(int);
    queue ordered = ordered_like(q);
    int *x = static_cast<int *>(exp_::async_malloc(ordered, usm::alloc::device, bytes));
    std::vector<int> back(N);
    ordered.fill(x, 40, N);
    ordered.parallel_for(items, add{x, 2});
    ordered.copy(x, back.data(), N);
    exp_::async_free(ordered, x);
    ordered.wait();
    CHECK(std::count(back.begin(), back.end(), 42) == N);

    exp_::memory_pool pool{q, usm::alloc::device,
                           exp_::properties{exp_::maximum_size{bytes}, exp_::zero_init{}}};
    x = static_cast<int *>(exp_::async_malloc_from_pool(ordered, bytes, pool));
    CHECK(download(ordered, x) == std::vector<int>(N));
    CHECK(pool.get_used_size_current() == bytes);
    CHECK(error_of([&] { exp_::async_malloc_from_pool(ordered, 1, pool); }) != errc::success);
    exp_::async_free(ordered, x);
    ordered.wait();
    CHECK(pool.get_used_size_current() == 0);
}

TEST(scratch_memory) {
    int *x = shared(q);
    exp_::launch_config config{items, exp_::properties{exp_::work_group_scratch_size{256}}};
    exp_::nd_launch(q, config, [=](nd_item<1> item) {
        int *tile = static_cast<int *>(exp_::get_work_group_scratch_memory());
        tile[item.get_local_id(0)] = item.get_global_id(0);
        group_barrier(item.get_group());
        x[item.get_global_id(0)] = tile[63 - item.get_local_id(0)];
    });
    q.wait();
    for (int i = 0; i < N; i++) CHECK(x[i] == (i ^ 63));
}

// As dpctl does, this takes OpenCL's loader to be in the process already.
#define CL(name) reinterpret_cast<decltype(&name)>(dlsym(opencl, #name))

TEST(opencl_programs) {
    if (q.get_backend() != backend::opencl) return;
    void *opencl = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD);
    CHECK(opencl);
    const char *source = "kernel void put(global int *x, int a) { x[get_global_id(0)] = a; }";
    cl_context context = get_native<backend::opencl>(q.get_context());
    cl_device_id device = get_native<backend::opencl>(q.get_device());
    cl_int code = CL_SUCCESS;
    cl_program program = CL(clCreateProgramWithSource)(context, 1, &source, nullptr, &code);
    CHECK(CL(clBuildProgram)(program, 1, &device, "", nullptr, nullptr) == CL_SUCCESS);
    CHECK(!CL(clCreateKernel)(program, "absent", &code) && code == CL_INVALID_KERNEL_NAME);
    cl_kernel own = CL(clCreateKernel)(program, "put", &code);
    kernel put = make_kernel<backend::opencl>(own, q.get_context());
    CHECK(CL(clReleaseKernel)(own) == CL_SUCCESS && CL(clReleaseProgram)(program) == CL_SUCCESS);

    int *x = shared(q);
    q.submit([&](handler &h) {
         h.set_args(x, 6);
         h.parallel_for(range{N}, put);
     }).wait();
    CHECK(std::count(x, x + N, 6) == N);
    CHECK(!CL(clCreateBuffer)(context, 0, 4, nullptr, &code) && code == CL_INVALID_OPERATION);
    CHECK(CL(clGetContextInfo)(context, 0, 0, nullptr, nullptr) == CL_INVALID_OPERATION);
    CHECK(error_of([&] { get_native<backend::opencl>(q); }) != errc::success);
}

TEST_IN(on_request, peers) {
    std::vector<device> devices = q.get_device().get_platform().get_devices();
    CHECK(devices[0].ext_oneapi_can_access_peer(devices[1]));
    queue user{devices[0]}, owner{devices[1]};
    int *x = malloc_device<int>(N, owner);
    owner.fill(x, 1, N).wait();
    devices[0].ext_oneapi_enable_peer_access(devices[1]);
    user.parallel_for(items, add{x, 2}).wait();
    devices[0].ext_oneapi_disable_peer_access(devices[1]);
    CHECK(download(owner, x) == std::vector<int>(N, 3));
}

#if ONEAPI >= 20260
#include <sycl/ext/oneapi/experimental/ipc_memory.hpp>
namespace ipc = exp_::ipc_memory;

constexpr int REPLAYS = 5;

// libsycl sets up the program's device globals at a kernel's first launch, which it cannot record.
static void warm_up(queue &q, int *x) { q.parallel_for(items, add{x, 0}).wait(); }

static void replay_adding(queue ordered, int *x, const property_list &properties) {
    warm_up(ordered, x);
    exp_::command_graph graph{ordered, properties};
    graph.begin_recording(ordered);
    ordered.parallel_for(items, add{x, 1});
    graph.end_recording();
    auto plan = graph.finalize();
    for (int i = 0; i < REPLAYS; i++) ordered.ext_oneapi_graph(plan);
    ordered.wait();
}

static const property_list recordings[] = {
    {},
#if ONEAPI >= 20261
    {exp_::property::graph::enable_native_recording{}},
#endif
};

static void check_sums(queue &q, const int *x) {
    std::vector<int> values = download(q, x);
    for (int i = 0; i < N; i++) CHECK(values[i] == i + REPLAYS * int(std::size(recordings)));
}

TEST_IN(on_request, opener) {
    ipc::handle_data_t handle(256);
    handle.resize(std::fread(handle.data(), 1, handle.size(), stdin));
    int *x = static_cast<int *>(ipc::open(handle, q.get_context(), q.get_device()));
    for (const property_list &properties : recordings)
        replay_adding(ordered_like(q), x, properties);
    check_sums(q, x);
    ipc::close(x, q.get_context());
}

TEST(ipc_7_another_process_replays_a_graph_on_this_ones_memory) {
    CHECK(q.get_device().has(aspect::ext_oneapi_ipc_memory));
    int *x = malloc_device<int>(N, q);
    q.parallel_for(range{N}, [=](id<1> i) { x[i] = i; }).wait();
    ipc::handle handle = ipc::get(x, q.get_context());
    ipc::handle_data_t bytes = handle.data();
    FILE *opener = popen("exec /proc/$PPID/exe opener >&2", "w");
    std::fwrite(bytes.data(), 1, bytes.size(), opener);
    CHECK(pclose(opener) == 0);
    check_sums(q, x);

    ipc::put(handle, q.get_context());
    CHECK(error_of([&] { ipc::open(bytes, q.get_context(), q.get_device()); }) != errc::success);
    CHECK(error_of([&] { ipc::get(shared(q), q.get_context()); }) != errc::success);
    free(x, q);
}

// The caller allows few open files. Allocation must go on, and leave the program some.
TEST_IN(on_request, many_allocations) {
    std::vector<int *> all(sysconf(_SC_OPEN_MAX));
    for (int *&x : all) CHECK(x = malloc_device<int>(N, q));
    CHECK(dup(0) >= 0);
    ipc::get(all.front(), q.get_context());
    ipc::get(all.back(), q.get_context());
}
#endif

#if ONEAPI >= 20261
TEST(native_recording) {
    int *x = shared(q), seen = 0;
    queue first = ordered_like(q), second = ordered_like(q);
    warm_up(first, x);
    exp_::command_graph graph{first, {exp_::property::graph::enable_native_recording{}}};
    CHECK(graph.empty());
    graph.begin_recording(first);
    event forked = first.parallel_for(items, add{x, 1});
    event joined = second.parallel_for(items, forked, add{x, 10});
    CHECK(second.ext_oneapi_get_state() == exp_::queue_state::recording);
    first.copy(x, x + 1, 1, joined);
    exp_::host_task(first, [&] { seen += x[1]; });
    graph.end_recording();
    CHECK(second.ext_oneapi_get_state() == exp_::queue_state::executing);
    CHECK(!graph.empty() && x[0] == 0);

    auto plan = graph.finalize();
    for (int i = 0; i < 2; i++) first.ext_oneapi_graph(plan);
    first.wait();
    CHECK(x[N - 1] == 22 && seen == 33);
}
#endif
