/* Numbers a kernel's blocks as plan.h describes: a preorder of the dominator tree, in which a block
 * outside its dominator's loop hangs from that loop's header, after the loop's own blocks. */
#include <stdlib.h>

#include "compiler/cpu/plan.h"

/* Vertices are in reverse postorder, in which only the edges from latches go back. */
typedef struct vertex {
    LLVMBasicBlockRef block;
    uint32_t *predecessors;
    uint32_t *children;
    uint32_t dominator;
    uint32_t loop;  /* the header of its innermost loop, which may be itself */
    uint32_t outer; /* for a header, that of the loop around it */
    uint32_t latch;
    uint32_t number;
} vertex;

typedef struct graph {
    vertex *vertices;
    uint32_t count;
    struct {
        LLVMBasicBlockRef key;
        uint32_t value;
    } *index;
} graph;

static void find_vertices(graph *g, LLVMValueRef function) {
    typedef struct visit {
        LLVMBasicBlockRef block;
        unsigned successor;
    } visit;
    visit *stack = NULL;
    LLVMBasicBlockRef *postorder = NULL;
    arrput(stack, ((visit){LLVMGetEntryBasicBlock(function), 0}));
    while (arrlenu(stack)) {
        visit *top = &arrlast(stack);
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(top->block);
        unsigned count = LLVMGetNumSuccessors(terminator);
        if (top->successor == count) {
            arrput(postorder, arrpop(stack).block);
            continue;
        }
        LLVMBasicBlockRef next = LLVMGetSuccessor(terminator, count - ++top->successor);
        if (hmgeti(g->index, next) >= 0) continue;
        hmput(g->index, next, 0);
        arrput(stack, ((visit){next, 0}));
    }
    for (; arrlenu(postorder); g->count++) {
        vertex v = {.block = arrpop(postorder), .loop = NO_BLOCK, .latch = NO_BLOCK};
        hmput(g->index, v.block, g->count);
        arrput(g->vertices, v);
    }
    for (uint32_t i = 0; i < g->count; i++) {
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(g->vertices[i].block);
        for (unsigned s = 0; s < LLVMGetNumSuccessors(terminator); s++) {
            uint32_t next = hmget(g->index, LLVMGetSuccessor(terminator, s));
            arrput(g->vertices[next].predecessors, i);
        }
    }
    arrfree(stack);
    arrfree(postorder);
}

/* In a reducible graph, edges that go back have no bearing on dominance, so one pass finds it. */
static bool find_dominators(graph *g) {
    for (uint32_t i = 1; i < g->count; i++) {
        vertex *v = &g->vertices[i];
        v->dominator = v->predecessors[0];
        for (size_t k = 1; k < arrlenu(v->predecessors); k++) {
            uint32_t other = v->predecessors[k];
            if (other >= i) {
                if (v->latch != NO_BLOCK && v->latch != other) return false;
                v->latch = other;
                continue;
            }
            while (other != v->dominator) {
                if (other > v->dominator) other = g->vertices[other].dominator;
                else v->dominator = g->vertices[v->dominator].dominator;
            }
        }
    }
    return true;
}

/* Outer loops come first, so inner ones overwrite their marks. */
static bool find_loops(graph *g) {
    uint32_t *stack = NULL;
    bool reducible = true;
    for (uint32_t header = 0; header < g->count; header++) {
        if (g->vertices[header].latch == NO_BLOCK) continue;
        g->vertices[header].outer = g->vertices[header].loop;
        g->vertices[header].loop = header;
        arrput(stack, g->vertices[header].latch);
        while (arrlenu(stack)) {
            uint32_t index = arrpop(stack);
            vertex *v = &g->vertices[index];
            reducible &= index >= header;
            if (v->loop == header) continue;
            v->loop = header;
            for (size_t k = 0; k < arrlenu(v->predecessors); k++) arrput(stack, v->predecessors[k]);
        }
    }
    arrfree(stack);
    return reducible;
}

static bool loop_contains(const graph *g, uint32_t header, uint32_t index) {
    uint32_t loop = g->vertices[index].loop;
    while (loop != NO_BLOCK && loop != header) loop = g->vertices[loop].outer;
    return loop == header;
}

static void build_tree(graph *g) {
    for (int outside = 0; outside < 2; outside++) {
        for (uint32_t i = 1; i < g->count; i++) {
            vertex *v = &g->vertices[i];
            uint32_t parent = v->dominator;
            bool left = false;
            for (uint32_t loop = g->vertices[parent].loop; !loop_contains(g, loop, i);
                 loop = g->vertices[loop].outer) {
                parent = loop;
                left = true;
            }
            if (left != outside) continue;
            v->dominator = parent;
            arrput(g->vertices[parent].children, i);
        }
    }
}

static block describe_block(graph *g, const vertex *v) {
    block b = {.source = v->block,
               .successors = {g->count},
               .successor_count = 1,
               .dominator = g->vertices[v->dominator].number,
               .latch = v->latch == NO_BLOCK ? NO_BLOCK : g->vertices[v->latch].number,
               .mask_of = NO_BLOCK};
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(v->block);
    unsigned count = LLVMGetNumSuccessors(terminator);
    for (unsigned s = 0; s < count; s++)
        b.successors[s] = g->vertices[hmget(g->index, LLVMGetSuccessor(terminator, s))].number;
    if (count == 2 && b.successors[0] != b.successors[1]) {
        b.successor_count = 2;
        b.condition = LLVMGetCondition(terminator);
    }
    return b;
}

static void list_blocks(plan *p, graph *g) {
    uint32_t *stack = NULL, *preorder = NULL;
    if (g->vertices) arrput(stack, 0);
    while (arrlenu(stack)) {
        uint32_t index = arrpop(stack);
        vertex *v = &g->vertices[index];
        v->number = (uint32_t)arrlenu(preorder);
        arrput(preorder, index);
        while (arrlenu(v->children)) arrput(stack, arrpop(v->children));
    }
    for (size_t i = 0; i < arrlenu(preorder); i++)
        arrput(p->blocks, describe_block(g, &g->vertices[preorder[i]]));
    arrput(p->blocks, ((block){.latch = NO_BLOCK, .mask_of = NO_BLOCK}));
    p->end = g->count;
    arrfree(stack);
    arrfree(preorder);
}

bool order_blocks(plan *p, falx_error **err) {
    graph g = {0};
    find_vertices(&g, p->source->function);
    bool ok = find_dominators(&g) && find_loops(&g);
    if (ok) {
        build_tree(&g);
        list_blocks(p, &g);
    }
    for (uint32_t i = 0; i < g.count; i++) {
        arrfree(g.vertices[i].predecessors);
        arrfree(g.vertices[i].children);
    }
    arrfree(g.vertices);
    hmfree(g.index);
    return ok || fail(err, FALX_UNSUPPORTED, "kernel \"%s\" has loops that cannot be untangled",
                      p->source->facts->name);
}
