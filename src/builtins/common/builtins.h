// Every built-in node. Each program's `main` lists its own.
#ifndef TL_BUILTINS_H
#define TL_BUILTINS_H

#include <tatolab/tatolab.h>

extern const struct tl_node_class tl_test_pattern_source;
extern const struct tl_node_class tl_file_source;
extern const struct tl_node_class tl_display_window;

#endif
