#include "pubhouse/values/base64.h"

#include "pubhouse/values/number.h"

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
