add_library(inlog STATIC
  base/check.cc
  base/errors.cc
  base/names.cc
  base/types.cc
  base/units.cc
  format/batch_filter.cc
  format/codec.cc
  format/crc32c.cc
  format/headers_view.cc
  format/marker.cc
  format/murmur2.cc
  format/record_batch.cc
  format/record_encoder.cc
  format/serde.cc
  common/callback_threads.cc
  common/disk_budget.cc
  common/event.cc
  common/out_of_memory_stop.cc
  common/reporter.cc
  common/worker.cc
  env/channel.cc
  env/disk.cc
  env/disk_watch.cc
  env/files.cc
  env/futex_mutex.cc
  env/held_writes.cc
  env/huge_pages.cc
  env/overlay_disk.cc
  env/page_check.cc
  env/posix/bounded_call.cc
  env/posix/disk.cc
  env/posix/file.cc
  env/posix/lock.cc
  env/posix/mapped_appender.cc
  env/posix/permissions.cc
  env/posix/process.cc
  env/posix/scheduler.cc
  env/posix/socket.cc
  env/posix/unsynced_writes.cc
  env/reservation.cc
  env/rocksdb/background_env.cc
  env/rocksdb/database.cc
  env/rocksdb/file_system.cc
  env/rocksdb/logs.cc
  env/rocksdb/process_state.cc
  env/rocksdb/salvage.cc
  env/rocksdb/store.cc
  env/runtime.cc
  env/scoped_runtime.cc
  env/store_rows.cc
  env/synced_lengths.cc
  env/watched_disk.cc
  log/batch_scanner.cc
  log/cursor.cc
  log/epoch_table.cc
  log/file_names.cc
  log/footprint.cc
  log/index.cc
  log/journal_file.cc
  log/journal_format.cc
  log/log.cc
  log/log_contents.cc
  log/log_directory.cc
  log/log_start_file.cc
  log/lookup.cc
  log/recovery.cc
  log/recovery_point_file.cc
  log/retention.cc
  log/segment.cc
  log/segment_writer.cc
  log/staged_segment.cc
  log/stale_recovery_point.cc
  log/torn_tail.cc
  log/transaction_files.cc
  log/transaction_table.cc
  log/truncation.cc
  metadata/backup_files.cc
  metadata/broker_home.cc
  metadata/directory_format.cc
  metadata/layout.cc
  metadata/mirrored_store.cc
  metadata/setting_units.cc
  metadata/store_copy.cc
  metadata/topic_config.cc
  broker/broker.cc
  broker/broker_writer.cc
  broker/checkpointer.cc
  broker/disk_health.cc
  broker/healing.cc
  broker/journaled_store.cc
  broker/log_syncer.cc
  broker/partition.cc
  broker/partition_writes.cc
  broker/pending_deletion.cc
  broker/pending_write.cc
  broker/readable_partition.cc
  broker/replica.cc
  broker/replica_fetcher.cc
  broker/replica_set.cc
  broker/shared_journal.cc
  controller/broker_manager.cc
  controller/broker_set.cc
  controller/catalog.cc
  controller/cluster_state.cc
  controller/election.cc
  controller/partition_state_manager.cc
  controller/placement.cc
  controller/replica_manager.cc
  controller/scrubber.cc
  controller/topic.cc
  controller/topic_manager.cc
  cleaner/cleaner.cc
  cleaner/key_map.cc
  cleaner/replica_cleaning.cc
  cleaner/segment_compactor.cc
  coordinator/assignors.cc
  coordinator/group.cc
  coordinator/group_coordinator.cc
  coordinator/group_handover.cc
  coordinator/id_claims.cc
  coordinator/live_transaction.cc
  coordinator/marker_writer.cc
  coordinator/offset_store.cc
  coordinator/stuck_records.cc
  coordinator/subscription.cc
  coordinator/transaction_coordinator.cc
  core/core.cc
  core/engine_context.cc
  client/admin.cc
  client/client.cc
  client/consumer/consumer.cc
  client/consumer/consumer_coordinator.cc
  client/consumer/fetch_state.cc
  client/consumer/fetcher.cc
  client/consumer/poll_each.cc
  client/consumer/wakeup.cc
  client/contract.cc
  client/engine_life_cycle.cc
  client/group_description.cc
  client/guards/call_guard.cc
  client/guards/guarded_admin.cc
  client/guards/guarded_consumer.cc
  client/producer/batch_writer.cc
  client/producer/blocking_append.cc
  client/producer/producer.cc
  client/producer/record_accumulator.cc
  client/producer/send_failures.cc
  client/producer/transaction.cc
  client/producer/transaction_manager.cc
  client/topic_differences.cc
  attach/guest/admin.cc
  attach/guest/attachment.cc
  attach/guest/consumer.cc
  attach/guest/holder_follower.cc
  attach/guest/holder_link.cc
  attach/guest/producer.cc
  attach/guest/remote_consumer.cc
  attach/guest/remote_producer.cc
  attach/guest/send_buffer.cc
  attach/guest/transactions.cc
  attach/holder/call_server.cc
  attach/holder/guest_server.cc
  attach/holder/guest_session.cc
  attach/holder/hosted_consumer.cc
  attach/holder/hosted_producer.cc
  attach/holder/notices.cc
  attach/open.cc
  attach/reach_directory.cc
  attach/records.cc
  snapshot/capture.cc
  snapshot/live_file.cc
  snapshot/loader.cc
  snapshot/log_view.cc
  snapshot/poller.cc
  snapshot/publisher.cc
  snapshot/snapshot.cc
  snapshot/snapshot_cluster.cc
  snapshot/snapshot_partition.cc
  metrics/metrics.cc
  metrics/prometheus.cc
  ops/backup.cc
  ops/backup_destination.cc
  ops/difference.cc
  ops/dump.cc
  ops/earlier_backup.cc
  ops/export.cc
  ops/import.cc
  ops/kafka_segment.cc
  ops/log_builder.cc
  ops/metadata_recovery.cc
  ops/operation_context.cc
  ops/partition_reader.cc
  ops/repair.cc
  ops/rows_from_logs.cc
  ops/salvage.cc
  ops/segment_check.cc
  ops/store_backup.cc
  ops/store_check.cc
  ops/store_repair.cc
  ops/transfer.cc
  ops/unknown_logs.cc
  ops/verify.cc
  listener/commit_timer.cc
  listener/dead_letters.cc
  listener/failure.cc
  listener/listener.cc
  listener/listener_state.cc
  listener/member.cc
  listener/partition_worker.cc
  mirror/copier.cc
  mirror/mirror.cc
  mirror/progress.cc
  mirror/target_topic.cc
  engine.cc
  engine_base.cc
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
set_source_files_properties(broker/partition_writes.cc client/producer/producer.cc client/producer/record_accumulator.cc
  PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(inlog
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(inlog
  PUBLIC absl::log_severity absl::status absl::statusor absl::time
  PRIVATE absl::any_invocable absl::cleanup absl::cord absl::flat_hash_map absl::inlined_vector
          absl::int128 absl::str_format absl::strings
          PkgConfig::inlog_codecs PkgConfig::inlog_isal PkgConfig::inlog_re2
          RocksDB::rocksdb-shared Threads::Threads)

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
