add_library(inlog STATIC
  base/check.cc
  base/errors.cc
  base/names.cc
  base/types.cc
  env/disk.cc
  env/files.cc
  env/posix_scheduler.cc
  env/reservation.cc
  env/runtime.cc
  env/scoped_runtime.cc
)
add_library(inlog::inlog ALIAS inlog)
inlog_strict(inlog)
set_target_properties(inlog PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(inlog PRIVATE -fno-semantic-interposition)
target_include_directories(inlog
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(inlog
  PUBLIC absl::status absl::statusor absl::time
  PRIVATE absl::cleanup absl::cord absl::flat_hash_map absl::str_format absl::strings
          PkgConfig::inlog_isal RocksDB::rocksdb-shared Threads::Threads)

add_subdirectory(testing)
