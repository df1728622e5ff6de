/* What every part uses. The rest of base/ is included by those who need it.
 *
 * Two conventions hold in all parts. A module's struct is its own, except for plain data that the
 * modules of one folder work on together, whose header says who writes which members. And code
 * decides by data, and makes words last: a caller that acts on the cause of a failure gets an enum
 * or a ph_outcome. */
#pragma once

#include "pubhouse/base/bytes.h"
#include "pubhouse/base/clock.h"
#include "pubhouse/base/error.h"
#include "pubhouse/base/log.h"
#include "pubhouse/base/macros.h"
#include "pubhouse/base/memory.h"
#include "pubhouse/base/text.h"
