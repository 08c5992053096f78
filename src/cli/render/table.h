// Columns of text on stdout, two spaces apart.
#pragma once

#include <jansson.h>

// `rows` is a list of lists of text, the header first; 8 columns at most. Takes it; NULL is out of memory.
void tl_print_table(json_t *rows);
