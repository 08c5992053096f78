// Asking the package's programs, which link FFmpeg, ALSA, SDL, Vulkan and libnats so that this one need not.
#pragma once

#include <sys/types.h>

#include <jansson.h>
#include <tatolab/error.h>

// Set the first two.
struct tl_question {
    const char *program;
    const char *finds; // for errors: "sound devices"
    pid_t pid;
    int answer;
};

// Starts the program with `--<topic>`, which is "devices" or "describe". Several may run at once.
int tl_question_ask(struct tl_question *question, const char *topic, struct tl_error *err);

// Waits for one that was asked. The caller owns the answer; NULL on failure.
json_t *tl_question_answer(struct tl_question *question, struct tl_error *err);

// Asks the server of `joined` (see wire/joined.h) who is there. The caller owns the answer, `{"server", "machines"}`;
// NULL on failure.
json_t *tl_survey(const json_t *joined, struct tl_error *err);
