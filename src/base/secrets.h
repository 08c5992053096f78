// The one redactor. It keeps passwords out of all that is shown: the graph, logs and errors.
#pragma once

#include "base/buffer.h"

#define TL_HIDDEN "***"
// A token that a node made up starts with this, and shows in a URL: its log is the only place to learn it from.
#define TL_SHOWN_TOKEN "tlview-"

// Texts to hide, each in every encoding that a program may print. Starts zeroed. A const pointer to one may be NULL.
struct tl_secrets {
    struct tl_buffer forms; // each after its size. Once this has failed, every text is hidden whole
};

void tl_secrets_free(struct tl_secrets *secrets);

#define TL_AUTO_SECRETS __attribute__((cleanup(tl_secrets_free)))

// Whether what a config has under `key` is a secret: `api_token` is one, and `tokenizer` and `max_tokens` are not.
bool tl_key_is_secret(const char *key);

void tl_secrets_add(struct tl_secrets *secrets, const char *text, size_t size);
// Adds the password of each URL in a config value.
void tl_secrets_add_urls(struct tl_secrets *secrets, const char *value, size_t size);
void tl_secrets_add_all(struct tl_secrets *secrets, const struct tl_secrets *others);

enum tl_text_kind {
    TL_TEXT_ANY,
    TL_TEXT_VALUE,  // of a config: a URL in it ends where it does, so its password may hold anything
    TL_TEXT_SOURCE, // it quotes Python, whose literals may be secrets that no config has had yet
};

// Appends `text` with TL_HIDDEN for every URL's password and each of `secrets`.
void tl_secrets_hide(const struct tl_secrets *secrets, const char *text, size_t size, enum tl_text_kind kind,
                     struct tl_buffer *out);

// Where to split `text`, at `limit` or shortly before, so that each part can be hidden by itself.
size_t tl_secrets_split(const struct tl_secrets *secrets, const char *text, size_t size, size_t limit);
// How far past `limit` tl_secrets_split reads.
#define TL_SECRETS_LOOKAHEAD ((size_t)4096)
