// The server that this machine has joined: `joined.json` in the state folder.
#pragma once

#include <jansson.h>
#include <tatolab/error.h>

#include "base/name.h"

#define TL_JOINED_VERSION 1

// It is an object of:
//   version    TL_JOINED_VERSION
//   url        as typed, password and all: show only what wire/servers.h makes of it
//   machine    the name that `join` found free. While joined it is the machine's, whatever TATOLAB_MACHINE says later
//   identity   random, and kept from one `join` to the next: it tells this machine from another of the same name
//   launcher   the `tatolab-python` that starts the bridge
//   creds, tls_ca, tls_cert, tls_key   optional
// The last five are absolute paths, to be read with tl_json_unescape_bytes.

// Whether `joined`, which may be NULL, is such an object.
int tl_joined_check(const json_t *joined, struct tl_error *err);

// The caller owns `*joined`, which is NULL when this machine has not joined. A damaged file is a failure.
int tl_joined_read(json_t **joined, struct tl_error *err);

int tl_joined_write(const json_t *joined, struct tl_error *err);

// Returns 1, or 0 if there was no file.
int tl_joined_remove(struct tl_error *err);

// The URL without its user, password or token. A new value; NULL if `joined` is.
json_t *tl_joined_shown_url(const json_t *joined);

// The name that this machine joined under, or else that of tl_machine_name.
void tl_joined_machine_name(char name[TL_NAME_SIZE]);
