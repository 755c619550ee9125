/* What falx's optimiser costs, on the element-wise chain of 1,024 items. */
#include <sys/resource.h>

#include "workload.h"

static workload work;
static runner run;
static double own_mib; /* how much the optimiser added to the peak of this process */

/* Returns the milliseconds from the end of finalize. */
static double optimise(const bench_job *job, unsigned nodes) {
    work.size = 1024;
    describe_chain(&work, nodes);
    arrays_allocate(&work);
    run = runner_create(job->program, &work, 2, 1);
    /* Thousands of nodes magnify any rounding, so plain launches are the reference. */
    for (unsigned node = 0; node < nodes; node++) side_launch(run.calls[node]);
    arrays_adopt(&work);
    run.graph = side_record(run.calls, nodes);

    double before_mib = peak_mib(), start = now_us();
    side_settle(run.graph);
    double taken_ms = (now_us() - start) / 1e3;
    own_mib = peak_mib() - before_mib;
    runner_check(&run);
    return taken_ms;
}

double measure_optimise_cold(const bench_job *job) { return optimise(job, 100); }

double measure_optimise_warm(const bench_job *job) { return measure_optimise_cold(job); }

double measure_payback_cold(const bench_job *job) {
    double spent_us = 1e3 * optimise(job, 100);
    double optimised_us = runner_time(&run, job);
    side_forget(run.graph);
    side_configure(0, ROW_GRAPH | ROW_PLAIN);
    run.graph = side_record(run.calls, work.launch_count);
    double saved_us = runner_time(&run, job) - optimised_us;
    if (saved_us <= 0) side_not_offered("the optimised graph is no faster");
    return spent_us / saved_us;
}

double measure_payback_warm(const bench_job *job) { return measure_payback_cold(job); }

double measure_optimise_1k(const bench_job *job) { return optimise(job, 1000); }
double measure_optimise_10k(const bench_job *job) { return optimise(job, 10000); }

/* The largest child is a compiler: the optimiser's, or the one that built the kernels. */
static double weigh_nodes(const bench_job *job, unsigned nodes) {
    optimise(job, nodes);
    struct rusage children;
    if (getrusage(RUSAGE_CHILDREN, &children) != 0) side_fail("cannot weigh the compiler");
    return own_mib + (double)children.ru_maxrss / 1024;
}

double measure_optimise_peak_1k(const bench_job *job) { return weigh_nodes(job, 1000); }
double measure_optimise_peak_10k(const bench_job *job) { return weigh_nodes(job, 10000); }
