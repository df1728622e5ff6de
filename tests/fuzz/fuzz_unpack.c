/* Any bytes unpack within the limit or give an error, and the outcome depends neither on the
 * room that the output starts with nor on what the unpacker has seen before. */
#include "pubhouse/records/compression.h"

#include <stdlib.h>

#define LIMIT (256 * PH_KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void unpack(ph_codec codec, ph_str packed)
{
    static ph_unpacker *used;
    static ph_buf roomy;
    if (!used)
        used = ph_unpacker_new();
    ph_unpacker *fresh = ph_unpacker_new();
    ph_buf tight = {0};
    ph_error error;

    roomy.size = 0;
    ph_buf_reserve(&roomy, LIMIT);
    bool good = ph_unpack(fresh, codec, packed, LIMIT, &tight, &error) == PH_UNPACKED;
    require(good || (tight.size == 0 && strstr(error.text, "cannot unpack ")));
    require(tight.size <= LIMIT && tight.capacity <= LIMIT + 1);
    require(good == (ph_unpack(used, codec, packed, LIMIT, &roomy, &error) == PH_UNPACKED));
    require(ph_str_equal(ph_buf_str(&tight), ph_buf_str(&roomy)));
    ph_buf_done(&tight);
    ph_unpacker_free(fresh);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ph_str packed = {(const char *)data, size};
    ph_codec codec = ph_codec_of(packed);
    if (codec != PH_CODEC_NONE) {
        unpack(codec, packed);
    } else {
        unpack(PH_CODEC_RAW_DEFLATE, packed);
        unpack(PH_CODEC_RAW_SNAPPY, packed);
    }
    return 0;
}
