/* Dynamic, where the value chooses the type. A value is preceded by that type, in the server's
 * binary encoding of types. */
#pragma once

#include "encoder.h"

encoder_write_fn dynamic_write;
encoder_write_text_fn dynamic_write_text;
