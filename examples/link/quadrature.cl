/* A library, shipped as SPIR-V. It integrates a function that whoever links it supplies. */

float integrand(float x); /* imported */

/* Three-point Gauss-Legendre quadrature over [from, to]. */
float integrate(float from, float to) {
    float middle = (from + to) / 2, radius = (to - from) / 2;
    float reach = radius * sqrt(0.6f);
    float sides = integrand(middle - reach) + integrand(middle + reach);
    return radius * (5 * sides + 8 * integrand(middle)) / 9;
}
