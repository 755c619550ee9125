// The workloads in SYCL: one binary, which the driver runs on falx and on Intel's runtime.
//
// A kernel is a lambda that captures its arguments and calls the workload's function, as in code
// that was ported from CUDA or OpenCL. It is a parallel_for over an nd_range, or over a plain range
// where the group size is left to the runtime. Memory is device USM, and the queue is in order.
#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <sycl/sycl.hpp>

extern "C" {
#include "kernels/body.h" // which would otherwise become a member of Kernels
#include "rows.h"
#include "side.h"
}

namespace experimental = sycl::ext::oneapi::experimental;

namespace workloads {

using sycl::clamp, sycl::exp, sycl::fabs, sycl::fmax, sycl::log, sycl::min, sycl::rsqrt, sycl::sin,
    sycl::sqrt;

static void atomic_add(uint *counter, uint amount) {
    sycl::atomic_ref<uint, sycl::memory_order::relaxed, sycl::memory_scope::device>(*counter) +=
        amount;
}

// The kernels are members, so that OpenCL C's work-item functions can ask the item.
template <class Item>
struct Kernels {
    Item item;

    static constexpr int axis(int dimension) { return Item::dimensions - 1 - dimension; }
    size_t get_local_id(int d) const { return item.get_local_id(axis(d)); }
    size_t get_local_size(int d) const { return item.get_local_range(axis(d)); }
    size_t get_group_id(int d) const { return item.get_group(axis(d)); }
    size_t get_global_size(int d) const { return item.get_global_range(axis(d)); }
    size_t get_global_id(int d) const {
        if constexpr (std::is_same_v<Item, sycl::item<Item::dimensions>>) return item[axis(d)];
        else return item.get_global_id(axis(d));
    }

#define WIDE_INDICES // as SYCL's own are
#define kernel
#define global
#define atomic_inc(counter) atomic_add(counter, 1)
#define barrier(fence) sycl::group_barrier(this->item.get_group())
#define GROUP_ARRAY(type, name, extents) \
    auto &name =                         \
        *sycl::ext::oneapi::group_local_memory_for_overwrite<type extents>(this->item.get_group())
#include "kernels/workloads.h"
#undef kernel
#undef global
};

} // namespace workloads

struct side_call {
    std::function<void()> launch;
};

struct side_graph {
    std::optional<experimental::command_graph<experimental::graph_state::executable>> plan;
    std::vector<side_call *> calls;
};

static sycl::queue *queue;
static bool on_falx, with_graphs;

template <int Dimensions>
static sycl::range<Dimensions> reversed(const size_t *sizes) {
    sycl::range<Dimensions> range;
    for (int d = 0; d < Dimensions; d++) range[Dimensions - 1 - d] = sizes[d];
    return range;
}

template <class Type>
static Type take(const side_arg *&next) {
    Type value;
    std::memcpy(&value, &next++->value, sizeof value);
    return value;
}

template <int Dimensions, bool Grouped, class Body, class... Args>
static side_call *bind(const side_range &range, Body body, Args... args) {
    using workloads::Kernels;
    auto global = reversed<Dimensions>(range.global);
    if constexpr (!Grouped)
        if (!range.local[0])
            return new side_call{[=] {
                queue->parallel_for(global, [=](sycl::item<Dimensions> item) {
                    body(Kernels<decltype(item)>{item}, args...);
                });
            }};
    sycl::nd_range groups{global, reversed<Dimensions>(range.local)};
    return new side_call{[=] {
        queue->parallel_for(groups, [=](sycl::nd_item<Dimensions> item) {
            body(Kernels<decltype(item)>{item}, args...);
        });
    }};
}

// The member's type gives those of the kernel's arguments.
template <int Dimensions, bool Grouped, class Body, class Owner, class... Args>
static side_call *prepare(const side_call_desc *desc, Body body, void (Owner::*)(Args...)) {
    const side_arg *next = desc->args;
    return std::apply(
        [&](Args... args) { return bind<Dimensions, Grouped>(desc->range, body, args...); },
        std::tuple<Args...>{take<Args>(next)...});
}

side_call *side_prepare(side_program *, const side_call_desc *desc) {
#define FIND(name, dimensions, grouped)                                      \
    if (std::strcmp(desc->kernel, #name) == 0)                               \
        return prepare<dimensions, grouped>(                                 \
            desc, [](auto kernels, auto... args) { kernels.name(args...); }, \
            decltype(&workloads::Kernels<sycl::nd_item<dimensions>>::name){});
#define FIND_LINK(name, value) FIND(name, 1, false)
    WORKLOAD_KERNELS(FIND)
    CHAIN_LINKS(FIND_LINK)
    side_not_offered("it has only the workloads");
}

void side_discard(side_call *call) { delete call; }

const char *side_open(const char *device_id) {
    std::set_terminate([] {
        try {
            throw;
        } catch (const std::exception &error) {
            side_fail("%s", error.what());
        }
    });
    unsetenv("ONEAPI_DEVICE_SELECTOR"); // which names falx's devices, not SYCL's
    using sycl::info::device_type;
    bool on_gpu = std::strncmp(device_id, "cuda:", std::strlen("cuda:")) == 0;
    auto devices = sycl::device::get_devices(on_gpu ? device_type::gpu : device_type::cpu);
    size_t index = std::stoul(std::strchr(device_id, ':') + 1);
    if (index >= devices.size()) side_fail("SYCL has no device for %s", device_id);
    queue = new sycl::queue{devices[index], sycl::property::queue::in_order{}};
    on_falx = devices[index].get_platform().get_info<sycl::info::platform::name>().find("falx") !=
              std::string::npos;
    return "SYCL";
}

const int side_setting_count = 2;
const unsigned side_freedoms = SIDE_GIVEN_GROUPS | SIDE_ANY_GROUPS;

// In a row for graphs falx must replay one, while DPC++ may submit plainly.
const char *side_configure(int setting, unsigned row_traits) {
    with_graphs = setting == 1;
    if (with_graphs) return row_traits & ROW_GRAPH ? "graph" : nullptr;
    return on_falx && row_traits & ROW_GRAPH ? nullptr : "in order";
}

side_memory *side_alloc(size_t bytes) {
    void *memory = sycl::malloc_device(bytes, *queue);
    if (!memory) side_fail("cannot allocate %zu bytes", bytes);
    return static_cast<side_memory *>(memory);
}

void side_free(side_memory *memory) { sycl::free(memory, *queue); }
void side_write(side_memory *to, const void *from, size_t bytes) {
    queue->memcpy(to, from, bytes).wait();
}
void side_read(void *to, side_memory *from, size_t bytes) { queue->memcpy(to, from, bytes).wait(); }
void side_launch(side_call *call) { call->launch(); }
void side_wait() { queue->wait_and_throw(); }

side_graph *side_record(side_call *const *calls, size_t count) {
    auto *made = new side_graph{std::nullopt, {calls, calls + count}};
    if (!with_graphs) return made;
    experimental::command_graph graph{*queue};
    graph.begin_recording(*queue);
    side_replay(made);
    graph.end_recording();
    made->plan = graph.finalize();
    return made;
}

unsigned side_trial_replays() {
    return on_falx && !getenv("FALX_OPTIMIZE") ? FALX_TRIAL_REPLAYS : 0;
}

void side_replay(side_graph *graph) {
    if (graph->plan) queue->ext_oneapi_graph(*graph->plan);
    else
        for (side_call *call : graph->calls) call->launch();
}

void side_forget(side_graph *graph) { delete graph; }
