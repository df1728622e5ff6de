/* Variant and Dynamic, where the value chooses the type.
 *
 * A Variant's members are ranked by how well each suits the value, and tried once in that order.
 * Once a member has refused a value that it would change, only those that keep all of it are left.
 */
#pragma once

#include "encoder.h"

encoder_write_fn variant_write, dynamic_write;
encoder_write_text_fn variant_write_text, dynamic_write_text;
