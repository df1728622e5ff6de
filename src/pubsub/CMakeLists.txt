add_subdirectory(credentials)

pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(TLS REQUIRED IMPORTED_TARGET openssl)

add_library(ph_pubsub STATIC acker.c call.c connection.c endpoint.c feed.c id_list.c letters.c
                             link.c proto.c publisher.c service.c status.c stream.c subscriber.c)
target_link_libraries(ph_pubsub PUBLIC ph_base ph_credentials
                                PRIVATE PkgConfig::NGHTTP2 PkgConfig::TLS)
