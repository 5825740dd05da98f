# Unlike the tests, the workload is optimized as the library is: it runs for minutes.
add_library(inlog_scenario STATIC
  attaching/model.cc
  attaching/processes.cc
  attaching/roles.cc
  bank_model.cc
  bank_worker.cc
  features/admin.cc
  features/backups.cc
  features/bank.cc
  features/brokers.cc
  features/cleaning.cc
  features/client_faults.cc
  features/connectors.cc
  features/cut_tails.cc
  features/damage.cc
  features/disk_faults.cc
  features/groups.cc
  features/key_index.cc
  features/listeners.cc
  features/readers.cc
  features/share_groups.cc
  features/streams.cc
  features/topics.cc
  features/unclean_elections.cc
  features/writers.cc
  group_model.cc
  log_model.cc
  rare_paths.cc
  replica_files.cc
  run.cc
  scenario.cc
)
inlog_strict(inlog_scenario)
target_include_directories(inlog_scenario PUBLIC .. ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_scenario PUBLIC inlog::testing absl::str_format absl::strings)
set_source_files_properties(rare_paths.cc
  PROPERTIES COMPILE_DEFINITIONS INLOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(inlog_sweep sweep.cc)
inlog_strict(inlog_sweep)
target_link_libraries(inlog_sweep PRIVATE inlog_scenario absl::flags absl::flags_parse)

target_sources(inlog_tests PRIVATE
  cleaning_hazards_test.cc commit_path_test.cc hazards_test.cc hung_disk_test.cc journal_test.cc
  replication_hazards_test.cc scenario_test.cc)
target_link_libraries(inlog_tests PRIVATE inlog_scenario)
add_dependencies(inlog_tests inlog_sweep)
set_source_files_properties(scenario_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_SWEEP="$<TARGET_FILE:inlog_sweep>")
