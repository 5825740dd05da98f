target_sources(inlog_tests PRIVATE budget_test.cc compaction_test.cc election_test.cc
  future_timestamps_test.cc growth_test.cc key_map_test.cc lost_disks_test.cc retention_test.cc
  replication_test.cc)
