#include "bench/trial.h"

#include <malloc.h>

#include <algorithm>
#include <optional>
#include <thread>

#include "bench/clients.h"
#include "bench/machine.h"
#include "bench/measurement.h"
#include "bench/monitor.h"
#include "bench/scratch_topics.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

constexpr int64_t kTickNs = 25'000'000;

// Takes a workload through its stages: the warm-up, the backlog, and the measurement. The counts
// of the clients go on from stage to stage, so the last check covers every record.
class Trial {
 public:
  Trial(Cluster& cluster, const Workload& workload, Watcher& watcher, const TrialOptions& options)
      : workload_(workload),
        watcher_(watcher),
        options_(options),
        free_bytes_min_(local() ? FreeBytes(options.directory) / 2 : 0),
        run_state_(workload.groups),
        clients_(cluster, workload, run_state_) {}

  absl::StatusOr<Measurement> Run() {
    INLOG_RETURN_IF_ERROR(clients_.SetUp(watcher_));
    if (workload_.warmup) INLOG_RETURN_IF_ERROR(WarmUp());
    const Tally warmup = Written();
    if (workload_.replay || workload_.backlog) INLOG_RETURN_IF_ERROR(clients_.StopReaders());
    if (workload_.backlog) INLOG_RETURN_IF_ERROR(BuildBacklog());
    return Measure(warmup);
  }

 private:
  bool local() const { return !options_.directory.empty(); }

  absl::Status WarmUp() {
    Begin("warm-up", *workload_.warmup);
    clients_.StartKeyReaders();
    INLOG_RETURN_IF_ERROR(Write(*workload_.warmup, workload_.rate, workload_.max_lag));
    INLOG_RETURN_IF_ERROR(clients_.StopKeyReaders());
    INLOG_RETURN_IF_ERROR(Sync());
    if (!watcher_.Interrupted()) INLOG_RETURN_IF_ERROR(Drain());
    return EndPreparation();
  }

  absl::Status BuildBacklog() {
    const Limit limit{.records = workload_.backlog};
    Begin("backlog", limit);
    INLOG_RETURN_IF_ERROR(Write(limit, std::nullopt, std::nullopt));
    INLOG_RETURN_IF_ERROR(Sync());
    return EndPreparation();
  }

  absl::Status EndPreparation() {
    if (watcher_.Interrupted()) return absl::CancelledError("interrupted");
    if (measured_.ran_out_of_disk) {
      return absl::ResourceExhaustedError("the " + stage_ + " took half of the free disk");
    }
    monitor_->Finish(measured_);
    return absl::OkStatus();
  }

  absl::StatusOr<Measurement> Measure(const Tally& warmup) {
    malloc_trim(0);  // Do not count memory that an earlier run has freed.
    const Tally before = Written();
    const int64_t cpu_before_ns = CpuTimeNs();
    Begin("", workload_.limit);
    int64_t reading_from_ns = workload_.backlog ? ReleaseReaders() : start_ns_;
    const int64_t looking_up_from_ns = run_state_.NowNs();
    clients_.StartKeyReaders();
    INLOG_RETURN_IF_ERROR(Write(workload_.limit, workload_.rate, workload_.max_lag));
    INLOG_RETURN_IF_ERROR(clients_.StopKeyReaders());
    measured_.looking_up_ns = run_state_.NowNs() - looking_up_from_ns;
    measured_.produced = Written().Since(before);
    if (measured_.produced.records == 0 && watcher_.Interrupted()) {
      return absl::CancelledError("interrupted");
    }
    INLOG_RETURN_IF_ERROR(Sync());
    if (workload_.replay) reading_from_ns = ReleaseReaders();
    INLOG_RETURN_IF_ERROR(Drain());
    measured_.cpu_ns = CpuTimeNs() - cpu_before_ns;
    measured_.elapsed_ns = run_state_.NowNs() - start_ns_;

    INLOG_RETURN_IF_ERROR(clients_.StopReaders());
    monitor_->Finish(measured_);
    measured_.backlog = before.Since(warmup);
    INLOG_RETURN_IF_ERROR(CloseReaders(warmup, reading_from_ns));
    return measured_;
  }

  void Begin(const char* stage, const Limit& limit) {
    stage_ = stage;
    measured_ = {};
    // Leaves the threads time to start.
    start_ns_ = run_state_.NowNs() + 1'000'000 + int64_t{200'000} * workload_.producers;
    monitor_.emplace(run_state_, watcher_, stage, start_ns_, limit.duration);
  }

  // Starts the readers that were held back, and returns the time.
  int64_t ReleaseReaders() {
    for (RunState::Group& group : run_state_.groups) group.draining = workload_.backlog.has_value();
    const int64_t now_ns = run_state_.NowNs();
    clients_.StartReaders();
    return now_ns;
  }

  absl::Status Write(const Limit& limit, std::optional<int64_t> rate,
                     std::optional<int64_t> max_lag) {
    const int64_t before = run_state_.produced;
    const int64_t duration_ns = absl::ToInt64Nanoseconds(limit.duration);
    clients_.StartWriters({start_ns_, limit.records, rate, max_lag});
    ThreadGroup& writing = clients_.writing();
    for (int64_t left_ns = duration_ns; !writing.Await(
             std::chrono::nanoseconds(left_ns > 0 ? std::min(left_ns, kTickNs) : kTickNs));) {
      const int64_t elapsed_ns = std::max<int64_t>(run_state_.NowNs() - start_ns_, 0);
      left_ns = duration_ns - elapsed_ns;
      if (local() && FreeBytes(options_.directory) < free_bytes_min_) {
        measured_.ran_out_of_disk = true;
      }
      if (left_ns > 0 && watcher_.Interrupted()) measured_.interrupted = true;
      if (left_ns <= 0 || measured_.ran_out_of_disk || measured_.interrupted) writing.Stop();
      ShowWriting(limit, absl::Nanoseconds(elapsed_ns), run_state_.produced - before);
      INLOG_RETURN_IF_ERROR(Observe());
    }
    INLOG_RETURN_IF_ERROR(writing.Join());
    for (const Writer& writer : clients_.writers()) {
      measured_.writing_ns = std::max(measured_.writing_ns, writer.end_ns() - start_ns_);
    }
    return absl::OkStatus();
  }

  // Shows the way to the limit that is nearer.
  void ShowWriting(const Limit& limit, absl::Duration elapsed, int64_t records) {
    const std::string activity = stage_.empty() ? "writing" : stage_;
    if (limit.records && static_cast<double>(records) / static_cast<double>(*limit.records) >=
                             absl::FDivDuration(elapsed, limit.duration)) {
      watcher_.Progress(activity + ", records", records, *limit.records);
    } else {
      watcher_.Progress(activity + ", ms",
                        absl::ToInt64Milliseconds(std::min(elapsed, limit.duration)),
                        absl::ToInt64Milliseconds(limit.duration));
    }
  }

  // Every stage ends with this, so that no stage pays for the pages that an earlier one left dirty.
  absl::Status Sync() {
    if (workload_.topic.durability == Durability::kPowerLoss) {
      measured_.synced_ns = measured_.writing_ns;
      return absl::OkStatus();
    }
    if (!local()) return absl::OkStatus();
    if (watcher_.Interrupted()) {
      measured_.interrupted = true;
      return absl::OkStatus();
    }
    const int64_t from_ns = run_state_.NowNs();
    ThreadGroup syncing;
    syncing.Start([this](const auto& /*stop*/) {
      INLOG_RETURN_IF_ERROR(SyncSegments(options_.directory));
      measured_.synced_ns = run_state_.NowNs() - start_ns_;
      return absl::OkStatus();
    });
    while (!syncing.Await(std::chrono::nanoseconds(kTickNs))) {
      watcher_.Progress("syncing, ms", (run_state_.NowNs() - from_ns) / 1'000'000, 0);
      INLOG_RETURN_IF_ERROR(Observe());
    }
    return syncing.Join();
  }

  // Waits for the consumers. Gives up without an error: the tallies then show what is missing.
  absl::Status Drain() {
    const int64_t first = run_state_.Consumed();
    const int64_t all = run_state_.produced;
    int64_t consumed = -1;
    int64_t progress_ns = 0;
    std::optional<int64_t> interrupted_ns;
    while (run_state_.Consumed() < all) {
      const int64_t now_ns = run_state_.NowNs();
      const int64_t before = std::exchange(consumed, run_state_.Consumed());
      if (consumed != before) progress_ns = now_ns;
      if (absl::Nanoseconds(now_ns - progress_ns) > options_.patience) break;
      if (!interrupted_ns && watcher_.Interrupted()) interrupted_ns = now_ns;
      if (interrupted_ns && absl::Nanoseconds(now_ns - *interrupted_ns) >= options_.grace) {
        measured_.interrupted = measured_.left_unread = true;
        break;
      }
      watcher_.Progress("reading the rest, records", consumed - first, all - first);
      INLOG_RETURN_IF_ERROR(Observe());
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return absl::OkStatus();
  }

  absl::Status CloseReaders(const Tally& warmup, int64_t reading_from_ns) {
    measured_.consumed.assign(run_state_.groups.size(), Tally().Since(warmup));
    for (const std::unique_ptr<Reader>& reader : clients_.readers()) {
      measured_.consumed[reader->group()].Merge(reader->tally());
      measured_.reading_ns = std::max(measured_.reading_ns, reader->end_ns() - reading_from_ns);
      INLOG_RETURN_IF_ERROR(reader->Close());
    }
    for (const KeyReader& reader : clients_.key_readers())
      measured_.lookups_found += reader.found();
    if (workload_.backlog && std::ranges::none_of(run_state_.groups, &RunState::Group::draining)) {
      const auto last =
          std::ranges::max_element(run_state_.groups, {}, &RunState::Group::drained_ns);
      measured_.drain = {.took_ns = last->drained_ns - reading_from_ns,
                         .records = last->consumed_when_drained - warmup.records,
                         .while_writing = last->drained_ns <= start_ns_ + measured_.writing_ns};
    }
    return absl::OkStatus();
  }

  Tally Written() const {
    Tally tally;
    for (const Writer& writer : clients_.writers()) tally.Merge(writer.tally());
    return tally;
  }

  absl::Status Observe() {
    monitor_->Tick();
    return clients_.CheckReaders();
  }

  const Workload& workload_;
  Watcher& watcher_;
  const TrialOptions& options_;
  const uint64_t free_bytes_min_;
  RunState run_state_;
  // Of the current stage.
  std::string stage_;
  int64_t start_ns_ = 0;
  Measurement measured_;
  std::optional<Monitor> monitor_;
  Clients clients_;
};

}  // namespace

absl::StatusOr<Result> RunTrial(Cluster& cluster, Workload workload, Watcher& watcher,
                                const TrialOptions& options) {
  ScratchTopics topics(cluster, workload);
  INLOG_RETURN_IF_ERROR(topics.Create());
  INLOG_ASSIGN_OR_RETURN(Measurement measured, Trial(cluster, workload, watcher, options).Run());
  if (!options.directory.empty()) {
    INLOG_ASSIGN_OR_RETURN(measured.disk_bytes, topics.DiskBytes());
  }
  INLOG_RETURN_IF_ERROR(topics.Delete());
  return Summarize(workload, measured);
}

}  // namespace inlog::load
