// Places three orders, and ends once both groups have dealt with them.
// Usage: orders DIRECTORY
#include <filesystem>
#include <future>
#include <iostream>

#include "bookkeeper.h"
#include "notifications.h"

namespace {

// Waits until `group` has committed all that there is.
absl::Status CatchUp(inlog::Engine& engine, const char* group) {
  const inlog::Instant deadline = engine.runtime().Now() + absl::Minutes(1);
  while (engine.runtime().Now() < deadline) {
    const absl::StatusOr<inlog::GroupDescription> found = engine.admin().DescribeGroup(group);
    bool done = found.ok() && found->state == inlog::GroupState::kStable;
    for (size_t i = 0; done && i < found->partitions.size(); ++i) {
      done = found->partitions[i].committed.value_or(0) == found->partitions[i].end;
    }
    if (done) return absl::OkStatus();
    if (absl::Status s = engine.runtime().Sleep(absl::Milliseconds(20)); !s.ok()) return s;
  }
  return absl::DeadlineExceededError(std::string(group) + " did not catch up");
}

absl::Status PlaceOrders(inlog::Engine& engine) {
  const auto producer = engine.NewProducer();
  if (!producer.ok()) return producer.status();
  const auto topic = shop::OrderEvents();
  const int64_t id = 10 * engine.runtime().WallTimeMs();
  absl::Status s = topic.Send(**producer, 7, {id + 1, "抹茶", 2});
  s.Update(topic.Send(**producer, 8, {id + 2, "南部鉄器の急須", 1}));
  s.Update(topic.Send(**producer, std::nullopt, {id + 3, "どら焼き", 6}));
  s.Update((*producer)->Flush());
  return s;
}

absl::Status Run(const std::filesystem::path& directory) {
  const auto opened = inlog::Engine::Open({.directory = directory / "log"});
  if (!opened.ok()) return opened.status();
  inlog::Engine& engine = **opened;
  if (absl::Status s = shop::DeclareOrderEvents(engine.admin()); !s.ok()) return s;

  std::filesystem::create_directories(directory / "mail");
  const auto notifications = shop::StartNotifications(engine, directory / "mail");
  if (!notifications.ok()) return notifications.status();
  std::future<absl::Status> bookkeeper = std::async(
      std::launch::async, [&] { return shop::RunBookkeeper(engine, directory / "orders.db"); });

  absl::Status s = PlaceOrders(engine);
  if (s.ok()) s = CatchUp(engine, "notifications");
  if (s.ok()) s = CatchUp(engine, "bookkeeping");
  s.Update((*notifications)->Stop(absl::Seconds(10)));
  s.Update(engine.Close());
  const absl::Status ended = bookkeeper.get();
  return absl::IsCancelled(ended) ? s : ended;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Run(argv[1]) : absl::InvalidArgumentError("usage: orders DIRECTORY");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
