/* What the records of a Protobuf message type look like. */
#pragma once

#include "model.h"
#include "pubhouse/records/message_schema.h"

/* The tree belongs to the model. */
const ph_shape *ph_pb_shape_of(ph_pb_model *model, const ph_pb_type *message);
