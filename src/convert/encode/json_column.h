/* The type JSON, which is sent as text for the server to parse.
 *
 * The server is lax about a typed path: it cuts 1.9 to 1, and takes epoch seconds for milliseconds.
 * So the path's own encoder reads the value, and the result is printed in its place. Elsewhere,
 * a number or an array that the server would change or reject is refused. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_json;
/* For a Dynamic inside a typed path: any value as a String of JSON, which is left to the server. */
ph_write_function ph_write_as_json;

/* Sets `rounding_paths` and `types_in_path` of a JSON's or a Dynamic's encoder. */
void ph_init_rounding(ph_encoder *self, unsigned server_version, bool is_typed_dynamic);
