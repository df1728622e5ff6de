/* UUIDs and IP addresses. See family.h. */
#pragma once

#include "family.h"

scalar_encode_fn address_encode_uuid, address_encode_ipv4, address_encode_ipv6;

/* In both, the bytes are in the order of the text, which is network order. */
bool address_put_uuid(const void *bytes, struct scalar_out *out);
bool address_encode_bytes(const ph_type *type, ph_str bytes, struct scalar_out *out);
