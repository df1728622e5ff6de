/* The type JSON, which is sent as text for the server to parse.
 *
 * The server is lax about a typed path: it cuts 1.9 to 1, and takes epoch seconds for milliseconds.
 * So the path's own encoder reads the value, and the result is printed in its place. Elsewhere,
 * a number or an array that the server would change or reject is refused. */
#pragma once

#include "encoder.h"

encoder_write_fn json_column_write;
/* For a Dynamic inside a typed path: any value as a String of JSON, which is left to the server. */
encoder_write_fn json_column_write_any;

/* Sets `rounding_paths` and `types_in_path` of a JSON's or a Dynamic's encoder. */
void json_column_init_rounding(struct encoder *self, unsigned server_version,
                               bool is_typed_dynamic);
