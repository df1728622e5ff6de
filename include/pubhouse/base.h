/* What every part uses. The rest of base/ is included by those who need it. */
#pragma once

#include "pubhouse/base/bytes.h"
#include "pubhouse/base/clock.h"
#include "pubhouse/base/error.h"
#include "pubhouse/base/log.h"
#include "pubhouse/base/macros.h"
#include "pubhouse/base/memory.h"
#include "pubhouse/base/text.h"
