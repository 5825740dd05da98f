find_package(benchmark CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

# The tests use it too.
add_library(inlog_nexmark STATIC nexmark/nexmark.cc)
inlog_strict(inlog_nexmark)
target_include_directories(inlog_nexmark PUBLIC nexmark)
target_link_libraries(inlog_nexmark PUBLIC inlog::inlog PRIVATE inlog::testing SQLite::SQLite3)

# A file in rows/ registers its own rows.
file(GLOB rows CONFIGURE_DEPENDS rows/*.cc)
if(NOT TARGET inlog::kafka)
  list(FILTER rows EXCLUDE REGEX "/kafka\\.cc$")
endif()
add_executable(inlog_bench_suite
  event_stores.cc fixtures.cc floors.cc jvm_peers.cc keyed.cc main.cc peers.cc plot.cc report.cc ${rows})
inlog_strict(inlog_bench_suite)
# Each row has names of its own.
set_target_properties(inlog_bench_suite PROPERTIES UNITY_BUILD OFF)
add_dependencies(inlog_bench_suite inlog_cli)
set_source_files_properties(rows/cli.cc rows/shapes.cc
  PROPERTIES COMPILE_DEFINITIONS INLOG_PROGRAM="$<TARGET_FILE:inlog_cli>")
set_property(SOURCE rows/cli.cc APPEND PROPERTY
  COMPILE_DEFINITIONS KAFKA_CONNECT_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/connect/standalone")
target_include_directories(inlog_bench_suite PRIVATE .)
# This row compiles the engine's producer, so it gets the flags that engine/CMakeLists.txt gives that file.
get_target_property(engine_options inlog COMPILE_OPTIONS)
get_source_file_property(producer_options ${PROJECT_SOURCE_DIR}/engine/client/producer/producer.cc
  TARGET_DIRECTORY inlog COMPILE_OPTIONS)
set_source_files_properties(rows/guards.cc PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/engine
  COMPILE_OPTIONS "-fPIC;${engine_options};${producer_options}")
target_link_libraries(inlog_bench_suite PRIVATE
  inlog::inlog inlog::testing inlog_holder_process inlog_nexmark absl::cleanup absl::flags absl::flags_parse
  absl::str_format benchmark::benchmark PkgConfig::inlog_codecs PkgConfig::inlog_isal RocksDB::rocksdb-shared
  inlog::connect_file inlog::connect_sqlite SQLite::SQLite3 Threads::Threads ZLIB::ZLIB
  $<TARGET_NAME_IF_EXISTS:inlog::kafka> $<TARGET_NAME_IF_EXISTS:PkgConfig::inlog_rdkafka>)

# bench/rdkafka/compare runs it. It links the real library, and LD_LIBRARY_PATH swaps in the drop-in.
if(TARGET inlog_rdkafka_shared)
  add_executable(inlog_rdkafka_speed rdkafka/speed.cc)
  inlog_strict(inlog_rdkafka_speed)
  target_link_libraries(inlog_rdkafka_speed PRIVATE PkgConfig::inlog_rdkafka)
  add_dependencies(inlog_rdkafka_speed inlog_cli inlog_rdkafka_shared)
endif()
