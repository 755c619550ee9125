// A plain SYCL program, with no word of falx in it:
//
//     icpx -fsycl sycl.cpp -o sycl && falx exec ./sycl
#include <cmath>
#include <iostream>
#include <sycl/sycl.hpp>

int main() {
    constexpr int steps = 1 << 20;
    sycl::queue queue;
    double *pi = sycl::malloc_shared<double>(1, queue);
    *pi = 0;
    queue
        .parallel_for(sycl::range{steps}, sycl::reduction(pi, sycl::plus<>()),
                      [](sycl::id<1> i, auto &sum) {
                          double x = (i[0] + 0.5) / steps;
                          sum += 4 / (1 + x * x) / steps;
                      })
        .wait();

    std::cout << queue.get_device().get_info<sycl::info::device::name>() << " says " << *pi << '\n';
    bool right = std::abs(*pi - 4 * std::atan(1.0)) < 1e-9;
    sycl::free(pi, queue);
    return right ? 0 : 1;
}
