#include "pubhouse/base/base64.h"

#include "pubhouse/base/text.h"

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

static void encode(ph_buf *out, ph_str bytes, const char *alphabet, bool pads)
{
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = PH_MIN(bytes.size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)(uint8_t)bytes.data[at + i] << (16 - 8 * i);
        char group[] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++)
            group[i] = alphabet[bits >> (18 - 6 * i) & 0x3f];
        ph_buf_add(out, group, pads ? sizeof group : count + 1);
    }
}

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

void ph_buf_add_base64(ph_buf *out, ph_str bytes)
{
    encode(out, bytes, LETTERS_AND_DIGITS "+/", true);
}

void ph_buf_add_base64url(ph_buf *out, ph_str bytes)
{
    encode(out, bytes, LETTERS_AND_DIGITS "-_", false);
}
