#include "common.h"

/* Finds each point's nearest centre. Points are stored feature by feature. */
kernel void kmeans(global const float *points, global const float *centres, global int *labels,
                   int features, int clusters, int n) {
    index_t i = get_global_id(0);
    if (i >= n) return;
    int nearest = 0;
    float least = INFINITY;
    for (int cluster = 0; cluster < clusters; cluster++) {
        float distance = 0;
        for (index_t feature = 0; feature < features; feature++) {
            float gap = points[feature * n + i] - centres[cluster * features + feature];
            distance += gap * gap;
        }
        if (distance < least) {
            least = distance;
            nearest = cluster;
        }
    }
    labels[i] = nearest;
}
