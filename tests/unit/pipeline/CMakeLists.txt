add_unit_tests(pipeline
  SOURCES instance.c messages.c rows.c schedule.c server.c storage.c subscription.c world.c
          suites.c test_batching.c test_failures.c test_races.c test_simulation.c
  LIBRARIES ph_pipeline)
