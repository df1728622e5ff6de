pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(TLS REQUIRED IMPORTED_TARGET openssl)

add_library(ph_grpc STATIC)
add_sources_of_folder(ph_grpc)
target_link_libraries(ph_grpc PUBLIC ph_base ph_credentials PkgConfig::NGHTTP2 PkgConfig::TLS)
