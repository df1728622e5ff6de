#include "pubhouse/service/digest.h"

#include "pubhouse/service/dry_tables.h"
#include "pubhouse/sql/quoting.h"

#include <ctype.h>
#include <stdlib.h>

#define ANY_TABLE "{table}"
#define MOST_IN_SUBJECT 4 /* more tables are listed once, as a numbered group */

/* Remarks that are alike. */
struct kind {
    ph_remark first; /* owned */
    ph_remark model; /* owned; it has ANY_TABLE for the table's name */
    char **tables;
    size_t table_count;
};

struct ph_digest {
    void (*print)(const ph_remark *remark);
    bool groups;
    struct kind *kinds;
    size_t kind_count;
    char **lists; /* of the tables of each group that has been printed */
    size_t list_count;
};

ph_remark ph_remark_of(const ph_finding *finding)
{
    static const char *const labels[] = {
        [PH_LOG_INFO] = "ok",
        [PH_LOG_WARN] = "warning",
        [PH_LOG_ERROR] = "error",
    };
    return (ph_remark){.label = labels[finding->level],
                       .subject = finding->subject,
                       .text = finding->problem,
                       .fix = finding->fix};
}

/* ---- Collecting ---- */

static const char *table_of(const ph_remark *remark)
{
    return ph_after_prefix(remark->subject, "table ");
}

static const char *after_name(const char *text, const char *name)
{
    const char *rest = ph_after_prefix(text, name);
    return rest && !isalnum((uint8_t)*rest) && *rest != '_' ? rest : NULL;
}

/* A copy that has ANY_TABLE where the name, quoted or not, follows a dot. Both may be NULL. */
static char *without_name(const char *text, const char *name)
{
    if (!text || !name)
        return ph_strdup_or_null(text);
    ph_buf quoted = {0}, model = {0};
    ph_sql_add_name(&quoted, name);
    while (*text) {
        ph_buf_add_byte(&model, (uint8_t)*text);
        if (*text++ != '.')
            continue;
        const char *rest = after_name(text, *text == '`' ? ph_buf_text(&quoted) : name);
        if (rest) {
            ph_buf_add_text(&model, ANY_TABLE);
            text = rest;
        }
    }
    ph_buf_done(&quoted);
    return ph_buf_text(&model);
}

/* `table` is NULL for a plain copy. */
static ph_remark copy_without(const ph_remark *remark, const char *table)
{
    return (ph_remark){
        .label = ph_strdup(remark->label),
        .subject = ph_strdup(table ? "table " ANY_TABLE : remark->subject),
        .text = without_name(remark->text, table),
        .fix = without_name(remark->fix, table),
        .block = ph_strdup_or_null(remark->block),
    };
}

static void free_copy(const ph_remark *remark)
{
    const char *texts[] = {remark->label, remark->subject, remark->text, remark->fix,
                           remark->block};
    for (size_t i = 0; i < PH_COUNT(texts); i++)
        free((void *)texts[i]);
}

static bool are_equal(const ph_remark *a, const ph_remark *b)
{
    return ph_texts_equal(a->label, b->label) && ph_texts_equal(a->subject, b->subject) &&
           ph_texts_equal(a->text, b->text) && ph_texts_equal(a->fix, b->fix) &&
           ph_texts_equal(a->block, b->block);
}

static struct kind *kind_of(ph_digest *self, const ph_remark *remark)
{
    ph_remark model = copy_without(remark, table_of(remark));
    for (size_t i = 0; i < self->kind_count; i++) {
        if (are_equal(&self->kinds[i].model, &model)) {
            free_copy(&model);
            return &self->kinds[i];
        }
    }
    PH_APPEND(self->kinds, self->kind_count,
              (struct kind){.first = copy_without(remark, NULL), .model = model});
    return &self->kinds[self->kind_count - 1];
}

/* Returns its place in the list. */
static size_t add_once(char ***list, size_t *count, const char *text)
{
    for (size_t i = 0; i < *count; i++)
        if (strcmp((*list)[i], text) == 0)
            return i;
    PH_APPEND(*list, *count, ph_strdup(text));
    return *count - 1;
}

static void free_list(char **list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(list[i]);
    free(list);
}

void ph_digest_add(ph_digest *digest, const ph_remark *remark)
{
    if (!digest->groups) {
        digest->print(remark);
        return;
    }
    struct kind *kind = kind_of(digest, remark);
    if (table_of(remark))
        add_once(&kind->tables, &kind->table_count, table_of(remark));
}

static void add_finding(void *digest, const ph_finding *finding)
{
    ph_remark remark = ph_remark_of(finding);
    ph_digest_add(digest, &remark);
}

ph_reporter ph_digest_reporter(ph_digest *digest)
{
    return (ph_reporter){.found = add_finding, .context = digest};
}

/* ---- Printing ---- */

/* It prints the list of a group that is new. */
static char *name_group(ph_digest *self, const char *list, size_t table_count)
{
    size_t known = self->list_count;
    size_t number = add_once(&self->lists, &self->list_count, list) + 1;
    char *name = ph_format("group %zu (%zu tables)", number, table_count);
    if (number > known)
        self->print(&(ph_remark){.label = "using", .subject = name, .text = list});
    return name;
}

static char *subject_of(ph_digest *self, const struct kind *kind)
{
    ph_buf list = {0};
    for (size_t i = 0; i < kind->table_count; i++) {
        ph_buf_separate(&list, ", ");
        ph_buf_add_text(&list, kind->tables[i]);
    }
    char *subject = kind->table_count <= MOST_IN_SUBJECT
                        ? ph_format("tables %s", ph_buf_text(&list))
                        : name_group(self, ph_buf_text(&list), kind->table_count);
    ph_buf_done(&list);
    return subject;
}

/* The fix is that of the first table, so that it can be pasted. */
static void print_together(ph_digest *self, const struct kind *kind)
{
    char *subject = subject_of(self, kind);
    char *for_others =
        ph_format("the same for each of the others, with its name in place of %s", kind->tables[0]);
    ph_remark remark = kind->model;
    remark.subject = subject;
    remark.fix = kind->first.fix;
    if (!ph_texts_equal(kind->first.fix, kind->model.fix))
        remark.fix_for_others = for_others;
    self->print(&remark);
    free(for_others);
    free(subject);
}

void ph_digest_flush(ph_digest *digest)
{
    for (size_t i = 0; i < digest->kind_count; i++) {
        const struct kind *kind = &digest->kinds[i];
        if (kind->table_count > 1)
            print_together(digest, kind);
        else
            digest->print(&kind->first);
        free_copy(&kind->first);
        free_copy(&kind->model);
        free_list(kind->tables, kind->table_count);
    }
    digest->kind_count = 0;
}

/* ---- The whole ---- */

ph_digest *ph_digest_new(const ph_config *config, void (*print)(const ph_remark *))
{
    ph_digest *digest = PH_NEW(ph_digest);
    digest->print = print;
    digest->groups = ph_list_tables(config, NULL, NULL) == PH_SEVERAL_TABLES;
    return digest;
}

void ph_digest_free(ph_digest *digest)
{
    free_list(digest->lists, digest->list_count);
    free(digest->kinds);
    free(digest);
}

bool ph_digest_groups(const ph_digest *digest)
{
    return digest->groups;
}
