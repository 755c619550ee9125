/* A little of all that the writer has a way to write. It is validated and mutated, not run. */
typedef struct __attribute__((packed)) {
    char tag;
    float3 place;
    global int *link;
} record;

constant int primes[] = {2, 3, 5, 7};
global int counter = 3;
global int *global counter_address = &counter + 1;
constant char *constant words[] = {"one", "two"};

__attribute__((weak)) int twice(int x) { return 2 * x; }
static record retagged(record r) { return r.tag++, r; }

__attribute__((reqd_work_group_size(16, 1, 1))) kernel void control(global int *restrict out,
                                                                    record r, long n) {
    int zeros[40] = {0};
    bool odd = n & 1;
#pragma unroll
    for (int i = 0; i < 4; i++) zeros[out[i]] += twice(primes[i]);
    switch (n) {
    case 1:
    case 1L << 40: return;
    default: out += odd && out != r.link;
    }
    out[get_global_id(0)] = zeros[n] + retagged(r).tag + *counter_address + get_local_size(n);
    printf("%s %v2hlf\n", words[n], r.place.xy);
}

kernel void numbers(global float4 *f, global int4 *i, global half *h, global double *d) {
    int4 exponent;
    f[0] = frexp(f[1], &exponent) + ldexp(f[2], i[0].x) * clamp(f[3], 0.F, 1.F);
    f[1] = select(f[4].wzyx, (float4)dot(f[5], f[6]), isnan(f[7]) | (f[8] < f[9]));
    i[1] = convert_int4_sat_rte(f[2]) + max(i[2], exponent) + any(i[3]) + bit_reverse(i[4]);
    i[2] = convert_int4(convert_uchar4_sat(i[5])) + bitfield_extract_signed(i[6], 3, 4);
    vstore_half4_rtz(vload4(1, (global float *)f), 2, h);
    h[0] = sqrt(h[1]) - vload_half(3, h);
    d[0] = -d[1] / (ulong)d[2] + f[3][i[7].y];
}

kernel void together(global atomic_long *total, global float *x, local float *shared) {
    event_t copied = async_work_group_copy(shared, x, 16, 0);
    wait_group_events(1, &copied);
    float *either = x[0] > 0 ? (float *)x : (float *)shared;
    long seen = get_fence(either) + (to_local(either) != 0);
    atomic_compare_exchange_weak(total, &seen, atomic_load(total + 1));
    atomic_fetch_sub_explicit((global atomic_float *)x, 1, memory_order_release);
    atomic_max(&counter, get_sub_group_local_id());
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    x[1] = work_group_scan_exclusive_max(x[2]) + work_group_broadcast(x[3], 1, 0);
    x[4] = sub_group_shuffle_xor(x[5], 1) + sub_group_clustered_reduce_add(x[6], 4);
    x[7] = sub_group_ballot(sub_group_any(seen)).x + sub_group_rotate(x[8], 1);
}
