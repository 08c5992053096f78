// Kept streams: a JSON file each, `kept/<name>.json` in the state folder.
#pragma once

#include <limits.h>

#include <jansson.h>
#include <tatolab/error.h>

#define TL_KEPT_VERSION 1

// A kept stream is an object of:
//   version   TL_KEPT_VERSION
//   name
//   kept_ms   wall-clock time of its first load, which gives the order
//   stopped   whether to leave it stopped
//   recipe    how to load it; see docs/internals/protocols.md
//   plan      its graph as last loaded
//   levels    what `expose` changed: `node/port` to a level
// One that cannot be read is an object of `name` and `damage`, the reason.

int tl_kept_path(char path[PATH_MAX], const char *name, struct tl_error *err);

// Checks the contents of `name`'s file. Returns the stream, damaged or not; NULL only when out of memory.
json_t *tl_kept_parse(const char *name, const char *text, size_t size);

// Every kept stream, in the order kept.
json_t *tl_kept_list(struct tl_error *err);

// NULL for a damaged one.
const char *tl_kept_project(const json_t *kept);

// Whether `recipe` has what a load needs.
int tl_recipe_check(const json_t *recipe, struct tl_error *err);
