/* The parts of the CPU back end. */
#pragma once

#include "backends/backend.h"
#include "backends/pool.h"
#include "base/host.h"
#include "base/sync.h"
#include "base/util.h"

/* ---- The host (host.c) ----------------------------------------------------------------------- */

/* Refuses the variables that the functions below would pass over. */
bool host_check_settings(falx_error **err);
/* What falx counts on of the last cache: FALX_CPU_CACHE_BYTES, or else all of it. */
uint64_t host_cache_bytes(void);
/* Equal for cores that share the domain. */
long host_domain_id(int core, falx_domain domain);
const char *host_level_name(cpu_level level);
/* Fills in name, vendor, vendor id, clock and caches. */
void host_describe(falx_device_info *info);

/* ---- Running commands (execute.c) ------------------------------------------------------------ */

/* A command falls into independent units, such as work-groups, which are run in tiles. */
typedef struct division {
    uint64_t units;
    uint64_t worthwhile_tiles; /* more would not repay their overhead */
    bool orderless;            /* no unit can wait for another, or tell that it has run */
} division;

uint64_t command_weight(const command *c);
division command_divide(const command *c);
bool command_run(const command *c, falx_error **err);
bool command_run_units(const command *c, uint64_t first, uint64_t end, falx_error **err);

extern const module_ops cpu_modules;
extern const struct share_ops cpu_share_ops;
