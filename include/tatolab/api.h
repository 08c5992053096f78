// What every public header shares.
#ifndef TATOLAB_API_H
#define TATOLAB_API_H

// The layout of the public structs. A program carries the one it was built with.
#define TL_API_VERSION 1

#ifdef __cplusplus
#define TL_API extern "C" __attribute__((visibility("default")))
#else
#define TL_API __attribute__((visibility("default")))
#endif

#define TL_PRINTF(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))

#endif
