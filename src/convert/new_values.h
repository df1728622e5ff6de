/* Under `unknownFields: addColumn`, the values of a record that need a column: those of top-level
 * fields, and those for the entries of `columns` that the table lacks. */
#pragma once

#include "watch.h"

enum new_values {
    NEW_VALUES_NONE,
    NEW_VALUES_TAKEN,   /* by the adder, so they are going to get columns */
    NEW_VALUES_REFUSED, /* or the record has one that no top-level column could take */
};

/* For a row that has been written. It fills `refusal` if they are refused. */
enum new_values new_values_offer(struct row_scratch *row, struct watch *watch, ph_refusal *refusal);
