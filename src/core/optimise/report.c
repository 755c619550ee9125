/* Telling what became of each node, and why. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/setting.h"
#include "core/graph/dot.h"
#include "core/optimise/optimise.h"

static const char *const reasons[] = {
    [OBSTACLE_NONE] = "",
    [OBSTACLE_PRINTS] = "the kernel prints",
    [OBSTACLE_VARIABLES] = "the kernel uses a program-scope variable",
    [OBSTACLE_SYNCHRONISES] = "the kernel polls memory, or signals through it",
    [OBSTACLE_STRUCT] = "the kernel indexes or copies a struct argument",
    [OBSTACLE_LONG] = "the kernel has too much code or too many arguments",
    [OBSTACLE_RAGGED_BARRIER] = "some of a group's items may skip a barrier",
    [OBSTACLE_FIRST] = "it waits for other nodes than the node before does",
    [OBSTACLE_NEIGHBOUR] = "the node before cannot be fused",
    [OBSTACLE_CROSSES_ITEMS] = "its items meet other items of an earlier node in memory",
    [OBSTACLE_UNKNOWN_ACCESS] = "an address, here or in an earlier node, may be outside its array",
    [OBSTACLE_UNKNOWN_MEMORY] = "some memory, here or in an earlier node, is not falx's",
    [OBSTACLE_SHARED_MEMORY] = "two pointers may be mappings of the same shared memory",
    [OBSTACLE_RANGES] = "its range is too unlike that of the nodes before",
    [OBSTACLE_GROUPS] = "its work-groups differ from those of the nodes before",
    [OBSTACLE_HEAVY] = "it or the node before does too much work to gain",
    [OBSTACLE_UNRELATED] = "it is large and shares no memory with the nodes before",
    [OBSTACLE_FULL] = "the kernel before has all the code, arguments or arrays that it can take",
    [OBSTACLE_BUDGET] = "the optimiser's budget for this graph was spent",
    [OBSTACLE_COMMAND] = "it is not a kernel, or a plain copy or fill of the device's memory",
    [OBSTACLE_FOREIGN] = "the kernel is a vendor's code",
    [OBSTACLE_LINKED] = "the kernel's program is linked dynamically",
    [OBSTACLE_REGISTERS] = "the fused kernel is too large for the device",
    [OBSTACLE_SLOWER] = "the optimised form was timed, and was slower",
    [OBSTACLE_DRIVER] = "the device's driver compiles or records this graph",
    [OBSTACLE_OFF] = "optimisation is switched off",
    [OBSTACLE_PENDING] = "the optimiser has not finished",
    [OBSTACLE_FAILED] = "the optimiser failed",
};

static const char *const fusions[] = {
    [FALX_FUSION_NONE] = "as given",
    [FALX_FUSION_SPECIALISED] = "specialised",
    [FALX_FUSION_ITEM] = "fused by item",
    [FALX_FUSION_GROUP] = "fused by group",
    [FALX_FUSION_LOOP] = "in one group's loop",
    [FALX_FUSION_WAVE] = "in a wave",
    [FALX_FUSION_OVERLAP] = "overlapped",
};

/* With the plan's lock held. */
static falx_node_report report_item(const falx_plan *plan, uint32_t index) {
    const optimiser *o = plan->optimiser;
    const tuned *t = o ? o->tuned : NULL;
    falx_node_report plain = {index, FALX_FUSION_NONE, reasons[plan->obstacle]};
    if (o && o->state != OPTIMISER_DONE) plain.reason = reasons[OBSTACLE_PENDING];
    else if (o && !t) plain.reason = o->failure ? o->failure : reasons[OBSTACLE_FAILED];
    if (!t) return plain;

    const struct fate *fate = &t->fates[index];
    plain.reason = reasons[fate->fused ? OBSTACLE_SLOWER : fate->verdict.obstacle];
    if (o->trial.is_lost) return plain;
    return (falx_node_report){fate->item, fate->verdict.fusion, reasons[fate->verdict.obstacle]};
}

size_t falx_plan_report(falx_plan *plan, falx_node_report *reports, size_t capacity,
                        falx_error **err) {
    if (!object_check(plan, OBJECT_PLAN, err) || !list_check(reports, capacity, "reports", err))
        return 0;
    lock_acquire(&plan->guard);
    for (size_t i = 0; i < MIN(capacity, plan->node_count); i++)
        reports[i] = report_item(plan, plan->native ? 0 : plan->item_of[i]);
    lock_release(&plan->guard);
    return plan->node_count;
}

/* ---- Drawing --------------------------------------------------------------------------------- */

static bool draw(FILE *out, const void *thing, falx_error **err) {
    (void)err;
    const falx_plan *plan = thing;
    const listing *l = &plan->listing;
    for (uint32_t i = 0; i < l->items.count; i++) {
        const action *a = action_of(l->items.at[i].command);
        falx_node_report report = report_item(plan, i);
        /* Graphviz takes subgraphs of one name for one. */
        fprintf(out, "  subgraph cluster_%u { label=\"launch %u\"; ", report.launch, report.launch);
        dot_begin_node(out, i, a->type, a);
        fprintf(out, "\\n%s%s", fusions[report.fusion], *report.reason ? ":\\n" : "");
        dot_write_text(out, report.reason);
        fputs("\"]; }\n", out);
        for (uint32_t e = 0; e < l->items.at[i].edge_count; e++)
            fprintf(out, "  n%u -> n%u;\n", l->edges.at[l->items.at[i].first_edge + e], i);
    }
    return true;
}

bool falx_plan_write_dot(falx_plan *plan, const char *path, falx_error **err) {
    if (!object_check(plan, OBJECT_PLAN, err) || !dot_check_path(path, err)) return false;
    lock_acquire(&plan->guard);
    bool ok = dot_write(path, draw, plan, err);
    lock_release(&plan->guard);
    return ok;
}

void report_to_folder(const falx_plan *plan) {
    const char *folder = setting_text("FALX_GRAPH_REPORTS");
    char *path = NULL;
    if (!folder ||
        asprintf(&path, "%s/falx-%d-graph-%" PRIu64 ".dot", folder, getpid(), plan->graph_id) < 0)
        return;
    dot_write(path, draw, plan, NULL);
    free(path);
}
