#pragma once

#include "pubhouse/convert/single_values.h"
