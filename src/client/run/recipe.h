// From the arguments of `run`, `dev` and `replay` to a recipe: see docs/internals/protocols.md.
#pragma once

#include "base/paths.h"
#include "client/call.h"

// Finds the project and its file, and takes this process's environment. NULL on failure.
json_t *tl_recipe_find(const struct tl_call *call, struct tl_error *err);
// The same for a project and a file that are known. Both are absolute.
json_t *tl_recipe_in(const char *project, const char *file, const json_t *arguments, struct tl_error *err);
// Makes the state folder stand in for the project of a stream that has none, so that its log litters no user's folder.
int tl_recipe_default_project(char project[PATH_MAX], struct tl_error *err);
// This process's environment, as a recipe has it. NULL when out of memory.
json_t *tl_recipe_environment(void);
