#pragma once

#include "pubhouse/sql/alterations.h"
