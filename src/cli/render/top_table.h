// A measurement as lines of text: for each stream, a table of its nodes and one of its links.
#pragma once

#include <jansson.h>

#include "base/buffer.h"

// No line is wider than `width`: long names lose their middle, then columns go from the right. 0 cuts nothing.
void tl_top_add_tables(struct tl_buffer *out, const json_t *measurement, int width, bool has_colour);
