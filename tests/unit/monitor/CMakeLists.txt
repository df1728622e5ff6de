add_unit_tests(monitor SOURCES test_metrics.c LIBRARIES ph_monitor)
