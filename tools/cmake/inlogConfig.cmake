# Read by find_package(inlog). The libraries are static, so a program links their dependencies too.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(RocksDB CONFIG)
find_dependency(PkgConfig)

pkg_check_modules(inlog_isal QUIET IMPORTED_TARGET libisal)
pkg_check_modules(inlog_codecs QUIET IMPORTED_TARGET liblz4 libzstd snappy)
pkg_check_modules(inlog_re2 QUIET IMPORTED_TARGET re2)
if(NOT inlog_isal_FOUND OR NOT inlog_codecs_FOUND OR NOT inlog_re2_FOUND)
  set(inlog_FOUND FALSE)
  set(inlog_NOT_FOUND_MESSAGE "inlog needs libisal, liblz4, libzstd, re2 and snappy from pkg-config")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/inlogTargets.cmake)

# inlog::kafka and inlog::rdkafka are there if librdkafka is, both here and where inlog was built.
pkg_check_modules(inlog_rdkafka QUIET IMPORTED_TARGET rdkafka>=2.0)
if(inlog_rdkafka_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/inlogKafkaTargets.cmake OPTIONAL)
  include(${CMAKE_CURRENT_LIST_DIR}/inlogRdkafkaTargets.cmake OPTIONAL)
  if(TARGET inlog::rdkafka)
    # It takes the headers of the librdkafka on this machine, and not its library.
    set_property(TARGET inlog::rdkafka APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${inlog_rdkafka_INCLUDE_DIRS})
  endif()
endif()

# inlog::connect_file needs simdjson and libcsv, and inlog::connect_sqlite needs SQLite as well.
find_package(simdjson CONFIG QUIET)
find_package(SQLite3 QUIET)
if(simdjson_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/inlogFileTargets.cmake)
  if(SQLite3_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/inlogSqliteTargets.cmake)
  endif()
endif()
