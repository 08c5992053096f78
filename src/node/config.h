#pragma once

#include "node/context.h"

int tl_config_check_fields(const struct tl_config_field *fields, struct tl_error *err);
// The config that `text` gives, checked and with the defaults filled in. NULL on failure.
json_t *tl_config_parse(const struct tl_config_field *fields, const char *text, struct tl_error *err);
json_t *tl_config_describe(const struct tl_config_field *fields);
