#include "scalar.h"

#include "address.h"
#include "datetime.h"
#include "enum.h"
#include "floats.h"
#include "integer.h"

static const struct {
    ph_scalar_encoder *encode;
    const char *expectation;
} families[PH_TYPE_STRING] = {
    [PH_TYPE_INT] = {ph_encode_integer, "a whole number"},
    [PH_TYPE_UINT] = {ph_encode_integer, "a whole number"},
    [PH_TYPE_FLOAT] = {ph_encode_float64, "a number"},
    [PH_TYPE_DECIMAL] = {ph_encode_decimal, "a number"},
    [PH_TYPE_BOOL] = {ph_encode_bool, "true or false"},
    [PH_TYPE_ENUM] = {ph_encode_enum, "the name or value of a member"},
    [PH_TYPE_DATE] = {ph_encode_date, "a date"},
    [PH_TYPE_DATETIME] = {ph_encode_datetime, "a timestamp or an epoch number"},
    [PH_TYPE_TIME] = {ph_encode_time, "a time or a number of seconds"},
    [PH_TYPE_UUID] = {ph_encode_uuid, "a UUID"},
    [PH_TYPE_IPV4] = {ph_encode_ipv4, "an IPv4 address"},
    [PH_TYPE_IPV6] = {ph_encode_ipv6, "an IP address"},
};

ph_scalar_encoder *ph_scalar_encoder_of(const ph_type *type)
{
    if (type->kind == PH_TYPE_FLOAT && type->size < sizeof(double))
        return ph_encode_float32;
    return families[type->kind].encode;
}

void ph_scalar_zero(const ph_type *type, char *out)
{
    if (type->kind == PH_TYPE_ENUM)
        memcpy(out, &type->members[0].value, type->size);
    else
        memset(out, 0, type->size);
}

const char *ph_scalar_expectation(const ph_type *type)
{
    return families[type->kind].expectation;
}
