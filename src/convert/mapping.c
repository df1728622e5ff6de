#include "pubhouse/convert/mapping.h"

const char *const ph_epoch_unit_words[] = {
[PH_EPOCH_AUTO] = "auto", [PH_EPOCH_S] = "s", [PH_EPOCH_MS] = "ms", [PH_EPOCH_US] = "us", [PH_EPOCH_NS] = "ns", NULL,
};

const char *const ph_read_as_words[] = {
[PH_AS_IS] = "", [PH_AS_JSON] = "json", [PH_AS_BASE64] = "base64", [PH_AS_BASE64_DECIMAL] = "base64Decimal", [PH_AS_DURATION] = "duration", NULL,
};

const char *const ph_empty_string_words[] = {
[PH_EMPTY_STRING_VALUE] = "value", [PH_EMPTY_STRING_MISSING] = "missing", NULL,
};
