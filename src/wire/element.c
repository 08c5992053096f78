#include "wire/element.h"

#include <math.h>
#include <string.h>

#include "base/util.h"

size_t tl_element_size(const char *dtype)
{
    if (strlen(dtype) != 3 || !strchr("biuf", dtype[1]) || !strchr(dtype[1] == 'f' ? "248" : "1248", dtype[2]))
        return 0;
    return (size_t)(dtype[2] - '0');
}

uint64_t tl_element_bits(const char *dtype, const unsigned char *at)
{
    uint64_t bits = 0;
    for (size_t i = 0, size = (size_t)(dtype[2] - '0'); i < size; i++)
        bits = bits << 8 | at[dtype[0] == '>' ? i : size - 1 - i];
    return bits;
}

static double half_to_double(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 0x1F);
    double fraction = (double)(bits & 0x3FF);
    double magnitude = ldexp(exponent ? fraction + 1024 : fraction, TL_MAX(exponent, 1) - 25);
    if (exponent == 0x1F)
        magnitude = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

double tl_element_value(const char *dtype, const unsigned char *at)
{
    uint64_t bits = tl_element_bits(dtype, at), sign = UINT64_C(1) << (8 * (dtype[2] - '0') - 1);
    if (dtype[1] != 'f')
        return dtype[1] == 'i' ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
    float single = 0;
    double real = 0;
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    memcpy(&real, &bits, sizeof real);
    return dtype[2] == '2' ? half_to_double(bits) : dtype[2] == '4' ? single : real;
}
