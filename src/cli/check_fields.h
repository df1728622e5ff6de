/* Prints a table's columns beside the fields of an Avro or Protobuf schema. */
#pragma once

#include "pubhouse/records/shape.h"
#include "pubhouse/service/clients.h"

/* For every target that has been described. `shape` is the schema's, before recordsAt is applied.
 * False if some column makes a dead letter of every record. */
PH_MUST_CHECK bool check_fields(const ph_clients *clients, const ph_shape *shape);
