#pragma once

#include "node/context.h"

int tl_config_check_fields(const struct tl_config_field *fields, struct tl_error *err);
// Parses `text` against the class's fields, and fills in the defaults.
int tl_config_load(struct tl_context *ctx, const char *text, struct tl_error *err);
json_t *tl_config_describe(const struct tl_config_field *fields);
