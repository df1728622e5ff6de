add_library(ph_pipeline STATIC batcher.c dead_letters.c held.c index.c intake.c leases.c ledger.c
                               pipeline.c table.c table_converter.c verdict.c writer.c)
target_link_libraries(ph_pipeline PUBLIC ph_convert ph_base)
