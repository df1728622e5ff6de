#include "address.h"

#include <arpa/inet.h>
#include <endian.h>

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
        out[i] = (char)(high << 4 | (low & 0xF));
    }
    return all_hex != 0;
}

/* Each half is stored reversed. */
const char *ph_put_uuid(const void *bytes, char *out)
{
    uint64_t halves[2];
    memcpy(halves, bytes, sizeof halves);
    memcpy(out, (uint64_t[]){be64toh(halves[0]), be64toh(halves[1])}, sizeof halves);
    return NULL;
}

const char *ph_encode_uuid(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    char bytes[16];
    if (ph_scalar_is_string(value) && read_uuid(value->text, bytes))
        return ph_put_uuid(bytes, out);
    return "it is not a UUID: a string of 32 hexadecimal digits, with or without the four dashes";
}

static const uint8_t mapped_prefix[PH_IPV6_SIZE - PH_IPV4_SIZE] = {[10] = 0xFF, 0xFF};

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

const char *ph_put_ipv4(const void *bytes, char *out)
{
    uint32_t address;
    memcpy(&address, bytes, sizeof address);
    return ph_put(be32toh(address), out);
}

const char *ph_encode_ipv4(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    char bytes[PH_IPV6_SIZE];
    if (read_address(value, AF_INET, bytes))
        return ph_put_ipv4(bytes, out);
    if (!value->rules->is_strict && read_address(value, AF_INET6, bytes) &&
        memcmp(bytes, mapped_prefix, sizeof mapped_prefix) == 0)
        return ph_put_ipv4(bytes + sizeof mapped_prefix, out);
    return "it is not an IPv4 address such as \"192.0.2.1\"";
}

const char *ph_put_ipv6(ph_str ipv4_or_ipv6, char *out)
{
    memcpy(out, mapped_prefix, sizeof mapped_prefix);
    memcpy(out + PH_IPV6_SIZE - ipv4_or_ipv6.size, ipv4_or_ipv6.data, ipv4_or_ipv6.size);
    return NULL;
}

const char *ph_encode_ipv6(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    char bytes[PH_IPV6_SIZE];
    if (read_address(value, AF_INET, bytes))
        return ph_put_ipv6((ph_str){bytes, PH_IPV4_SIZE}, out);
    if (read_address(value, AF_INET6, bytes))
        return ph_put_ipv6((ph_str){bytes, PH_IPV6_SIZE}, out);
    return "it is not an IP address such as \"2001:db8::1\" or \"192.0.2.1\"";
}
