add_library(inlog STATIC
  base/check.cc
  base/errors.cc
  base/names.cc
  base/types.cc
  format/batch_filter.cc
  format/codec.cc
  format/crc32c.cc
  format/headers_view.cc
  format/marker.cc
  format/murmur2.cc
  format/record_encoder.cc
  format/serde.cc
  env/disk.cc
  env/disk_budget.cc
  env/disk_watch.cc
  env/files.cc
  env/futex_mutex.cc
  env/held_writes.cc
  env/huge_pages.cc
  env/mapped_appender.cc
  env/page_check.cc
  env/posix_disk.cc
  env/posix_file.cc
  env/posix_lock.cc
  env/posix_permissions.cc
  env/posix_scheduler.cc
  env/reporter.cc
  env/reservation.cc
  env/rocksdb_database.cc
  env/rocksdb_file_system.cc
  env/rocksdb_logs.cc
  env/rocksdb_salvage.cc
  env/rocksdb_store.cc
  env/runtime.cc
  env/scoped_runtime.cc
  env/shadow_disk.cc
  env/store_rows.cc
  env/synced_lengths.cc
  env/unsynced_writes.cc
  env/watched_disk.cc
  env/worker.cc
  log/batch_scanner.cc
  log/cursor.cc
  log/epoch_table.cc
  log/file_names.cc
  log/footprint.cc
  log/index.cc
  log/journal_file.cc
  log/journal_format.cc
  log/key_map.cc
  log/log.cc
  log/log_contents.cc
  log/log_directory.cc
  log/log_start_file.cc
  log/lookup.cc
  log/mark_file.cc
  log/recovery.cc
  log/retention.cc
  log/segment.cc
  log/segment_compactor.cc
  log/segment_writer.cc
  log/staged_segment.cc
  log/stale_mark.cc
  log/torn_tail.cc
  log/transaction_files.cc
  log/transaction_table.cc
  log/truncation.cc
  metadata/directory_format.cc
  metadata/layout.cc
  metadata/mirrored_store.cc
  metadata/store_copy.cc
  metadata/topic_config.cc
  broker/broker.cc
  broker/broker_writer.cc
  broker/cleaning.cc
  broker/doom.cc
  broker/flusher.cc
  broker/follower.cc
  broker/healing.cc
  broker/partition.cc
  broker/partition_writes.cc
  broker/pending_write.cc
  broker/replica.cc
  broker/replica_set.cc
  broker/shared_journal.cc
  controller/broker_manager.cc
  controller/broker_set.cc
  controller/catalog.cc
  controller/cleaner.cc
  controller/cluster_state.cc
  controller/election.cc
  controller/placement.cc
  controller/replica_manager.cc
  controller/scrubber.cc
  controller/supervisor.cc
  controller/topic.cc
  controller/topic_manager.cc
  coordinator/assignors.cc
  coordinator/coordinator.cc
  coordinator/group.cc
  coordinator/live_transaction.cc
  coordinator/marker_writer.cc
  coordinator/offset_store.cc
  coordinator/subscription.cc
  coordinator/transaction_coordinator.cc
  client/admin.cc
  client/batch_writer.cc
  client/blocking_append.cc
  client/consumer.cc
  client/contract.cc
  client/core.cc
  client/doorbell.cc
  client/feed.cc
  client/fetcher.cc
  client/membership.cc
  client/producer.cc
  client/router.cc
  client/send_failures.cc
  client/send_queue.cc
  client/transaction.cc
  client/transactor.cc
  view/capture.cc
  view/live_file.cc
  view/log_view.cc
  view/observer.cc
  view/picture.cc
  view/publisher.cc
  view/reflection.cc
  view/spectator.cc
  upkeep/backup.cc
  upkeep/difference.cc
  upkeep/export.cc
  upkeep/log_builder.cc
  upkeep/metrics.cc
  upkeep/partition_reader.cc
  upkeep/prometheus.cc
  upkeep/salvage.cc
  upkeep/segment_check.cc
  upkeep/store_check.cc
  upkeep/transfer.cc
  upkeep/unknown_logs.cc
  upkeep/verify.cc
  upkeep/work.cc
  engine.cc
  offline/dump.cc
  offline/import.cc
  offline/kafka_segment.cc
  offline/metadata_recovery.cc
  offline/repair.cc
  offline/rows_from_logs.cc
  offline/store_repair.cc
  listener/board.cc
  listener/dead_letters.cc
  listener/failure.cc
  listener/lane.cc
  listener/listener.cc
  listener/member.cc
  listener/pacer.cc
  mirror/copier.cc
  mirror/mirror.cc
  mirror/progress.cc
  mirror/target_topic.cc
)
add_library(inlog::inlog ALIAS inlog)
inlog_strict(inlog)
set_target_properties(inlog PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(inlog PRIVATE -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Or a prefetch for writing only shares the line, and the store must still ask to own it.
  target_compile_options(inlog PRIVATE -mprfchw)
endif()
# Loading as one vector what was just stored in parts stalls, for a tenth of a small append's time.
set_source_files_properties(broker/partition_writes.cc client/producer.cc client/send_queue.cc
  PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(inlog
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(inlog
  PUBLIC absl::status absl::statusor absl::time
  PRIVATE absl::any_invocable absl::cleanup absl::cord absl::flat_hash_map absl::inlined_vector
          absl::str_format absl::strings
          PkgConfig::inlog_codecs PkgConfig::inlog_isal RocksDB::rocksdb-shared Threads::Threads)

if(PROJECT_IS_TOP_LEVEL)
  # Halves the time to compile. None of our own headers, so that editing one does not rebuild this.
  target_compile_options(inlog PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
  target_precompile_headers(inlog PRIVATE
    <algorithm> <atomic> <deque> <functional> <list> <map> <memory> <mutex> <optional> <set> <span>
    <string> <vector> <absl/functional/any_invocable.h> <absl/functional/function_ref.h>
    <absl/status/statusor.h> <absl/strings/str_format.h> <absl/time/time.h>)
endif()

add_subdirectory(streams)
add_subdirectory(testing)
if(inlog_rdkafka_FOUND)
  add_subdirectory(kafka)
endif()
