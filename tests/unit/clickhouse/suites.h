#pragma once

#include "runner.h"

Suite *ddl_suite(void);
Suite *replies_suite(void);
Suite *write_path_suite(void);
