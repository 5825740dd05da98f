// Members join a group that reads and commits all the time. No record may come twice.
#include "conformance/fixture.h"

namespace inlog::test {
namespace {

class ConformanceOfJoining : public Conformance {
 protected:
  static constexpr int32_t kPartitions = 8;

  void SetUp() override {
    Conformance::SetUp();
    Create(kPartitions);
  }

  void Handle(const RecordView& record) {
    const std::scoped_lock lock(mutex_);
    ++handled_[{record.partition, record.offset}];
  }

  // Calls `join` four times while records keep coming.
  void ExpectNoRepeatsThroughJoins(const std::function<void()>& join) {
    const auto producer = NewProducer();
    size_t written = 0;
    const auto write = [&] {
      for (int32_t partition = 0; partition < kPartitions; ++partition, ++written)
        Must(producer->Send({.topic = topic_, .partition = partition}));
      Must(producer->Flush());
    };
    for (size_t members = 1; members <= 4; ++members) {
      join();
      PollUntil({}, [&] {
        write();
        return Sharing() == members;
      });
    }
    write();
    PollUntil({}, [&] {
      const std::scoped_lock lock(mutex_);
      return handled_.size() == written;
    });
    const std::scoped_lock lock(mutex_);
    EXPECT_EQ(std::ranges::count_if(handled_, [](const auto& each) { return each.second > 1; }), 0)
        << "of " << written << " records";
  }

 private:
  // How many members have partitions, or 0 while the group rebalances.
  size_t Sharing() {
    const GroupDescription group = admin().DescribeGroup(group_).value_or(GroupDescription());
    if (group.state != GroupState::kStable) return 0;
    return static_cast<size_t>(std::ranges::count_if(
        group.members, [](const MemberDescription& member) { return !member.assignment.empty(); }));
  }

  std::mutex mutex_;
  std::map<std::pair<int32_t, Offset>, int> handled_;
};

TEST_F(ConformanceOfJoining, ListenersRepeatNothing) {
  std::vector<std::unique_ptr<Listener>> listeners;
  ExpectNoRepeatsThroughJoins([&] {
    listeners.push_back(
        Must(Listener::Start(cluster(), {.group = group_,
                                         .topics = {topic_},
                                         .on_record =
                                             [&](const RecordView& record) {
                                               Handle(record);
                                               return absl::OkStatus();
                                             },
                                         .commit_interval = absl::Milliseconds(2)})));
  });
}

TEST_F(ConformanceOfJoining, MembersThatCommitAfterEachPollLoseNoPartition) {
  std::atomic<bool> done{false};
  const auto run_member = [&] {
    const auto consumer = Member({}, {.on_lost = [](const auto& lost) {
                                   ADD_FAILURE() << "lost " << lost.front().ToString();
                                 }});
    while (!done) {
      for (const RecordView& record : Must(consumer->Poll(absl::Milliseconds(2)))) Handle(record);
      EXPECT_OK(consumer->Commit());
    }
  };
  std::vector<std::shared_ptr<Task>> members;
  ExpectNoRepeatsThroughJoins(
      [&] { members.push_back(Must(cluster().runtime().Spawn("member", run_member))); });
  done = true;
  for (const auto& member : members) member->Join();
}

}  // namespace
}  // namespace inlog::test
