/* A column that is yet to be added, and the type that its values so far ask for.
 *
 * It keeps only the values that say something new: the first of each kind, and any that the type so
 * far does not take. So a few values stand for any number of records. */
#pragma once

#include "proposal.h"
#include "pubhouse/convert/adder.h"
#include "shapes.h"

/* What the candidates of one table share. Set the first three members, and leave the rest zero. */
struct candidate_context {
    const ph_mapping *mapping;
    unsigned server_version;
    struct shapes shapes; /* of the records so far */
    size_t kept_size;     /* of their values */
    ph_json scratch;
};

void candidate_context_done(struct candidate_context *context);

struct candidate {
    char *name;
    char *type; /* as SQL; NULL until some value has given it one */
    bool has_parts;
    /* What to add: one column, or one for each branch of a union whose values look alike. None
     * without a type, or if no names lead to such branches. */
    ph_schema columns;

    /* The rest is its own. */
    const ph_column_settings *entry; /* of `columns`; or NULL */
    ph_json json;
    struct values values;
    uint64_t kinds;
    bool is_text; /* since a value was too large to keep */
    struct trial *trial;
};

struct candidate candidate_of(ph_str name, const struct candidate_context *context);
void candidate_done(struct candidate *self, struct candidate_context *context);

/* A value that no type takes together with the others changes nothing. */
void candidate_add(struct candidate *self, struct candidate_context *context, ph_resolved value);
/* After the context has got another shape. */
void candidate_guess_again(struct candidate *self, struct candidate_context *context);

/* A type that holds all values of the column and this one, with all their digits. The caller frees
 * it. NULL if there is none, or if the column has it already. */
char *candidate_wider_type(const ph_written_column *column, const struct candidate_context *context,
                           ph_json *json, ph_json_value value);
