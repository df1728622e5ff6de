/* RowBinary back to JSON, in spellings that the server's typed paths read exactly. */
#pragma once

#include "encoder.h"

/* `value` is what the encoder wrote. False if a string in it is not UTF-8. */
PH_MUST_CHECK bool json_print_value(const struct encoder *encoder, ph_str value, ph_buf *out);
