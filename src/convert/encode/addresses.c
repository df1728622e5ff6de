#include "addresses.h"

#include <arpa/inet.h>
#include <endian.h>

#define IPV4_SIZE 4
#define IPV6_SIZE 16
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
bool address_put_uuid(const void *bytes, struct scalar_out *out)
{
    uint64_t halves[2];
    memcpy(halves, bytes, sizeof halves);
    memcpy(out->bytes, (uint64_t[]){be64toh(halves[0]), be64toh(halves[1])}, sizeof halves);
    return true;
}

bool address_encode_uuid(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    (void)type;
    char bytes[16];
    if (scalar_is_string(value) && read_uuid(value->text, bytes))
        return address_put_uuid(bytes, out);
    return scalar_refuse(
        out,
        "it is not a UUID: a string of 32 hexadecimal digits, with or without the four dashes");
}

static const uint8_t mapped_prefix[IPV6_SIZE - IPV4_SIZE] = {[10] = 0xFF, 0xFF};

static bool read_address(const struct scalar *value, int family, void *address)
{
    char text[INET6_ADDRSTRLEN];
    size_t size = value->text.size;
    if (!scalar_is_string(value) || size == 0 || size >= sizeof text)
        return false;
    memcpy(text, value->text.data, size);
    text[size] = '\0';
    return strlen(text) == size && inet_pton(family, text, address) == 1;
}

static bool put_ipv4(const void *bytes, struct scalar_out *out)
{
    uint32_t address;
    memcpy(&address, bytes, sizeof address);
    return scalar_put(be32toh(address), out);
}

bool address_encode_ipv4(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    (void)type;
    char bytes[IPV6_SIZE];
    if (read_address(value, AF_INET, bytes))
        return put_ipv4(bytes, out);
    if (read_address(value, AF_INET6, bytes) &&
        memcmp(bytes, mapped_prefix, sizeof mapped_prefix) == 0)
        return put_ipv4(bytes + sizeof mapped_prefix, out);
    return scalar_refuse(out, "it is not an IPv4 address such as \"192.0.2.1\"");
}

static bool put_ipv6(ph_str ipv4_or_ipv6, struct scalar_out *out)
{
    memcpy(out->bytes, mapped_prefix, sizeof mapped_prefix);
    memcpy(out->bytes + IPV6_SIZE - ipv4_or_ipv6.size, ipv4_or_ipv6.data, ipv4_or_ipv6.size);
    return true;
}

bool address_encode_ipv6(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    (void)type;
    char bytes[IPV6_SIZE];
    if (read_address(value, AF_INET, bytes))
        return put_ipv6((ph_str){bytes, IPV4_SIZE}, out);
    if (read_address(value, AF_INET6, bytes))
        return put_ipv6((ph_str){bytes, IPV6_SIZE}, out);
    return scalar_refuse(out, "it is not an IP address such as \"2001:db8::1\" or \"192.0.2.1\"");
}

bool address_encode_bytes(const ph_type *type, ph_str bytes, struct scalar_out *out)
{
    /* The text of an address can have 16 bytes too, as "2001:db8::1:2:34" has. Read as binary, it
     * would lie in a range that is not assigned. */
    if (type->kind == PH_TYPE_IPV6 && bytes.size == IPV6_SIZE &&
        address_encode_ipv6(type, &(struct scalar){.kind = SCALAR_STRING, .text = bytes}, out))
        return true;
    if (bytes.size != type->size && !(type->kind == PH_TYPE_IPV6 && bytes.size == IPV4_SIZE))
        return scalar_refuse(out, "it does not have as many bytes as the type");
    if (type->kind == PH_TYPE_UUID)
        return address_put_uuid(bytes.data, out);
    return type->kind == PH_TYPE_IPV4 ? put_ipv4(bytes.data, out) : put_ipv6(bytes, out);
}
