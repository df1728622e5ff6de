#include "pubhouse/base/error.h"

#include "pubhouse/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

PH_PRINTF(3, 0) static void describe(char *out, size_t size, const char *format, va_list arguments)
{
    /* The arguments may point into `out`. The spare bytes let the cut see a split character. */
    char text[sizeof(ph_error){0}.text + 4];
    vsnprintf(text, sizeof text, format, arguments);
    ph_str kept = ph_str_cut(ph_str_of(text), size - 1);
    *(char *)mempcpy(out, kept.data, kept.size) = '\0';
}

bool ph_fail(ph_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    *error->summary = '\0';
    return false;
}

bool ph_summarize(ph_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error->summary, sizeof error->summary, format, arguments);
    va_end(arguments);
    return false;
}

bool ph_fail_within(ph_error *error, const char *format, ...)
{
    char context[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    describe(context, sizeof context, format, arguments);
    va_end(arguments);
    ph_error cause = *error;
    ph_fail(error, "%s: %s", context, cause.text);
    return *cause.summary && ph_summarize(error, "%s: %s", context, cause.summary);
}

const char *ph_error_summary(const ph_error *error)
{
    return *error->summary ? error->summary : error->text;
}

bool ph_is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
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
