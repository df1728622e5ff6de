/* UUIDs and IP addresses. */
#include "encoders.h"

#include <arpa/inet.h>

#define IS_HEX 0x10

/* A digit's value with IS_HEX set; 0 for other bytes. */
static const uint8_t hex_digits[256] = {
    ['0'] = 0x10, 0x11, 0x12, 0x13, 0x14, 0x15,         0x16, 0x17, 0x18, 0x19, ['A'] = 0x1A,
    0x1B,         0x1C, 0x1D, 0x1E, 0x1F, ['a'] = 0x1A, 0x1B, 0x1C, 0x1D, 0x1E, 0x1F,
};

static bool read_uuid(ph_str text, char *out)
{
    /* Where each byte's pair of digits starts. */
    static const uint8_t dashed[16] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
    static const uint8_t plain[16] = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    const uint8_t *at = (const uint8_t *)text.data;
    bool has_dashes =
        text.size == 36 && at[8] == '-' && at[13] == '-' && at[18] == '-' && at[23] == '-';
    if (!has_dashes && text.size != 32)
        return false;

    const uint8_t *starts = has_dashes ? dashed : plain;
    unsigned all_hex = IS_HEX;
    for (size_t i = 0; i < 16; i++) {
        unsigned high = hex_digits[at[starts[i]]];
        unsigned low = hex_digits[at[starts[i] + 1]];
        all_hex &= high & low;
        out[i ^ 7] = (char)(high << 4 | (low & 0xF)); /* each half is stored reversed */
    }
    return all_hex != 0;
}

const char *ph_encode_uuid(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    if (ph_scalar_is_string(value) && read_uuid(value->text, out))
        return NULL;
    return "it is not a UUID: a string of 32 hexadecimal digits, with or without the four dashes";
}

static bool read_address(const ph_scalar *value, int family, void *address)
{
    char text[INET6_ADDRSTRLEN];
    size_t size = value->text.size;
    if (!ph_scalar_is_string(value) || size == 0 || size >= sizeof text)
        return false;
    memcpy(text, value->text.data, size);
    text[size] = '\0';
    return strlen(text) == size && inet_pton(family, text, address) == 1;
}

const char *ph_encode_ipv4(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    struct in_addr address;
    if (!read_address(value, AF_INET, &address))
        return "it is not an IPv4 address such as \"192.0.2.1\"";
    return ph_put(ntohl(address.s_addr), out);
}

const char *ph_encode_ipv6(const ph_type *type, const ph_scalar *value, char *out)
{
    static const uint8_t mapped_prefix[12] = {[10] = 0xFF, 0xFF};
    (void)type;
    memcpy(out, mapped_prefix, sizeof mapped_prefix);
    if (read_address(value, AF_INET, out + sizeof mapped_prefix) ||
        read_address(value, AF_INET6, out))
        return NULL;
    return "it is not an IP address such as \"2001:db8::1\" or \"192.0.2.1\"";
}
