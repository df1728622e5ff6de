file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_tests(types SOURCES ${sources} LIBRARIES ph_convert)
