/* What each part takes of the settings. The results borrow their texts from `config`. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/pubsub.h"

ph_pubsub_settings cli_pubsub_settings(const ph_config *config);
