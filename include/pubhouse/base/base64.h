/* Base64 (RFC 4648). */
#pragma once

#include "pubhouse/base/bytes.h"

/* Adds the bytes; on failure, perhaps some of them. Takes either alphabet, and line breaks, which
 * MIME encoders add. Padding may be left out, but if it is there it must be right. */
PH_MUST_CHECK bool ph_base64_decode(ph_str text, ph_buf *bytes);

void ph_buf_add_base64(ph_buf *out, ph_str bytes);
void ph_buf_add_base64url(ph_buf *out, ph_str bytes); /* without padding, as in a JWT */
