/* Sets each table's columns beside the fields of an Avro or Protobuf schema. It sends nothing. */
#pragma once

#include "pubhouse/infer/schema_fields.h"
#include "pubhouse/service/clients.h"

typedef void ph_pairings_fn(void *context, const char *subject, const ph_pairing *pairings,
                            size_t count);

/* For every target that has been described: calls `show`, with the reporter's context, and then
 * reports what does not fit. `shape` is the schema's, before recordsAt is applied. False if some
 * column makes a dead letter of every record. */
PH_MUST_CHECK bool ph_review_fields(const ph_clients *clients, const ph_shape *shape,
                                    ph_reporter reporter, ph_pairings_fn *show);
