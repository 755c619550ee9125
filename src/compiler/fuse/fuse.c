#include "compiler/fuse/fuse.h"

/* With its ranges known, a loop may have a bound that the kernel's own text does not show. */
static uint32_t cost_of_members(const fuser *f, const struct pass_shape *shape) {
    uint64_t cost = 0;
    for (uint32_t node = shape->first_node; node < shape->first_node + shape->node_count; node++)
        cost += f->members[node]->cost_is_guess ? COST_UNBOUNDED : f->members[node]->cost;
    return (uint32_t)MIN(cost, COST_UNBOUNDED);
}

bool fuse(LLVMModuleRef module, const kernel_facts *kernels, const request *asked, answer *reply,
          falx_error **err) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    fuser f = {module,      context,       LLVMCreateBuilderInContext(context),
               asked->goal, &asked->graph, kernels};
    LLVMContextSetDiscardValueNames(context, true);
    if (!members_create(&f, err)) return false;
    const route *routes = routes_gather(&f);
    pass *passes = NULL;
    product *made = &reply->made;
    if (!routes_weave(&f, routes, &passes, err) || !module_verify(module, err) ||
        !facts_collect(module, asked->goal, &made->kernels, err))
        return false;
    LLVMContextSetDiscardValueNames(context, false);

    made->kernel_count = (uint32_t)arrlenu(made->kernels);
    reply->graph = (rewrite){passes, f.verdicts, (uint32_t)arrlenu(passes), f.graph->node_count};
    for (const pass *p = passes; p < passes + arrlen(passes); p++) {
        kernel_facts *facts = &made->kernels[p->shape.kernel];
        facts->cost = MIN(facts->cost, cost_of_members(&f, &p->shape));
        if (p->shape.awaits) facts->flags |= KERNEL_AWAITS;
        if (p->shape.reach || (p + 1 < passes + arrlen(passes) && p[1].shape.reach))
            facts->flags |= KERNEL_IN_WAVE;
    }
    return true;
}
