#include "engine_base.h"

#include "base/formatted.h"
#include "env/posix/disk.h"
#include "metrics/metrics.h"
#include "snapshot/publisher.h"

namespace inlog::internal {

EngineBase::EngineBase(const std::shared_ptr<EngineContext>& context)
    : ClientCluster(Client(context, context->runtime), context), context_(context) {}

void EngineBase::ReportOpened() {
  context_->reporter.Report(
      {.kind = Event::Kind::kOpened,
       .message = Formatted("%s is open%s (brokers: %d, topics: %d)", context_->options.directory,
                            context_->options.read_only ? " read-only" : "", Brokers().size(),
                            context_->reader().ListTopics().size())});
}

absl::Status EngineBase::Backup(const std::string& directory, const ProgressCallback& on_progress) {
  return Guarded([&] { return internal::Backup(*NewOperationContext(), directory, on_progress); });
}

absl::StatusOr<VerifyReport> EngineBase::Verify(const VerifyOptions& options) {
  return Guarded([&] { return internal::Verify(*NewOperationContext(), options); });
}

absl::StatusOr<TransferReport> EngineBase::Export(const TopicPartition& partition,
                                                  const std::string& directory,
                                                  const ProgressCallback& on_progress) {
  return Guarded(
      [&] { return internal::Export(*NewOperationContext(), partition, directory, on_progress); });
}

std::vector<BrokerDescription> EngineBase::DescribeBrokers() {
  return guard().in_child_process() ? std::vector<BrokerDescription>() : Brokers();
}

EngineMetrics EngineBase::Metrics() {
  if (!guard().status().ok()) return {.healthy = false};
  return Measure(*context_, Brokers(), FirstFailure().ok());
}

absl::Status EngineBase::Health() const {
  INLOG_RETURN_IF_ERROR(guard().status());
  return FirstFailure();
}

std::vector<Event> EngineBase::RecentEvents(absl::LogSeverity severity_min) const {
  return guard().in_child_process() ? std::vector<Event>()
                                    : context_->reporter.recent(severity_min);
}

std::unique_ptr<OperationContext> EngineBase::NewOperationContext(bool in_place) {
  Env env{context_->runtime, context_->env.disk, context_->env.on_rare_path};
  std::shared_ptr<Disk> source = env.disk;
  // With real files the operation gets its own Disk objects, so it does not use the engine's
  // budget.
  if (context_->env.changes != nullptr || context_->options.read_only) {
    env.disk = in_place ? NewDataDirectoryDisk(context_->env.scheduler, context_->options.directory,
                                               context_->options.broker_directories,
                                               context_->options.allow_network_filesystem)
                        : NewPosixDisk(context_->env.scheduler);
    source = NewReadOnlyPosixDisk(context_->env.scheduler);
  }
  auto operation = std::make_unique<OperationContext>(std::move(env), source, [this, source] {
    absl::StatusOr<ClusterSnapshot> snapshot = TakeSnapshot();
    if (snapshot.ok() && snapshot->live) snapshot->disk = source;
    return snapshot;
  });
  if (context_->options.read_only) operation->lag = kPublishLagMax;
  return operation;
}

}  // namespace inlog::internal
