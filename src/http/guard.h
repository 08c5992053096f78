// Access control: the token, and the allowed host names. Any thread.
#pragma once

#include <jansson.h>
#include <tatolab/error.h>

#include "base/buffer.h"

#define TL_TOKEN_MIN 16
#define TL_TOKEN_SIZE 513

struct tl_http_guard {
    char token[TL_TOKEN_SIZE]; // padded with zeros
    const char *host;          // that it listens on, as typed
    const json_t *names;       // further host names; may be NULL
    const char *names_advice;  // how a user adds to them
};

// One that `is_for_log` is not hidden there.
void tl_http_token_make(char token[TL_TOKEN_SIZE], bool is_for_log);
// From the bytes of a file, as any editor may have saved it. No error shows them.
int tl_http_token_parse(const char *text, size_t size, char token[TL_TOKEN_SIZE], struct tl_error *err);
// `is_exposed` says whether any user can read the file.
int tl_http_token_read(const char *path, char token[TL_TOKEN_SIZE], bool *is_exposed, struct tl_error *err);
// Percent-encodes it for a URL.
void tl_http_token_add_escaped(struct tl_buffer *out, const char *token);

// By a request's Authorization header and its `token` argument. Either may be NULL.
bool tl_http_has_token(const struct tl_http_guard *guard, const char *authorization, const char *argument);

// A DNS name or an address, with no port.
bool tl_http_is_host_name(const char *text);

// By a request's Host and Origin, which may be NULL. `reached` is the address that the connection came in on.
int tl_http_check_site(const struct tl_http_guard *guard, const char *host, const char *origin, const char *reached,
                       struct tl_error *err);
