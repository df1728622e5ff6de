#pragma once

#include "pubhouse/values/calendar.h"
