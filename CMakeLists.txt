cmake_minimum_required(VERSION 3.25)

# A parent project without a version of its own would take ours as CMAKE_PROJECT_VERSION.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(inlog_version VERSION 0.1.0)
endif()
project(inlog ${inlog_version} LANGUAGES CXX
        DESCRIPTION "Kafka's model as a library inside your process")

include(tools/cmake/Options.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(inlog_isal REQUIRED IMPORTED_TARGET GLOBAL libisal)
pkg_check_modules(inlog_codecs REQUIRED IMPORTED_TARGET GLOBAL liblz4 libzstd snappy)
pkg_check_modules(inlog_re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(inlog_rdkafka IMPORTED_TARGET GLOBAL rdkafka>=2.0)
# The command line needs these. A parent project needs them only for the built-in connectors.
if(PROJECT_IS_TOP_LEVEL)
  set(inlog_needed REQUIRED)
endif()
find_package(nlohmann_json CONFIG QUIET ${inlog_needed})
find_package(simdjson CONFIG QUIET ${inlog_needed})
find_package(SQLite3 QUIET ${inlog_needed})
find_library(inlog_csv csv ${inlog_needed})

if(NOT PROJECT_IS_TOP_LEVEL)
  # A parent builds only the libraries that it links, and gets no warnings from our headers.
  add_subdirectory(engine EXCLUDE_FROM_ALL SYSTEM)
  return()
endif()

add_subdirectory(engine)
include(tools/cmake/Page.cmake)
add_subdirectory(tools/cli)
add_subdirectory(tools/bench)
include(tools/cmake/Install.cmake)
include(tools/cmake/Manuals.cmake)
if(INLOG_REFERENCE)
  include(tools/cmake/Reference.cmake)
endif()
include(tools/cmake/Package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
if(CMAKE_UNITY_BUILD)
  inlog_unite_folders(${PROJECT_SOURCE_DIR})
endif()
