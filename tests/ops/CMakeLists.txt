target_sources(inlog_tests PRIVATE
  aborted_writes_test.cc
  backup_test.cc
  damage_sweep_test.cc
  deleted_records_test.cc
  incomplete_sources_test.cc
  incremental_backup_test.cc
  interrupted_compaction_test.cc
  kafka_files_test.cc
  live_verify_test.cc
  metadata_repair_test.cc
  metrics_test.cc
  repair_test.cc
  store_repair_test.cc
)
