// How `diagnose` prints. See struct tl_command.
#pragma once

#include "cli/command.h"

void tl_print_findings(const struct tl_command *command, const json_t *arguments, const json_t *result);
// Whether any finding is more than `info`.
bool tl_has_problems(const json_t *result);
