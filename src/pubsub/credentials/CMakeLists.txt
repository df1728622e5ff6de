pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)

add_library(ph_credentials STATIC credentials.c external.c fields.c flow.c impersonation.c oauth.c
                                  reply.c service_account.c)
target_link_libraries(ph_credentials PUBLIC ph_base PRIVATE PkgConfig::JANSSON PkgConfig::CRYPTO)
