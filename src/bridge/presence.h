// The subjects that machines use, the format of their notes, and who is there. It needs no libnats.
//
// A subject is `tatolab.<sender>.<kind>...`, so a server's permissions can keep each machine to its own name.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/address.h"
#include "base/util.h"

// Of every message between machines.
#define TL_BRIDGE_VERSION 3

#define TL_SUBJECT_SIZE (TL_ADDRESS_SIZE + 16)
#define TL_NOTE_MAX_SIZE (256 * TL_KIB)

// These return `subject`. A NULL `from` stands for any machine, to subscribe with.
// Where `from` asks who is there, with TL_WHO_IS_THERE.
const char *tl_subject_who(char subject[TL_SUBJECT_SIZE], const char *from);
// Where `from` answers that question of `to`.
const char *tl_subject_here(char subject[TL_SUBJECT_SIZE], const char *from, const char *to);
// All other notes from one machine to another.
const char *tl_subject_to(char subject[TL_SUBJECT_SIZE], const char *from, const char *to);
// The packets of an output, whose address has all four parts.
const char *tl_subject_output(char subject[TL_SUBJECT_SIZE], const struct tl_address *output);

// False unless `subject` has a machine's name in the sender's place.
bool tl_subject_sender(const char *subject, char name[TL_NAME_SIZE]);

// Whether `text`, which may be NULL, is `stream/node/port` as a runtime writes it.
bool tl_is_output_address(const char *text);

// A note is a JSON object with a `version` and an `op`. NULL for anything else; the version may be another.
json_t *tl_note_parse(const char *data, size_t size);

#define TL_WHO_IS_THERE "{\"version\":1,\"op\":\"who\"}"

// A machine's answer, with as many of `outputs` as fit in `limit` bytes.
json_t *tl_presence_answer(const char *identity, const json_t *outputs, size_t limit);

// Checks an answer, and returns `name`, `identity`, `outputs` and, if some did not fit, how many are `unlisted`. A
// machine of another version has no outputs, and an `error` that says so. NULL for what is no answer.
json_t *tl_presence_read(const char *subject, const char *data, size_t size);

// Says that `machine` speaks another version, and what to do. Returns -1.
int tl_fail_version(struct tl_error *err, const char *machine, int64_t version);
