#pragma once

#include "pubhouse/base/memory.h"
