/* The inside of a document, for the parts that scan it. */
#pragma once

#include "pubhouse/document.h"
#include "scanner.h"

struct ph_document {
    ph_json json;
};
