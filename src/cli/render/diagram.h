// A graph as the source of a picture, for Graphviz or Mermaid.
#pragma once

#include "cli/command.h"

// Prints the result of `graph` in the format that was asked for. See struct tl_command.
void tl_print_graph(const struct tl_command *command, const json_t *arguments, const json_t *result);
