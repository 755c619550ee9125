// What the files of the SYCL test program share.
#pragma once

#include <map>
#include <sycl/sycl.hpp>

using namespace sycl;
namespace exp_ = ext::oneapi::experimental;

#define CHECK(condition) \
    if (!(condition)) throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

inline std::map<std::string, void (*)(queue &)> tests, on_request;
#define TEST_IN(list, name)                                        \
    static void test_##name(queue &q);                             \
    static const bool listed_##name = (list[#name] = test_##name); \
    static void test_##name(queue &q)
#define TEST(name) TEST_IN(tests, name)

constexpr int N = 1024;

template <class T = int>
static T *shared(queue &q, size_t count = N) {
    return static_cast<T *>(std::memset(malloc_shared<T>(count, q), 0, count * sizeof(T)));
}

template <class Call>
static errc error_of(Call call) {
    try {
        call();
    } catch (const exception &e) {
        return static_cast<errc>(e.code().value());
    }
    return errc::success;
}

// Several tests launch this one kernel.
struct add {
    int *x, amount;
    void operator()(nd_item<1> i) const { x[i.get_global_id(0)] += amount; }
};
static const nd_range<1> items{N, 64};
