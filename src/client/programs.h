// Querying the package's programs, which link FFmpeg, ALSA, SDL, Vulkan and libnats so that this one need not.
#pragma once

#include <sys/types.h>

#include <jansson.h>
#include <tatolab/error.h>

// Set the first two.
struct tl_query {
    const char *program;
    const char *finds; // for errors: "GPUs"
    pid_t pid;
    int answer;
};

// Starts the program on `topic`, such as "devices", with `input` as its stdin unless that is -1. Several may run at
// once.
int tl_query_start(struct tl_query *query, const char *topic, int input, struct tl_error *err);

// These two wait for the answer, which the caller owns; NULL on failure. The first gives the program's wait status.
json_t *tl_query_wait(struct tl_query *query, int *status);
json_t *tl_query_answer(struct tl_query *query, struct tl_error *err);
