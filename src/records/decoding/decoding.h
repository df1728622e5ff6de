/* What the formats with a schema share: what each provides, and the document or the error that
 * reading a record leads to. */
#pragma once

#include "pubhouse/json/builder.h"
#include "pubhouse/records/shape.h"

#define DECODING_KEPT_MEMORY (64 * PH_KIB) /* a reader frees larger buffers after the record */

/* The functions behind those of message_schema.h. `schema` is what `compile` has returned. */
struct schema_format {
    void *(*compile)(ph_str definition, const char *message, ph_error *error);
    void (*free)(void *schema);
    /* Fills in the root of a shape tree, which may borrow from the schema. */
    void (*describe)(void *schema, ph_shape *root);
    size_t (*memory)(const void *schema);
    bool (*read_binary)(void *schema, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error);
    /* The syntax of `json` has been checked, and its value starts `at`. */
    bool (*read_json)(void *schema, ph_json *json, const char *at, size_t limit, ph_document *out,
                      ph_error *error);
};

/* A record that is being read. */
struct decoding {
    ph_builder builder;
    ph_error *error;
    ph_buf path;   /* to the value that failed; each caller on the way up adds its step in front */
    ph_buf fields; /* the same with * for each key and index, for the summary */
};

/* `self` is all zero, or has ended. */
static inline void decoding_start(struct decoding *self, ph_document *document, size_t limit,
                                  ph_error *error)
{
    self->builder = ph_build_start(document, limit);
    self->error = error;
}

/* These add a step to the front of the path, and return false. The first frees `step`; in the
 * summary, `wildcard` stands for it unless that is NULL. */
__attribute__((cold)) bool decoding_fail_in(struct decoding *self, ph_buf step,
                                            const char *wildcard);
__attribute__((cold)) bool decoding_fail_in_item(struct decoding *self, size_t index);

/* Puts the format's words for a place before the error. `path` follows a $, and may be empty. */
typedef void decoding_place_fn(ph_error *error, const char *path);

/* A decoding that has failed ends with one of these. The first completes its error, and returns
 * false. */
__attribute__((cold)) bool decoding_refuse(struct decoding *self, decoding_place_fn *add_place);
void decoding_abandon(struct decoding *self);

/* Whether it is one of the strings that JSON encodings have for NaN and the infinities. */
bool decoding_is_not_finite(ph_str text);
/* Reads such a string or a number, rounding it only once. False if the number is too large. */
PH_MUST_CHECK bool decoding_parse_real(ph_str text, bool is_float32, ph_buf *scratch, double *real);
