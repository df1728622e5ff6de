/* The source of `run`: inputSubscription. Its failed messages become dead letters. */
#pragma once

#include "pubhouse/service/source.h"

ph_message_source *ph_subscription_source_new(void);
