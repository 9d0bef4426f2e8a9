// Formats a failure as a KoshiError.
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

bool koshi_error(KoshiError *error, KoshiStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->status = status;
    return false;
}
