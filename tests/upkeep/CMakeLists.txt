target_sources(inlog_tests PRIVATE
  backup_test.cc
  kafka_files_test.cc
  live_verify_test.cc
  metadata_repair_test.cc
  metrics_test.cc
  repair_test.cc
)
