/* The least that a kernel can do and still show that every launch ran. */
kernel void count(global uint *counter) { *counter += 1; }
