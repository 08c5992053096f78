// Finds secrets by pattern: in a URL, or after a key. For secrets.c.
#pragma once

#include "base/secrets.h"

struct tl_slice {
    const char *start, *end;
};

// `whole` is all that must stay together for the secret to be found: its URL, or its key.
typedef void tl_secret_visitor(void *user, struct tl_slice secret, struct tl_slice whole);

void tl_match_secrets(struct tl_slice text, enum tl_text_kind kind, tl_secret_visitor *visit, void *user);
