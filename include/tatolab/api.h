// What every public header shares.
#ifndef TATOLAB_API_H
#define TATOLAB_API_H

// Covers the size and layout of every public struct, and the value of every constant. A program carries the one it was
// built with, and a library that cannot run that one refuses it. New functions and new last enumerators leave it as is.
#define TL_API_VERSION 1

#ifdef __cplusplus
#define TL_API extern "C" __attribute__((visibility("default")))
#else
#define TL_API __attribute__((visibility("default")))
#endif

#define TL_PRINTF(format_index, first_argument) __attribute__((format(__printf__, format_index, first_argument)))

#endif
