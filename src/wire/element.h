// The elements of an array, by numpy's name for their type: a byte order, a kind and a size, such as "<f4".
#pragma once

#include <stddef.h>
#include <stdint.h>

// In bytes, for a plain number. Else 0, and the other two do not apply.
size_t tl_element_size(const char *dtype);
uint64_t tl_element_bits(const char *dtype, const unsigned char *at);
double tl_element_value(const char *dtype, const unsigned char *at);
