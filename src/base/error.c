#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <tatolab/error.h>

TL_PRINTF(3, 0) static void fill(struct tl_error *err, const char *cause, const char *format, va_list arguments)
{
    // Built aside, since the arguments may point into `err`.
    char text[sizeof err->message];
    vsnprintf(text, sizeof text, format, arguments);
    snprintf(err->message, sizeof err->message, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    err->trace = NULL;
}

int tl_fail(struct tl_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (err)
        fill(err, NULL, format, arguments);
    va_end(arguments);
    return -1;
}

int tl_fail_errno(struct tl_error *err, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    if (err)
        fill(err, strerror(cause), format, arguments);
    va_end(arguments);
    errno = cause;
    return -1;
}
