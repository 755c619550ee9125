/* Access by one device to another's memory. */
#include "base/array.h"
#include "core/context.h"

typedef struct pair {
    const falx_device *device;
    const falx_device *peer;
} pair;

static lock guard;
static ARRAY_OF(pair) enabled;

static bool can(const falx_device *device, const falx_device *peer, falx_peer_ability ability) {
    const device_ops *ops = device->backend->devices;
    return device != peer && device->backend == peer->backend && ops->peer_can &&
           ops->peer_can(device->native, peer->native, ability);
}

bool falx_peer_can(falx_device *device, falx_device *peer, falx_peer_ability ability,
                   falx_error **err) {
    if (!object_check(device, OBJECT_DEVICE, err) || !object_check(peer, OBJECT_DEVICE, err))
        return false;
    if (ability != FALX_PEER_ACCESS && ability != FALX_PEER_ATOMICS)
        return fail(err, FALX_INVALID, "there is no peer ability %u", ability);
    return can(device, peer, ability);
}

static bool tell_driver(falx_device *device, falx_device *peer, bool enable, falx_error **err) {
    const place *from = place_open(NULL, device, err);
    const place *to = from ? place_open(NULL, peer, err) : NULL;
    return to && device->backend->devices->peer_set(from->native, to->native, enable, err);
}

/* With the lock held. */
static bool change(falx_device *device, falx_device *peer, bool enable, falx_error **err) {
    if (device == peer) return fail(err, FALX_INVALID, "they are the same device");
    if (device->backend != peer->backend)
        return fail(err, FALX_INVALID, "they are of different back ends");
    size_t i = 0;
    while (i < enabled.count && (enabled.at[i].device != device || enabled.at[i].peer != peer)) i++;
    if (enable == (i < enabled.count))
        return fail(err, FALX_INVALID, "it is %s enabled", enable ? "already" : "not");
    if (!can(device, peer, FALX_PEER_ACCESS))
        return fail(err, FALX_UNSUPPORTED, "the devices cannot have it");

    if ((enable && !array_reserve(&enabled, 1, err)) || !tell_driver(device, peer, enable, err))
        return false;
    if (enable) array_push(&enabled, (pair){device, peer});
    else enabled.at[i] = enabled.at[--enabled.count];
    return true;
}

static bool set_access(falx_device *device, falx_device *peer, bool enable, falx_error **err) {
    if (!object_check(device, OBJECT_DEVICE, err) || !object_check(peer, OBJECT_DEVICE, err))
        return false;
    lock_acquire(&guard);
    bool ok = change(device, peer, enable, err);
    lock_release(&guard);
    return ok || fail_while(err, "access by %s to %s", device->id, peer->id);
}

bool falx_peer_enable(falx_device *device, falx_device *peer, falx_error **err) {
    return set_access(device, peer, true, err);
}

bool falx_peer_disable(falx_device *device, falx_device *peer, falx_error **err) {
    return set_access(device, peer, false, err);
}
