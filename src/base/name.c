#include <stdbool.h>
#include <string.h>

#include "base/name.h"
#include "base/text.h"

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

// What a character becomes, or 0 when it has no place in a name.
static char cast(uint32_t code)
{
    char letter = '-';
    if (code >= 'A' && code <= 'Z')
        return (char)(code - 'A' + 'a');
    if (code < 0x80)
        return (char)(strchr("abcdefghijklmnopqrstuvwxyz0123456789_-.~", (int)code) ? code : 0);
    if (code - 0xC0 < sizeof latin - 1)
        letter = latin[code - 0xC0];
    else if (code - 0x1E00 < sizeof latin_additional - 1)
        letter = latin_additional[code - 0x1E00];
    return (char)(letter == '-' ? 0 : letter);
}

void tl_name_cast(const char *text, char name[TL_NAME_SIZE])
{
    const char *end = text + strlen(text);
    size_t length = 0;
    bool in_run = false;
    while (text < end && length < TL_NAME_SIZE - 1) {
        uint32_t code = tl_utf8_next(&text, end);
        if (is_accent(code))
            continue;
        char letter = cast(code);
        if (letter)
            name[length++] = letter;
        else if (!in_run)
            name[length++] = '-';
        in_run = !letter;
    }
    name[length] = '\0';
}
