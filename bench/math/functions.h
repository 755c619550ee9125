/* X(type, name, expression of x and y). This header is both C and CUDA. Each item goes through
 * CHAIN dependent steps of x = 0.5 + 0.1 * expression. */
#pragma once

#define CHAIN 200

#define FUNCTIONS(X)             \
    X(float, exp, exp(x))        \
    X(float, log, log(x))        \
    X(float, sin, sin(x))        \
    X(float, cos, cos(x))        \
    X(float, tan, tan(x))        \
    X(float, rsqrt, rsqrt(x))    \
    X(float, sqrt, sqrt(x))      \
    X(float, divide, y / x)      \
    X(float, tanh, tanh(x))      \
    X(float, pow, pow(x, y))     \
    X(float, atan2, atan2(x, y)) \
    X(float, erf, erf(x))        \
    X(double, exp, exp(x))       \
    X(double, log, log(x))       \
    X(double, sin, sin(x))       \
    X(double, rsqrt, rsqrt(x))   \
    X(double, pow, pow(x, y))
