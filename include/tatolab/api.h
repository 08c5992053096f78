// Rules for every public header, unless a comment says otherwise: a pointer argument is borrowed for the call, and must
// not be NULL, but an `err` may be. A function that fails fills `err`, and returns -1 or NULL.
#ifndef TATOLAB_API_H
#define TATOLAB_API_H

// Covers the layout of every public struct and the value of every constant. The library refuses a program built with
// another version. New functions and new last enumerators do not change it.
#define TL_API_VERSION 1

#ifdef __cplusplus
#define TL_API extern "C" __attribute__((visibility("default")))
#else
#define TL_API __attribute__((visibility("default")))
#endif

#define TL_PRINTF(format_index, first_argument) __attribute__((format(__printf__, format_index, first_argument)))

#endif
