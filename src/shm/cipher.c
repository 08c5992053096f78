#include "shm/cipher.h"

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static void mix(uint32_t *high, uint32_t *low, uint32_t key)
{
    *high = (rotate_left(*high, 24) + *low) ^ key;
    *low = rotate_left(*low, 3) ^ *high;
}

void tl_cipher_init(struct tl_cipher *cipher, const uint32_t key[4])
{
    uint32_t current = key[0], others[] = {key[1], key[2], key[3]};
    for (uint32_t round = 0; round < TL_CIPHER_ROUNDS; round++) {
        cipher->round_keys[round] = current;
        mix(&others[round % 3], &current, round);
    }
}

uint64_t tl_cipher_encrypt(const struct tl_cipher *cipher, uint64_t block)
{
    uint32_t high = (uint32_t)(block >> 32), low = (uint32_t)block;
    for (int round = 0; round < TL_CIPHER_ROUNDS; round++)
        mix(&high, &low, cipher->round_keys[round]);
    return (uint64_t)high << 32 | low;
}

uint64_t tl_cipher_decrypt(const struct tl_cipher *cipher, uint64_t block)
{
    uint32_t high = (uint32_t)(block >> 32), low = (uint32_t)block;
    for (int round = TL_CIPHER_ROUNDS - 1; round >= 0; round--) {
        low = rotate_left(low ^ high, 29);
        high = rotate_left((high ^ cipher->round_keys[round]) - low, 8);
    }
    return (uint64_t)high << 32 | low;
}
