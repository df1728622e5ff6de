add_subdirectory(credentials)
add_subdirectory(grpc)

add_library(ph_pubsub STATIC)
add_sources_of_folder(ph_pubsub)
target_link_libraries(ph_pubsub PUBLIC ph_grpc)
