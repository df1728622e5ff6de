#include "pubhouse/base.h"

#include <errno.h>
#include <stdio.h>

PH_PRINTF(2, 0) static void describe(ph_error *error, const char *format, va_list arguments)
{
    /* The arguments may point into `error`. The spare bytes let the cut see a split character. */
    char text[sizeof error->text + 4];
    vsnprintf(text, sizeof text, format, arguments);
    ph_str kept = ph_str_cut(ph_str_of(text), sizeof error->text - 1);
    memcpy(error->text, kept.data, kept.size);
    error->text[kept.size] = '\0';
}

bool ph_fail(ph_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, format, arguments);
    va_end(arguments);
    return false;
}

bool ph_fail_within(ph_error *error, const char *format, ...)
{
    ph_error context;
    va_list arguments;
    va_start(arguments, format);
    describe(&context, format, arguments);
    va_end(arguments);
    return ph_fail(error, "%s: %s", context.text, error->text);
}

bool ph_read_file(const char *path, size_t limit, ph_buf *out, ph_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return ph_fail(error, "cannot read %s: %s", path, strerror(errno));
    size_t total = 0;
    while (total <= limit && !feof(file) && !ferror(file)) {
        size_t got = fread(ph_buf_reserve(out, BUFSIZ), 1, BUFSIZ, file);
        out->size += got;
        total += got;
    }
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return ph_fail(error, "cannot read %s: %s", path, strerror(cause));
    if (total > limit)
        return ph_fail(error, "%s is larger than %zu bytes", path, limit);
    return true;
}
