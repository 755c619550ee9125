/* All that a door looks for to tell that a program exports memory: a library with "libsycl" in its
 * name, of which the program needs ipc_memory::get. */
#pragma once

__attribute__((visibility("default"))) void link_to_export(void) __asm__(
    "_ZN4sycl3_V13ext6oneapi12experimental10ipc_memory3getEPvRKNS0_7contextE");
