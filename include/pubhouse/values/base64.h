/* Base64, and the decimals that Kafka Connect and Debezium write in it. */
#pragma once

#include "pubhouse/base.h"
#include "pubhouse/base/base64.h"
#include "pubhouse/values/number.h"
