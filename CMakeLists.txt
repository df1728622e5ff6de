cmake_minimum_required(VERSION 3.18)
project(pubhouse VERSION 0.3.0 LANGUAGES C
        DESCRIPTION "Streams messages from Google Pub/Sub into ClickHouse")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

option(BUILD_TESTING "Build the unit tests (needs Check)" ON)
option(PUBHOUSE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PUBHOUSE_WERROR "Treat compiler warnings as errors" OFF)
option(PUBHOUSE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE PH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes)
if(PUBHOUSE_WERROR)
  add_compile_options(-Werror)
endif()
if(PUBHOUSE_SANITIZE OR PUBHOUSE_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PUBHOUSE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Assertions stay on in every build: a crash loses no message, but a wrong state might.
add_compile_options(-UNDEBUG -fstack-protector-strong -fstack-clash-protection -fPIE)
add_compile_options(-fno-plt) # all is bound at the start anyway
add_link_options(-pie LINKER:-z,relro,-z,now)
if(CMAKE_BUILD_TYPE MATCHES "Rel" AND NOT PUBHOUSE_SANITIZE AND NOT PUBHOUSE_FUZZ)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2) # it needs the optimiser
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT PUBHOUSE_SANITIZE AND NOT PUBHOUSE_FUZZ)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
include_directories(include)

add_subdirectory(src)
add_subdirectory(config)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(PUBHOUSE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
