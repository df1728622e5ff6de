#include "pubhouse/compression.h"
