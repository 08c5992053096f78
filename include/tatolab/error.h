// Errors are sentences: what was being done, to what, and why it failed.
#ifndef TATOLAB_ERROR_H
#define TATOLAB_ERROR_H

#include "api.h"

struct tl_error {
    char message[2048];
    // Optional, for a hook that fails: a stack trace, logged under the message. Borrowed until the next hook runs.
    const char *trace;
};

// Fills `err`, which may be NULL, and returns -1. The arguments may include `err->message` itself.
TL_API int tl_fail(struct tl_error *err, const char *format, ...) TL_PRINTF(2, 3);

// As tl_fail, followed by ": " and the text of errno, which it preserves.
TL_API int tl_fail_errno(struct tl_error *err, const char *format, ...) TL_PRINTF(2, 3);

#endif
