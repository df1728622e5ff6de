#include "pubhouse/values/base64.h"

#include "pubhouse/values/number.h"

/* 0 to 63, or -1. */
static int value_of(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    if (letter >= 'a' && letter <= 'z')
        return letter - 'a' + 26;
    if (ph_is_digit(letter))
        return letter - '0' + 52;
    return letter == '+' || letter == '-' ? 62 : letter == '/' || letter == '_' ? 63 : -1;
}

bool ph_base64_decode(ph_str text, ph_buf *bytes)
{
    char *out = ph_buf_reserve(bytes, text.size + 1);
    uint32_t bits = 0;
    size_t count = 0;
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        int value = value_of(text.data[i]);
        if (value >= 0 && !padding) {
            bits = bits << 6 | (uint32_t)value;
            if (count++ % 4)
                *out++ = (char)(bits >> (8 - 2 * count) % 8);
        } else if (text.data[i] == '=') {
            padding++;
        } else if (text.data[i] != '\n' && text.data[i] != '\r') {
            return false;
        }
    }
    bytes->size = (size_t)(out - bytes->data);
    return count % 4 != 1 && (!padding || padding == (4 - count % 4) % 4);
}

bool ph_add_big_endian_decimal(ph_str bytes, int32_t scale, ph_buf *number)
{
    if (bytes.size == 0)
        return false;
    bool negative = (uint8_t)bytes.data[0] >= 0x80;
    uint8_t sign = negative ? 0xff : 0;
    uint8_t reversed[sizeof(ph_uint256)];
    while (bytes.size > sizeof reversed && (uint8_t)bytes.data[0] == sign)
        bytes = (ph_str){bytes.data + 1, bytes.size - 1};
    if (bytes.size > sizeof reversed || (negative && (uint8_t)bytes.data[0] < 0x80))
        return false;
    for (size_t i = 0; i < bytes.size; i++)
        reversed[i] = (uint8_t)bytes.data[bytes.size - 1 - i];

    ph_uint256 magnitude;
    ph_magnitude_of(reversed, bytes.size, negative, &magnitude);
    ph_add_scaled(number, negative, magnitude, scale);
    return true;
}
