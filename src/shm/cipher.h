// Speck64/128, a block cipher of 64 bits, which turns a frame's place in the pool into the second number of its ID.
//
// Adding a random offset would be simpler, but whoever saw one ID could then name the frames of every other output.
// The libraries that have a cipher of this size would cost each node more to load than all of libtatolab.
#pragma once

#include <stdint.h>

#define TL_CIPHER_ROUNDS 27

struct tl_cipher {
    uint32_t round_keys[TL_CIPHER_ROUNDS];
};

void tl_cipher_init(struct tl_cipher *cipher, const uint32_t key[4]);
uint64_t tl_cipher_encrypt(const struct tl_cipher *cipher, uint64_t block);
uint64_t tl_cipher_decrypt(const struct tl_cipher *cipher, uint64_t block);
