add_library(inlog_testing STATIC
  baton_scheduler.cc
  disk_faults.cc
  failure.cc
  file_image.cc
  file_tree.cc
  harness.cc
  journal_store.cc
  killable_client.cc
  memory_disk.cc
  mount.cc
  read_topic.cc
  scope.cc
  seeds.cc
  simulation.cc
  test_cluster.cc
  trace.cc
  watchdog.cc
  world.cc
)
add_library(inlog::testing ALIAS inlog_testing)
inlog_strict(inlog_testing)
set_target_properties(inlog_testing PROPERTIES EXPORT_NAME testing POSITION_INDEPENDENT_CODE ON)
target_include_directories(inlog_testing PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(inlog_testing
  PUBLIC inlog::inlog
  PRIVATE absl::cleanup absl::str_format absl::strings PkgConfig::inlog_isal Threads::Threads)
