// Workers in a share group accept, release and reject jobs, some of them in transactions. After a
// kill, each job is unfinished or has exactly one outcome, and no accepted job comes back.
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "crash/workload.h"
#include "inlog/testing/read_topic.h"
#include "support/must.h"

namespace inlog::test {
namespace {

// A job is named by its offset. One in three is accepted outside a transaction, and has no output.
bool IsPlainJob(Offset job) { return job % 3 == 0; }

class JobsWorkload final : public Workload {
 public:
  void Start(Life& life) override {
    Engine& engine = life.engine();
    for (const char* name : {"jobs", "out", "dead"})
      Must(engine.admin().CreateTopicIfAbsent({.name = name}));
    life.Repeat([&engine, producer = std::shared_ptr(Must(engine.NewProducer()))](Rng& rng) {
      const NotBefore due(engine.runtime().WallTime() + absl::Milliseconds(rng.Between(-5, 5)));
      Tell("enqueued", {Must(producer->Append({.topic = "jobs", .headers = {due}})).offset});
    });
    for (const char* id : {"first", "second"}) {
      const std::shared_ptr member = Must(engine.NewShareConsumer({"workers", kSettings}));
      const std::shared_ptr producer = Must(engine.NewProducer({.transactional_id = id}));
      Must(member->Subscribe({"jobs"}));
      life.Repeat([member, producer](Rng& rng) {
        for (const ShareRecord& job : Must(member->Poll(absl::Milliseconds(5), {.max_records = 3})))
          Handle(*member, *producer, job, rng);
      });
    }
  }

  void Hear(const std::string& what, const std::vector<int64_t>& numbers) override {
    const Offset job = numbers.at(0);
    if (what == "enqueued") enqueued_.insert(job);
    if (what == "accepting") may_be_done_.insert(job);
    if (what == "done") done_.insert(job);
    if (what == "delivered") Require(!done_.contains(job), "job %d came back", job);
  }

  void Check(Engine& engine) override {
    if (!engine.admin().DescribeTopic("dead").ok()) return;
    const auto member = Must(engine.NewShareConsumer({"workers", kSettings}));
    Must(member->Subscribe({"jobs"}));
    std::map<Offset, int> outcomes;
    // This finishes every job, and waits for the dead letters.
    while (Must(engine.admin().DescribeShareGroup("workers")).partitions.at(0).lag != 0) {
      for (const ShareRecord& job :
           Must(member->Poll(absl::Milliseconds(5), {.max_records = 500}))) {
        Hear("delivered", {job.offset});
        done_.insert(job.offset);
        finished_here_.insert(job.offset);
        Must(member->Accept(job));
      }
      Must(member->Commit());
    }
    for (const Offset job : finished_here_) ++outcomes[job];
    for (const RecordView& record : Must(testing::ReadTopic(engine, "out")))
      ++outcomes[std::stoll(std::string(*record.value))];
    for (const RecordView& letter : Must(testing::ReadTopic(engine, "dead")))
      ++outcomes[std::stoll(std::string(*letter.headers.Find(kDeadLetterOffset)->value))];
    for (const Offset job : enqueued_) {
      Require(outcomes[job] == 1 || (outcomes[job] == 0 && may_be_done_.contains(job)),
              "job %d has %d outcomes", job, outcomes[job]);
    }
  }

 private:
  inline static const ShareGroupSettings kSettings{
      .lock_duration = absl::Hours(1),
      .retry = {.max_attempts = 2, .initial_backoff = absl::Milliseconds(1)},
      .dead_letter_topic = "dead"};

  static void Handle(ShareConsumer& member, Producer& producer, const ShareRecord& job, Rng& rng) {
    Tell("delivered", {job.offset});
    if (rng.OneIn(4)) return Must(rng.OneIn(3) ? member.Reject(job) : member.Release(job));
    if (IsPlainJob(job.offset)) {
      Tell("accepting", {job.offset});
      Must(member.Accept(job));
      Must(member.Commit());
    } else {
      Must(producer.BeginTransaction());
      Must(producer.Send({.topic = "out", .value = std::to_string(job.offset)}));
      Must(producer.AddAccepted(member, job));
      Must(producer.CommitTransaction());
    }
    Tell("done", {job.offset});
  }

  std::set<Offset> enqueued_;
  std::set<Offset> may_be_done_;
  std::set<Offset> done_;
  std::set<Offset> finished_here_;
};

TEST(Kill, GivesEachJobOfAShareGroupOneOutcome) { KillRepeatedly(std::make_unique<JobsWorkload>); }

}  // namespace
}  // namespace inlog::test
