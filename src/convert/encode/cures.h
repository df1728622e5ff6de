/* The key of a column that would cure a fault. A key is named only if the value fits under it. */
#pragma once

#include "encoder.h"

/* As ph_refuse() and ph_refuse_text(), but they also look for the fault's `cure`. */
__attribute__((cold)) const char *ph_refuse_with_cure(ph_writer *writer, const ph_encoder *self,
                                                      ph_json_value value, const char *reason);
__attribute__((cold)) bool ph_refuse_text_with_cure(ph_writer *writer, const ph_encoder *self,
                                                    ph_str text, const char *reason);
