#include "env/rocksdb/background_env.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>

#include "env/env.h"
#include "env/posix/process.h"
#include "env/rocksdb/process_state.h"

namespace inlog::internal {
namespace {

// Flushes have a thread of their own, because writes wait for them.
struct BackgroundThreads {
  const std::shared_ptr<Scheduler> scheduler = NewPosixScheduler();
  Worker flushes{scheduler};
  Worker compactions{scheduler};
};

// The jobs of one database that have not started.
class Jobs {
 public:
  using Function = void (*)(void*);
  struct Job {
    Function run;
    Function cancel;
    void* argument;
    void* tag;
    rocksdb::Env::Priority priority;
  };

  explicit Jobs(AbandonedFlag abandoned) : abandoned_(std::move(abandoned)) {}

  void Add(const Job& job) {
    const ScopedLock lock(mutex_);
    jobs_.push_back(job);
  }

  // Removes the first job that `matches`.
  template <typename Predicate>
  std::optional<Job> Take(const Predicate& matches) {
    const ScopedLock lock(mutex_);
    const auto found = std::ranges::find_if(jobs_, matches);
    if (found == jobs_.end()) return std::nullopt;
    const Job job = *found;
    jobs_.erase(found);
    return job;
  }

  void RunNext(rocksdb::Env::Priority priority) {
    const std::optional<Job> job = Take([&](const Job& one) { return one.priority == priority; });
    if (!job || *abandoned_) return;
    const UsingRocksDb using_rocksdb;
    try {
      job->run(job->argument);
    } catch (const std::bad_alloc&) {
      *abandoned_ = true;
    }
  }

 private:
  const AbandonedFlag abandoned_;
  std::mutex mutex_;
  std::list<Job> jobs_ INLOG_GUARDED_BY(mutex_);
};

class BackgroundEnv final : public rocksdb::EnvWrapper {
 public:
  BackgroundEnv(std::unique_ptr<rocksdb::Env> files, std::shared_ptr<BackgroundThreads> threads,
                AbandonedFlag abandoned)
      : EnvWrapper(std::move(files)),
        jobs_(std::make_shared<Jobs>(std::move(abandoned))),
        threads_(std::move(threads)) {
    // Otherwise RocksDB reaches these through adapters for its older interface.
    file_system_ = target()->GetFileSystem();
    system_clock_ = target()->GetSystemClock();
  }

  const char* Name() const override { return "inlog"; }

  void Schedule(Jobs::Function run, void* argument, Priority priority, void* tag,
                Jobs::Function cancel) override {
    jobs_->Add({run, cancel, argument, tag, priority});
    (priority == HIGH ? threads_->flushes : threads_->compactions).Post([jobs = jobs_, priority] {
      jobs->RunNext(priority);
    });
  }

  int UnSchedule(void* tag, Priority priority) override {
    int cancelled = 0;
    const auto matches = [&](const Jobs::Job& job) {
      return job.tag == tag && job.priority == priority;
    };
    for (; const std::optional<Jobs::Job> job = jobs_->Take(matches); ++cancelled) {
      if (job->cancel != nullptr) job->cancel(job->argument);
    }
    return cancelled;
  }

  int GetBackgroundThreads(Priority priority) override {
    return priority == HIGH || priority == LOW ? 1 : 0;
  }
  void IncBackgroundThreadsIfNeeded(int /*count*/, Priority /*priority*/) override {}
  int ReserveThreads(int /*count*/, Priority /*priority*/) override { return 0; }
  int ReleaseThreads(int /*count*/, Priority /*priority*/) override { return 0; }

 private:
  const std::shared_ptr<Jobs> jobs_;
  const std::shared_ptr<BackgroundThreads> threads_;
};

absl::StatusOr<std::shared_ptr<BackgroundThreads>> StartBackgroundThreads() {
  auto threads = std::make_shared<BackgroundThreads>();
  INLOG_RETURN_IF_ERROR(threads->flushes.Start("inlog-db-flush"));
  INLOG_RETURN_IF_ERROR(threads->compactions.Start("inlog-db-merge"));
  return threads;
}

}  // namespace

absl::StatusOr<std::unique_ptr<rocksdb::Env>> WithBackgroundThreads(
    std::unique_ptr<rocksdb::Env> files, AbandonedFlag abandoned) {
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<BackgroundThreads> threads,
                         SharedInProcess<BackgroundThreads>(StartBackgroundThreads));
  return std::make_unique<BackgroundEnv>(std::move(files), std::move(threads),
                                         std::move(abandoned));
}

}  // namespace inlog::internal
