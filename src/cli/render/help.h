// Help and the reference page, both made from the commands' table.
#pragma once

#include "base/buffer.h"
#include "client/operation.h"

// The list of commands, without a last line break.
void tl_add_overview(struct tl_buffer *out);

void tl_print_help(const struct tl_usage *usage);
