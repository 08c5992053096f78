#include "base/error_code.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define NAME(code, name) name,
static const char *const names[] = {TL_ERROR_CODES(NAME)};

TL_PRINTF(4, 0)
static void fill(struct tl_error *err, enum tl_error_code code, const char *cause, const char *format,
                 va_list arguments)
{
    if (!err)
        return;
    // Built aside, since the arguments may point into `err`.
    char text[TL_ERROR_CODE_AT];
    vsnprintf(text, sizeof text, format, arguments);
    snprintf(err->message, TL_ERROR_CODE_AT, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    err->message[TL_ERROR_CODE_AT] = (char)code;
    err->trace = NULL;
}

int tl_fail(struct tl_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(err, TL_ERR_OTHER, NULL, format, arguments);
    va_end(arguments);
    return -1;
}

int tl_fail_as(struct tl_error *err, enum tl_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(err, code, NULL, format, arguments);
    va_end(arguments);
    return -1;
}

int tl_fail_errno(struct tl_error *err, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    fill(err, TL_ERR_OTHER, err ? strerror(cause) : NULL, format, arguments);
    va_end(arguments);
    errno = cause;
    return -1;
}

const char *tl_error_code_name(enum tl_error_code code)
{
    return names[code < TL_LENGTH(names) ? code : TL_ERR_OTHER];
}

enum tl_error_code tl_error_code_named(const char *name)
{
    for (size_t i = 0; i < TL_LENGTH(names); i++)
        if (strcmp(names[i], name) == 0)
            return (enum tl_error_code)i;
    return TL_ERR_OTHER;
}
