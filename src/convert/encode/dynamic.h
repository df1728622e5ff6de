/* Dynamic, where the value chooses the type. A value is preceded by that type, in the server's
 * binary encoding of types. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_dynamic;

bool ph_write_dynamic_text(ph_writer *writer, ph_str text);
