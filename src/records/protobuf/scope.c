#include "scope.h"

#include "well_known.h"

#define MAX_MISSING_SHOWN 4

static void see_imports(struct proto_scope *scope, const struct proto_file *file)
{
    for (size_t i = 0; i < file->import_count; i++) {
        const struct proto_import *import = &file->imports[i];
        if (!import->file || scope->sees[import->file->number] ||
            (file != scope->file && !import->is_public))
            continue;
        scope->sees[import->file->number] = true;
        if (import->file->absence)
            scope->missing[scope->missing_count++] = import;
        see_imports(scope, import->file);
    }
}

static void enter(struct proto_scope *scope, const struct proto_file *file)
{
    if (scope->file == file)
        return;
    *scope = (struct proto_scope){.model = scope->model, .file = file};
    scope->sees[file->number] = true;
    see_imports(scope, file);
}

/* ---- Searching ---- */

struct search {
    const struct proto_type *found;
    size_t prefix_size;              /* of the scope that it was found in, with its dot */
    const struct proto_type *unseen; /* one that was passed over, since its file is not imported */
};

static bool try_name(const struct proto_scope *scope, ph_str name, struct search *search)
{
    const struct proto_type *type = proto_find_type(scope->model, name);
    if (type &&
        (scope->sees[type->file->number] || ph_str_starts_with(name, PH_STR(PROTO_GOOGLE "."))))
        search->found = type;
    else if (type)
        search->unseen = type;
    return search->found;
}

static struct search search_from(const struct proto_scope *scope, ph_str inner, ph_str name)
{
    struct search search = {0};
    if (name.size > PROTO_MAX_NAME + 1)
        return search;
    char full[2 * PROTO_MAX_NAME + 2];
    memcpy(full, inner.data, inner.size);
    full[inner.size] = '.';
    bool is_absolute = ph_str_take_prefix(&name, PH_STR("."));
    for (search.prefix_size = is_absolute ? 0 : inner.size + 1;; search.prefix_size--) {
        size_t size = search.prefix_size;
        if (size && full[size - 1] != '.')
            continue;
        memcpy(full + size, name.data, name.size);
        if (try_name(scope, (ph_str){full, size + name.size}, &search) || size == 0)
            return search;
    }
}

/* ---- Missing files ----
 * A name that is found outside its file's package would mean another type, if a missing file had
 * one of that name in a nearer package. Only the file's name can tell what its package is. */

/* Moves past the first folder of that name, if the path has one. */
static bool pass_folder(ph_str *path, ph_str name)
{
    while (path->size)
        if (ph_str_equal(proto_take_part(path, '/'), name))
            return path->size > 0;
    return false;
}

/* `nearer` is the first part of the file's package that the search had to leave. */
static bool may_hide(const struct proto_import *import, ph_str nearer, ph_str first_part,
                     bool begins_with_package)
{
    ph_str path = import->name;
    if (begins_with_package)
        return pass_folder(&path, nearer) && pass_folder(&path, first_part);
    return !import->is_for_options;
}

static const struct proto_import *find_rival(const struct proto_scope *scope, ph_str name,
                                             struct search search)
{
    ph_str package = scope->file->package;
    if (*name.data == '.' || search.prefix_size >= package.size)
        return NULL;
    ph_str left = ph_str_after(package, search.prefix_size);
    ph_str nearer = proto_take_part(&left, '.');
    ph_str first_part = proto_take_part(&name, '.');
    bool begins_with_package = search.found->file->package.size > search.prefix_size;
    for (size_t i = 0; i < scope->missing_count; i++)
        if (may_hide(scope->missing[i], nearer, first_part, begins_with_package))
            return scope->missing[i];
    return NULL;
}

static void add_import(ph_buf *text, const struct proto_import *import)
{
    ph_buf_add_byte(text, '"');
    ph_buf_add_excerpt(text, import->name, 120);
    ph_buf_add_byte(text, '"');
}

/* Lists those that are for options, or the others, and says why the first is missing. */
static void list_missing(const struct proto_scope *scope, bool for_options, ph_buf *text)
{
    const struct proto_import *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < scope->missing_count; i++) {
        const struct proto_import *import = scope->missing[i];
        if (import->is_for_options != for_options || count++ >= MAX_MISSING_SHOWN)
            continue;
        first = first ? first : import;
        ph_buf_separate(text, " or ");
        add_import(text, import);
    }
    if (first)
        ph_buf_printf(text, "%s, which %s", count > MAX_MISSING_SHOWN ? " or another" : "",
                      first->file->absence);
}

static void refuse_undefined(const struct proto_scope *scope, ph_str name, struct search search,
                             ph_error *error)
{
    ph_buf missing = {0};
    list_missing(scope, false, &missing);
    if (missing.size == 0 && !search.unseen)
        list_missing(scope, true, &missing);
    if (missing.size)
        ph_fail(error, "its type %.200s is not defined; it may be in the import %s", name.data,
                ph_buf_text(&missing));
    else if (search.unseen)
        ph_fail(error, "its type %.200s is in %s, which this file does not import", name.data,
                search.unseen->position.path ? search.unseen->position.path : "the first file");
    else
        ph_fail(error, "its type %.200s is not defined%s", name.data,
                scope->file->is_set ? "; run protoc with --include_imports" : "");
    ph_buf_done(&missing);
}

const struct proto_type *proto_resolve(struct proto_scope *scope, const struct proto_type *message,
                                       ph_str name, ph_error *error)
{
    enter(scope, message->file);
    struct search search = search_from(scope, message->name, name);
    if (!search.found) {
        refuse_undefined(scope, name, search, error);
        return NULL;
    }
    const struct proto_import *rival = find_rival(scope, name, search);
    if (!rival)
        return search.found;
    ph_buf shown = {0};
    add_import(&shown, rival);
    ph_fail(error, "its type %.200s may be .%.200s, or one in the import %s, which %s", name.data,
            search.found->name.data, ph_buf_text(&shown), rival->file->absence);
    ph_buf_done(&shown);
    return NULL;
}
