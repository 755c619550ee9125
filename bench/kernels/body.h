#pragma once

typedef struct body {
    float x, y, z, mass;
} body;
