/* Float64, Float32 and BFloat16. Text is what Java's Double.valueOf takes, or inf, infinity or nan
 * in any letter case. It is rounded once and correctly. */
#pragma once

#include "scalar.h"

ph_scalar_encoder ph_encode_float64, ph_encode_float32; /* the second is also for BFloat16 */

/* Takes what needs only one rounding, and that is most of what programs print. */
PH_MUST_CHECK bool ph_quick_float64(const ph_number *number, double *result);
/* Of any JSON number. */
double ph_nearest_float64(ph_str number);

const char *ph_put_float(const ph_type *type, double real, char *out);
