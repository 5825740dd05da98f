target_sources(inlog_tests PRIVATE
  changed_files_test.cc
  child.cc
  dead_disk_test.cc
  frozen_disk_test.cc
  full_disk_test.cc
  kill_bank_test.cc
  kill_point.cc
  kill_records_test.cc
  kill_topics_test.cc
  kill_upkeep_test.cc
  mappings_test.cc
  resources_test.cc
  small_disk.cc
  workload.cc
)
