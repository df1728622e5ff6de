/* UUIDs and IP addresses. */
#pragma once

#include "scalar.h"

#define PH_IPV4_SIZE 4
#define PH_IPV6_SIZE 16

ph_scalar_encoder ph_encode_uuid, ph_encode_ipv4, ph_encode_ipv6;

/* The bytes are in the order of the text, which is network order. */
const char *ph_put_uuid(const void *bytes, char *out);
const char *ph_put_ipv4(const void *bytes, char *out);
const char *ph_put_ipv6(ph_str ipv4_or_ipv6, char *out);
