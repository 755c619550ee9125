#include "base/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

digest digest_of(const void *data, size_t bytes) {
    XXH128_hash_t hash = XXH3_128bits(data, bytes);
    return (digest){hash.low64, hash.high64};
}

digest digest_join(digest first, digest second) {
    return digest_of((digest[]){first, second}, 2 * sizeof(digest));
}
