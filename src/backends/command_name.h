/* What the trace calls a command. */
#pragma once

#include "backends/command.h"

/* A launch's name lasts as long as its program. */
static inline const char *command_name(const command *c) {
    switch (c->kind) {
    case COMMAND_LAUNCH: return c->launch.function->facts.name;
    case COMMAND_COPY: return "copy";
    case COMMAND_FILL: return "fill";
    case COMMAND_PREFETCH: return "prefetch";
    case COMMAND_ADVISE: return "advice";
    case COMMAND_HOST_TASK: return "host task";
    case COMMAND_CALL: return "graph steps";
    case COMMAND_EMPTY: return "empty";
    default: return "graph";
    }
}
