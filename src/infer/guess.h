/* The one guesser of types: for `infer`, and for the ALTER that would add an unknown field. */
#pragma once

#include "scalars.h"

/* The type for the values at a place, with all that is inside them. Branches of a union that are of
 * one kind share it: only branches.h can part those. */
struct proposal guess_type(const struct place *place, const struct values *values);

/* The same for a column that one value asks for, on a server of that version, or of any if it is 0.
 *
 * One value says little about the next, so the type is wide. It is Nullable wherever it can be, and
 * never LowCardinality. JSON's integers are signed, and are never taken for times since 1970,
 * whatever their name. Its text is a String unless it is a timestamp, and an object is JSON. A
 * typed value has the type of the shapes in `declared`, which may be NULL, or else the widest that
 * its schema can have given it. */
struct proposal guess_for_one_value(ph_json *json, ph_json_value value,
                                    const struct values *declared, unsigned server_version);
