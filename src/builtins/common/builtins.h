// common/ is part of every built-in program: main.c, and the bag formats for video, audio and encoded packets. The
// other folders have the nodes, which use only the public API. CMakeLists.txt assigns them to programs.
#pragma once

#include <tatolab/tatolab.h>

// Makes a class one of its program's. The linker gathers these into the list that main.c reads.
#define TL_BUILTIN(class)                                                                                              \
    __attribute__((used, section("tl_builtins"))) static const struct tl_node_class *class##_entry = &(class)

// A program that defines this answers `--devices` with it: it prints a JSON list, and returns the exit status.
__attribute__((weak)) int tl_print_devices(void);
