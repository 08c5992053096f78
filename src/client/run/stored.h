// Changing a kept stream while no runtime runs, so that it does not come back with the next one.
#pragma once

#include <tatolab/error.h>

int tl_stored_stop(const char *name, struct tl_error *err);
int tl_stored_remove(const char *name, struct tl_error *err);
