find_package(benchmark CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)

# A file in rows/ registers its own rows.
file(GLOB rows CONFIGURE_DEPENDS rows/*.cc)
if(NOT TARGET inlog::kafka)
  list(FILTER rows EXCLUDE REGEX "/kafka\\.cc$")
endif()
add_executable(inlog_bench_suite
  fixtures.cc floors.cc jvm_peers.cc main.cc peers.cc plot.cc report.cc ${rows})
inlog_strict(inlog_bench_suite)
# Each row has names of its own.
set_target_properties(inlog_bench_suite PROPERTIES UNITY_BUILD OFF)
add_dependencies(inlog_bench_suite inlog_cli)
set_source_files_properties(rows/cli.cc rows/shapes.cc
  PROPERTIES COMPILE_DEFINITIONS INLOG_PROGRAM="$<TARGET_FILE:inlog_cli>")
target_include_directories(inlog_bench_suite PRIVATE .)
target_link_libraries(inlog_bench_suite PRIVATE
  inlog::inlog inlog::testing absl::cleanup absl::flags absl::flags_parse absl::str_format
  benchmark::benchmark PkgConfig::inlog_codecs PkgConfig::inlog_isal RocksDB::rocksdb-shared SQLite::SQLite3
  Threads::Threads $<TARGET_NAME_IF_EXISTS:inlog::kafka> $<TARGET_NAME_IF_EXISTS:PkgConfig::inlog_rdkafka>)
