cmake_minimum_required(VERSION 3.25)
project(inlog VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Kafka's model as a library inside your process")

include(tools/cmake/Options.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(inlog_isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

add_subdirectory(engine)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
