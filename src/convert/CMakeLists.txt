add_library(ph_convert STATIC)
target_link_libraries(ph_convert PUBLIC ph_base)

# The JSON scanner, and the converter that is compiled from a schema.
target_sources(ph_convert PRIVATE fields.c json.c json_text.c stops.c)
target_sources(ph_convert PRIVATE compile.c containers.c encoder.c leaves.c map.c metadata.c
                                  nested.c refusal.c row.c variant.c)

# Types and schemas, then the values of the fixed-width types.
target_sources(ph_convert PRIVATE schema.c sql_text.c type.c type_names.c type_parameters.c zone.c)
target_sources(ph_convert PRIVATE address.c calendar.c enum.c float.c integer.c number.c scalar.c
                                  time.c)
