#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct error *error, const char *cause)
{
    size_t used = strlen(error->message);
    if (snprintf(error->message + used, sizeof error->message - used, ": %s", cause) < 0)
        error->message[used] = '\0';
}

struct error *error_format(struct error *error, enum error_kind kind, const char *format, ...)
{
    struct error made = {.kind = kind}; /* an argument may point into `error` */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    *error = made;
    return error;
}

struct error *error_format_errno(struct error *error, enum error_kind kind, const char *format, ...)
{
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->kind = kind;
    append_cause(error, cause);
    return error;
}

struct error *error_format_context(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, cause.message);
    return error;
}
