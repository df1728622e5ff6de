/* The arrays `n.a`, `n.b` and so on, which the server takes for a flattened Nested. A record gives
 * them one by one, or together as "n": {"a": [..], "b": [..]} or "n": [{"a": .., "b": ..}].
 *
 * Any step of such a name may meet an array of objects, for one level of Array in the type. The
 * plan's `element_fields` has the same steps as its `fields`, but only of these names. There a
 * step is given each element in turn, and the steps after it are read from that. */
#pragma once

#include "row.h"

/* Both set the row's `failed` if they fail. */

/* Chooses the sources of its cells, before any is written. */
PH_MUST_CHECK bool nested_prepare(struct row_scratch *row, const struct nested *nested);
/* A fault may be of a later cell, whose elements are gathered in the same pass. */
PH_MUST_CHECK bool nested_write(struct row_scratch *row, struct cell *cell);
