/* A pass through the message that a reader has open: it routes, converts and counts the records.
 * The pipeline, the dry runs and `infer` all go through this. No I/O.
 *
 *     if (ph_reader_open(reader, message, room) == PH_READER_OPEN) {
 *         while (ph_pass_has_record(pass)) {
 *             const ph_record_result *result = ph_pass_convert(pass, row_limit, &rows);
 *             ...
 *             ph_pass_count(pass, &counts);
 *         }
 *         ph_pass_end(pass);
 *     }
 *
 * A record stays in hand until it is counted or skipped. So its user can pause, or convert it again
 * with more room or another converter. */
#pragma once

#include "pubhouse/convert.h"
#include "pubhouse/records/reader.h"

typedef struct ph_pass ph_pass;

/* The converter for a record of that target, or NULL if it is only to be routed. */
typedef ph_converter *ph_converter_of_fn(void *owner, size_t target, const ph_record *record);

/* It borrows the reader. */
PH_ALLOCATES ph_pass *ph_pass_new(ph_reader *reader, ph_converter_of_fn *converter_of, void *owner);
void ph_pass_free(ph_pass *pass);

typedef enum {
    PH_RECORD_CONVERTED,
    PH_RECORD_ROUTED,     /* and no more, for lack of a converter or of room */
    PH_RECORD_DROPPED,    /* by a route, or by emptyMessage */
    PH_RECORD_FAILED,     /* see `refusal` */
    PH_RECORD_UNREADABLE, /* likewise, since its message has failed as a whole */
} ph_record_fate;

typedef struct {
    ph_record_fate fate;
    ph_record record;
    size_t target;                /* if it was routed to one */
    ph_converter *converter;      /* NULL unless that has had the record */
    ph_convert_result conversion; /* PH_MALFORMED if none has */
    ph_str row;                   /* the end of `rows`, if it is converted */
    ph_refusal refusal;
} ph_record_result;

typedef struct {
    uint64_t rows;
    uint64_t only_routed;
    uint64_t dropped;
    uint64_t failed;
    uint64_t unreadable; /* among the failed */
} ph_record_counts;

/* A pass may go beyond that in a message that the reader has settled, whose fate then repeats. */
bool ph_pass_has_record(const ph_pass *pass);
uint32_t ph_pass_number(const ph_pass *pass); /* of the record in hand */

/* Reads and routes the record in hand, unless that is done, and appends its row to `rows`. A
 * `row_limit` of 0 is no room at all. The result lasts until the pass is next used. */
const ph_record_result *ph_pass_convert(ph_pass *pass, size_t row_limit, ph_buf *rows);

/* Makes a record that is only routed a failed one, since there is no table for it. */
void ph_pass_refuse(ph_pass *pass, const ph_refusal *refusal);

/* Both go on to the next record. The first counts this one by its latest result. */
void ph_pass_count(ph_pass *pass, ph_record_counts *counts);
void ph_pass_skip(ph_pass *pass);

/* At any record. It closes the message, and is ready for another. */
void ph_pass_end(ph_pass *pass);
