// The root object of an engine that owns its directory.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/lock.h"
#include "cleaner/cleaner.h"
#include "controller/controller.h"
#include "coordinator/transaction_coordinator.h"
#include "core/engine_context.h"
#include "keys/key_indexer.h"
#include "share/share_coordinator.h"

namespace inlog::internal {

class RecordAccumulator;

// Owns the engine's parts and connects them. Later members use earlier ones. It relies on engine.cc
// to start and stop them.
struct Core final : EngineContext {
  Core(EngineOptions engine_options, Env engine_env);

  const ClusterReader& reader() const override { return *live_reader; }
  absl::Status CheckWritable() const override { return absl::OkStatus(); }

  // Writes the batches that Send has gathered.
  Worker sender{env.scheduler};
  // The metadata.
  MirroredStore store{env, reporter};
  // Before the controller, because partitions can wake it.
  KeyIndexer key_indexer{env, options.sync_interval};
  Controller controller{env, reporter, options, store};
  Cleaner cleaner{controller.cluster, controller.states};
  GroupCoordinator coordinator{env, reporter, store, controller.cluster.catalog};
  TransactionCoordinator transactions{env, reporter, store, controller.cluster.catalog,
                                      coordinator};
  ShareCoordinator shares{{env, reporter, controller.cluster.catalog, coordinator}, store};
  const std::unique_ptr<const ClusterReader> live_reader;

  // Kept here so that closing the engine can drain them, and so that an accumulator can finish
  // after its producer is destroyed.
  std::mutex accumulators_mutex;
  std::vector<std::shared_ptr<RecordAccumulator>> accumulators INLOG_GUARDED_BY(accumulators_mutex);
};

}  // namespace inlog::internal
