/* Sub-devices. Each is a run of its parent's compute units, made once and kept. */
#include <stdio.h>
#include <stdlib.h>

#include "base/sync.h"
#include "core/device.h"

static lock carving; /* guards every device's `parts` */

/* `counts` has room for every compute unit. Fewer than two groups is no split, and gives 0. */
static size_t split_by_domain(const falx_device *device, falx_domain domain, uint32_t *counts) {
    bool next = domain == FALX_DOMAIN_NEXT;
    falx_domain last = next ? FALX_DOMAIN_L1_CACHE : domain;
    for (domain = next ? FALX_DOMAIN_NUMA : domain; domain <= last; domain++) {
        size_t groups = device->backend->devices->domains(device->native, domain, counts);
        if (groups > 1) return groups;
    }
    return 0;
}

/* Which of the domain's groups the part is, or -1. */
static int group_of(const falx_device_info *part, falx_domain domain, uint32_t *counts) {
    size_t groups = split_by_domain(part->parent, domain, counts);
    for (uint32_t i = 0, first = 0; i < groups; first += counts[i++])
        if (first == part->first_unit && counts[i] == part->compute_units) return (int)i;
    return -1;
}

/* A part that is a group of a domain is known as that, however it was asked for. */
static void identify_part(falx_device *part, uint32_t *counts) {
    falx_device_info *info = &part->info;
    info->domain = 0;
    for (falx_domain d = FALX_DOMAIN_NUMA; !info->domain && d <= FALX_DOMAIN_L1_CACHE; d++)
        if (group_of(info, d, counts) >= 0) info->domain = d;
    int group = info->domain ? group_of(info, FALX_DOMAIN_NEXT, counts) : -1;
    if (group >= 0) snprintf(part->id, sizeof part->id, "%.36s.%d", info->parent->id, group);
    else
        snprintf(part->id, sizeof part->id, "%.36s[%u-%u]", info->parent->id, info->first_unit,
                 info->first_unit + info->compute_units - 1);
}

/* A back end cannot take a part back, so all that can fail here comes first. */
static falx_device *carve(falx_device *parent, uint32_t first, uint32_t units, falx_error **err) {
    found_device found = {parent->native, parent->info, parent->target,
                          !(parent->info.features & FALX_FEATURE_VARIABLES)};
    found.info.parent = parent;
    found.info.compute_units = units;
    falx_device *part = malloc(sizeof *part);
    uint32_t *counts = calloc(parent->info.compute_units, sizeof *counts);
    bool ok = part && counts ? parent->backend->devices->carve(&found, first, units, err)
                             : fail_memory(err);
    if (ok) {
        device_init(part, parent->backend, &found);
        part->info.first_unit = first;
        identify_part(part, counts);
        part->sibling = parent->parts;
        parent->parts = part;
    }
    free(counts);
    return ok ? part : (free(part), NULL);
}

static falx_device *part_of(falx_device *parent, uint32_t first, uint32_t units, falx_error **err) {
    lock_acquire(&carving);
    falx_device *part = parent->parts;
    while (part && (part->info.first_unit != first || part->info.compute_units != units))
        part = part->sibling;
    if (!part) part = carve(parent, first, units, err);
    lock_release(&carving);
    return part;
}

falx_device *device_domain_part(falx_device *device, uint32_t index, falx_error **err) {
    if (failed(err) || !device->backend->devices->carve) return NULL;
    uint32_t *counts = calloc(device->info.compute_units, sizeof *counts);
    if (!counts) return fail_memory(err), NULL;
    falx_device *part = NULL;
    if (index < split_by_domain(device, FALX_DOMAIN_NEXT, counts)) {
        uint32_t first = 0;
        for (uint32_t i = 0; i < index; i++) first += counts[i];
        part = part_of(device, first, counts[index], err);
    }
    free(counts);
    return part;
}

/* Fills `counts`, and returns how many parts there are. */
static size_t plan_parts(const falx_device *device, const falx_partition_desc *desc,
                         uint32_t *counts, falx_error **err) {
    uint32_t units = device->info.compute_units;
    if ((desc->equally != 0) + (desc->domain != 0) + (desc->count != 0) != 1)
        return fail(err, FALX_INVALID, "give exactly one of equally, counts and domain");
    if (desc->domain > FALX_DOMAIN_L1_CACHE)
        return fail(err, FALX_INVALID, "there is no affinity domain %u", desc->domain);
    if (desc->domain) {
        size_t groups = split_by_domain(device, desc->domain, counts);
        return groups ? groups : fail(err, FALX_UNSUPPORTED, "that domain does not divide it");
    }

    size_t count =
        desc->equally ? (units < desc->equally ? 1 : units / desc->equally) : desc->count;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t wanted = desc->equally ? desc->equally : desc->counts[i];
        if (!wanted) return fail(err, FALX_INVALID, "part %zu has no compute units", i);
        if ((total += wanted) > units)
            return fail(err, FALX_INVALID, "the parts need more than its %u compute units", units);
        counts[i] = wanted;
    }
    return count;
}

size_t falx_device_partition(falx_device *device, const falx_partition_desc *desc,
                             falx_device **parts, size_t capacity, falx_error **err) {
    falx_partition_desc storage;
    if (!object_check(device, OBJECT_DEVICE, err) || !list_check(parts, capacity, "parts", err) ||
        !(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !list_check(desc->counts, desc->count, "counts", err))
        return 0;
    if (!device->backend->devices->carve)
        return fail(err, FALX_UNSUPPORTED, "%s cannot be partitioned", device->id);

    uint32_t *counts = calloc(device->info.compute_units, sizeof *counts);
    size_t count = counts ? plan_parts(device, desc, counts, err) : fail_memory(err);
    /* Only making a part tells whether a driver has it. */
    size_t wanted = device->backend->devices->carves_any_run ? capacity : SIZE_MAX;
    for (uint32_t i = 0, first = 0; i < count && i < wanted; first += counts[i++]) {
        falx_device *part = part_of(device, first, counts[i], err);
        if (!part) count = 0;
        else if (i < capacity) parts[i] = part;
    }
    free(counts);
    return count ? count : fail_while(err, "partition of %s", device->id);
}
