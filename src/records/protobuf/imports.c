#include "imports.h"

#include "pubhouse/records/settings.h"
#include "text.h"
#include "well_known.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_IMPORTS 10000 /* statements, in all files */
#define MAX_OPTION_PACKAGES 32

/* Why a file is missing. */
static const char not_found[] = "is not found from the file's folder or one above it";
static const char not_a_name[] = "is not read: its name must be relative, have no .. and end in "
                                 ".proto";
static const char no_folder[] = "is not read, since only a schemaFile can import files";

/* A file that has been met. */
struct source {
    struct proto_file *file;
    ph_str name;      /* in the first import of it */
    const char *path; /* absolute; NULL if it is missing */
    struct stat status;
    const struct source *importer;
    bool is_open; /* its imports are being read */
};

struct loader {
    struct proto_model *model;
    struct source *sources; /* PROTO_MAX_FILES of them; the first is the schema's own */
    size_t source_count;
    size_t import_count;
    size_t size; /* of all the text */
    uint64_t digest;
    ph_error *error;
};

static bool load(struct loader *self, struct source *source, ph_str text);

/* ---- Finding a file ---- */

/* The search goes up to the root, so without these rules a schema could name any file. */
static bool may_be_read(ph_str name)
{
    if (name.size > PROTO_MAX_NAME || !ph_str_ends_with(name, PH_STR(".proto")) ||
        *name.data == '/' || !ph_is_utf8(name) || ph_has_controls(name))
        return false;
    while (name.size)
        if (ph_str_is(proto_take_part(&name, '/'), ".."))
            return false;
    return true;
}

static bool is_same_file(const struct source *source, const struct stat *status)
{
    return source->path && source->status.st_dev == status->st_dev &&
           source->status.st_ino == status->st_ino;
}

/* Tries the folder of `start` and each above it, and fills in `path` and `status`. A file may
 * import another of its own name, so `importer` itself is taken only as the last resort. */
static bool find_from(const char *start, const struct source *importer, ph_str name, ph_buf *path,
                      struct stat *status)
{
    for (size_t size = strlen(start); size > 0; size--) {
        if (start[size - 1] != '/')
            continue;
        path->size = 0;
        ph_buf_add(path, start, size);
        ph_buf_add_str(path, name);
        if (stat(ph_buf_text(path), status) == 0 && S_ISREG(status->st_mode) &&
            !(importer && is_same_file(importer, status)))
            return true;
    }
    return false;
}

/* Returns why the file is missing, or NULL. */
static const char *find(const struct loader *self, const struct source *importer, ph_str name,
                        ph_buf *path, struct stat *status)
{
    if (!importer->path)
        return no_folder;
    if (!may_be_read(name))
        return not_a_name;
    bool is_found = find_from(importer->path, importer, name, path, status) ||
                    find_from(self->sources->path, importer, name, path, status) ||
                    find_from(importer->path, NULL, name, path, status);
    return is_found ? NULL : not_found;
}

/* ---- Reading it ---- */

static void add_chain(ph_buf *chain, const struct source *first, const struct source *last)
{
    if (last != first)
        add_chain(chain, first, last->importer);
    ph_buf_add_excerpt(chain, last->name, 120);
    ph_buf_add_text(chain, " -> ");
}

static bool refuse_circle(struct loader *self, const struct source *first,
                          const struct source *last, const struct proto_import *import)
{
    ph_buf chain = {0};
    add_chain(&chain, first, last);
    ph_buf_add_excerpt(&chain, import->name, 120);
    ph_str shown = ph_str_cut(ph_buf_str(&chain), 600);
    ph_fail(self->error, "the imports form a circle: %.*s", (int)shown.size, shown.data);
    ph_buf_done(&chain);
    return proto_fail_at(self->error, import->position);
}

static bool read_source(struct loader *self, struct source *source,
                        const struct proto_import *import)
{
    ph_buf text = {0};
    bool ok = ph_read_file(source->path, PH_MAX_SCHEMA_FILE_SIZE, &text, self->error);
    self->size += text.size;
    self->digest = ph_hash(ph_buf_str(&text), self->digest + 1);
    if (ok && self->size > PH_MAX_SCHEMA_FILE_SIZE)
        ok = ph_fail(self->error, "the schema's files have more than %zu MiB in all",
                     PH_MAX_SCHEMA_FILE_SIZE / PH_MIB);
    ok = ok ? load(self, source, ph_buf_str(&text)) : proto_fail_at(self->error, import->position);
    ph_buf_done(&text);
    return ok;
}

/* Gives the import its file, which is read when it is first met. */
static bool follow(struct loader *self, const struct source *importer, struct proto_import *import,
                   ph_buf *path)
{
    struct stat status = {0};
    const char *absence = find(self, importer, import->name, path, &status);
    for (size_t i = 0; i < self->source_count; i++) {
        const struct source *known = &self->sources[i];
        if (absence ? known->file->absence && ph_str_equal(known->name, import->name)
                    : is_same_file(known, &status)) {
            import->file = known->file;
            return !known->is_open || refuse_circle(self, known, importer, import);
        }
    }
    if (self->source_count == PROTO_MAX_FILES) {
        ph_fail(self->error, "the schema has more than %d files", PROTO_MAX_FILES);
        return proto_fail_at(self->error, import->position);
    }
    struct source *source = &self->sources[self->source_count++];
    *source = (struct source){
        .file = proto_add_file(self->model),
        .name = import->name,
        .path = absence ? NULL : proto_keep(self->model, ph_buf_str(path)).data,
        .status = status,
        .importer = importer,
    };
    source->file->absence = absence;
    import->file = source->file;
    return absence || read_source(self, source, import);
}

/* ---- Imports that are there for their options ---- */

/* The first words of names in round brackets, such as buf for (buf.validate.field). */
struct option_packages {
    ph_str words[MAX_OPTION_PACKAGES];
    size_t count;
};

static bool has_word(const struct option_packages *packages, ph_str word)
{
    for (size_t i = 0; i < packages->count; i++)
        if (ph_str_equal(packages->words[i], word))
            return true;
    return false;
}

static bool has_part(ph_str package, ph_str word)
{
    while (package.size)
        if (ph_str_equal(proto_take_part(&package, '.'), word))
            return true;
    return false;
}

static struct option_packages find_option_packages(ph_str text)
{
    struct option_packages found = {0};
    bool follows_bracket = false;
    for (struct proto_lexer token = proto_first_token(text, NULL);
         token.kind != PROTO_TOKEN_END && found.count < MAX_OPTION_PACKAGES;
         proto_next_token(&token)) {
        if (follows_bracket && token.kind == PROTO_TOKEN_WORD &&
            ph_str_starts_with(token.rest, PH_STR(".")) && !has_word(&found, token.text))
            found.words[found.count++] = token.text;
        follows_bracket = token.kind == PROTO_TOKEN_MARK && *token.text.data == '(';
    }
    return found;
}

/* Whether the name spells a package of options, and does not lead into the importer's own. */
static bool is_for_options(ph_str name, ph_str package, const struct option_packages *packages)
{
    bool spells_one = false;
    bool is_foreign = false;
    if (ph_str_starts_with(name, PH_STR("google/protobuf/")))
        return true;
    while (name.size) {
        ph_str part = proto_take_part(&name, '/');
        ph_str stem = proto_take_part(&part, '.');
        spells_one |= has_word(packages, stem);
        is_foreign |= (name.size || has_word(packages, stem)) && !has_part(package, stem);
    }
    return spells_one && is_foreign;
}

static void mark_option_imports(struct proto_file *file, ph_str text)
{
    struct option_packages packages = find_option_packages(text);
    for (size_t i = 0; i < file->import_count; i++)
        file->imports[i].is_for_options =
            is_for_options(file->imports[i].name, file->package, &packages);
}

/* ---- A file and its imports ---- */

static bool load(struct loader *self, struct source *source, ph_str text)
{
    struct proto_file *file = source->file;
    const char *shown = source->importer ? source->path : NULL; /* the caller names the first */
    if (!proto_parse_text(self->model, file, text, shown, self->error))
        return false;
    if (!source->importer)
        self->model->first = file->first;
    if (file->import_count)
        mark_option_imports(file, text);

    ph_buf path = {0};
    bool ok = true;
    source->is_open = true;
    for (size_t i = 0; ok && i < file->import_count; i++) {
        struct proto_import *import = &file->imports[i];
        if (++self->import_count > MAX_IMPORTS)
            ok = ph_fail(self->error, "the schema has more than %d imports", MAX_IMPORTS) ||
                 proto_fail_at(self->error, import->position);
        else if (!proto_is_well_known_file(import->name))
            ok = follow(self, source, import, &path);
    }
    source->is_open = false;
    ph_buf_done(&path);
    return ok;
}

/* A file that is a symbolic link lies where the link does. */
static void locate(struct proto_model *model, struct source *source, const char *path)
{
    const char *slash = strrchr(path, '/');
    source->name = ph_str_of(slash ? slash + 1 : path);
    char *copy = ph_strdup(path);
    char *folder = realpath(dirname(copy), NULL);
    if (folder && stat(path, &source->status) == 0) {
        char *absolute = ph_format("%s/%s", folder[1] ? folder : "", source->name.data);
        source->path = proto_keep(model, ph_str_of(absolute)).data;
        free(absolute);
    }
    free(folder);
    free(copy);
}

bool proto_load_text(struct proto_model *model, ph_str text, const char *path, uint64_t *digest,
                     ph_error *error)
{
    struct loader self = {
        .model = model,
        .sources = ph_alloc(PROTO_MAX_FILES * sizeof *self.sources),
        .source_count = 1,
        .size = text.size,
        .digest = *digest,
        .error = error,
    };
    *self.sources = (struct source){.file = proto_add_file(model)};
    if (path)
        locate(model, self.sources, path);
    bool ok = load(&self, self.sources, text);
    *digest = self.digest;
    free(self.sources);
    return ok;
}
