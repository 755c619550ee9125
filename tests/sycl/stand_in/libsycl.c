#include "libsycl.h"

void link_to_export(void) {}
