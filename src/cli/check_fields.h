/* Sets a table's columns beside the fields of an Avro or Protobuf schema. */
#pragma once

#include "destinations.h"

/* Prints each column's field, for every target that has been described. `shape` is the schema's,
 * before recordsAt is applied. False if some column makes a dead letter of every record. */
PH_MUST_CHECK bool check_fields(const ph_config *config, const cli_destinations *destinations,
                                const ph_shape *shape);
