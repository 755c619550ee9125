// A device_image_scope variable, in a program of its own: among several images libsycl copies it
// to another than the one it launches. The program also stands for those built with -O0 -g.
#include <sycl/sycl.hpp>

using namespace sycl::ext::oneapi::experimental;

device_global<int, decltype(properties(device_image_scope))> value;

int main() {
    sycl::queue q;
    int result = 6;
    q.copy(&result, value).wait();
    q.single_task([] { value = value * 7; }).wait();
    q.copy(value, &result).wait();
    return result == 42 ? 0 : 1;
}
