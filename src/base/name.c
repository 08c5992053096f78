#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/name.h"
#include "base/text.h"
#include "base/util.h"

// The letter under the accent, by Unicode's canonical decomposition, from U+00C0 and from U+1E00.
static const char latin[] = "aaaaaa-ceeeeiiii-nooooo-ouuuuy--aaaaaa-ceeeeiiii-nooooo-ouuuuy-y"
                            "aaaaaaccccccccddddeeeeeeeeeegggggggghhhhiiiiiiiiii--jjkk-llllll-"
                            "-llnnnnnn---oooooo--rrrrrrssssssssttttttuuuuuuuuuuuuwwyyyzzzzzz-"
                            "--------------------------------oo-------------uu---------------"
                            "-------------aaiioouuuuuuuuuu-aaaa----ggkkoooo--j---gg--nnaa--oo"
                            "aaaaeeeeiiiioooorrrruuuusstt--hh------aaeeooooooooyy------------"
                            "----------------";
static const char latin_additional[] = "aabbbbbbccddddddddddeeeeeeeeeeffgghhhhhhhhhhiiiikkkkkkllllllllmm"
                                       "mmmmnnnnnnnnoooooooopppprrrrrrrrssssssssssttttttttuuuuuuuuuuvvvv"
                                       "wwwwwwwwwwxxxxyyzzzzzzhtwy------aaaaaaaaaaaaaaaaaaaaaaaaeeeeeeee"
                                       "eeeeeeeeiiiioooooooooooooooooooooooouuuuuuuuuuuuuuyyyyyyyy------";

static bool is_accent(uint32_t code)
{
    return code >= 0x300 && code < 0x370;
}

// Punctuation, symbols, spaces and what does not show, by Unicode's blocks. A table of our own, since two machines have
// to agree on a name whatever their libraries' versions.
static const uint32_t not_letters[][2] = {
    {0x80, 0xBF},     {0xD7, 0xD7},     {0xF7, 0xF7},     {0x600, 0x61F},     {0x115F, 0x1160},   {0x1680, 0x1680},
    {0x180E, 0x180E}, {0x2000, 0x2BFF}, {0x2E00, 0x2E7F}, {0x3000, 0x3004},   {0x3008, 0x3020},   {0x3164, 0x3164},
    {0xD800, 0xF8FF}, {0xFDD0, 0xFDEF}, {0xFE00, 0xFE6F}, {0xFEFF, 0xFF0F},   {0xFF1A, 0xFF20},   {0xFF3B, 0xFF40},
    {0xFF5B, 0xFF65}, {0xFFA0, 0xFFA0}, {0xFFE0, 0xFFFF}, {0x1D000, 0x1DAFF}, {0x1F000, 0x1FFFF}, {0x40000, 0x10FFFF},
};

// What a character becomes, or 0 when it has no place in a name.
static uint32_t cast(uint32_t code)
{
    if (code >= 'A' && code <= 'Z')
        return code - 'A' + 'a';
    if (code < 0x80)
        return strchr("abcdefghijklmnopqrstuvwxyz0123456789_-.~", (int)code) ? code : 0;
    if (code - 0xC0 < sizeof latin - 1 && latin[code - 0xC0] != '-')
        return (uint32_t)latin[code - 0xC0];
    if (code - 0x1E00 < sizeof latin_additional - 1 && latin_additional[code - 0x1E00] != '-')
        return (uint32_t)latin_additional[code - 0x1E00];
    for (size_t i = 0; i < TL_LENGTH(not_letters); i++)
        if (code >= not_letters[i][0] && code <= not_letters[i][1])
            return 0;
    return code;
}

// Other scripts fill a name three times as fast, so one that is cut ends in a hash of it all, to stay apart.
static void mark_cut(char name[TL_NAME_SIZE], size_t length, uint32_t hash)
{
    length = TL_MIN(length, TL_NAME_SIZE - sizeof "~123456");
    while ((name[length] & 0xC0) == 0x80)
        length--;
    snprintf(name + length, sizeof "~123456", "~%06x", hash >> 8);
}

void tl_name_cast(const char *text, char name[TL_NAME_SIZE])
{
    const char *end = text + strlen(text);
    size_t length = 0;
    uint32_t last = 0, hash = 2166136261U; // FNV-1a
    // A name that began with a dash for an emoji would read as a flag.
    bool in_run = (unsigned char)*text >= 0x80, is_cut = false, is_ascii = true;
    for (const char *start = text; text < end; start = text) {
        uint32_t code = tl_utf8_next(&text, end), letter = cast(code);
        if ((is_accent(code) && last < 0x80) || (!letter && in_run))
            continue;
        in_run = !letter;
        last = letter ? letter : '-';
        hash = (hash ^ last) * 16777619U;
        size_t size = last < 0x80 ? 1 : (size_t)(text - start);
        is_cut |= length + size >= TL_NAME_SIZE;
        if (is_cut)
            continue;
        memcpy(name + length, last < 0x80 ? &(char){(char)last} : start, size);
        length += size;
        is_ascii &= last < 0x80;
    }
    name[length] = '\0';
    if (is_cut && !is_ascii)
        mark_cut(name, length, hash);
}

static const char *skip_respelled(const char *name)
{
    while (*name == '-' || (unsigned char)*name >= 0x80)
        name++;
    return name;
}

bool tl_name_was(const char *name, const char *former)
{
    bool is_respelled = *former == '-' && *name != '-';
    if (is_respelled) {
        former += strspn(former, "-");
        name = skip_respelled(name);
    }
    while (*name) {
        const char *next = skip_respelled(name);
        size_t dashes = strspn(former, "-"), size = (size_t)(next - name);
        if (size ? !dashes : *name != *former)
            return false;
        if (size && strspn(name, "-") == size && dashes != size)
            return false;
        is_respelled |= strspn(name, "-") < size;
        former += size ? dashes : 1;
        name += size ? size : 1;
    }
    return is_respelled && !*former;
}

bool tl_name_is_same(const char *name, const char *other)
{
    return strcmp(name, other) == 0 || tl_name_was(name, other) || tl_name_was(other, name);
}
