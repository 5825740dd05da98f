// A job service that sends mail: now or at a given time, by several workers, in order for each
// recipient, and with retries that hold up nobody else. Its test cuts the power.
#include <inlog/inlog.h>
#include <inlog/testing/gtest.h>
#include <inlog/testing/read_topic.h>
#include <inlog/testing/simulation.h>

#include <functional>
#include <map>
#include <string>

namespace {

class MailService {
 public:
  // It may be called more than once for a mail, and from several threads.
  using Send = std::function<absl::Status(std::string_view to, std::string_view text)>;

  MailService(inlog::Cluster& cluster, const Send& send)
      : producer_(cluster.NewProducer().value()) {
    for (const char* topic : {"mail", "mail.dead"}) {
      if (const absl::Status s = cluster.admin().CreateTopicIfAbsent({.name = topic}); !s.ok())
        throw std::runtime_error(s.ToString());
    }
    const auto handle = [send](const inlog::RecordView& mail) {
      const absl::Status sent = send(*mail.key, *mail.value);
      // A rate limit is not the mail's fault, and a wrong address will not get better.
      if (absl::IsResourceExhausted(sent)) return inlog::Postponed(absl::Minutes(1));
      return absl::IsNotFound(sent) ? inlog::Permanent(sent) : sent;
    };
    workers_ = inlog::Listener::Start(cluster, {.group = "mailers",
                                                .topics = {"mail"},
                                                .concurrency = 4,
                                                .sharing = inlog::Sharing::kOrderedByKey,
                                                .on_record = handle,
                                                .dead_letter_topic = "mail.dead"})
                   .value();
  }

  // Once this returns OK, the mail will be sent or become a dead letter.
  absl::Status Enqueue(std::string_view to, std::string_view text) {
    return producer_->Append({.topic = "mail", .key = to, .value = text}).status();
  }
  absl::Status EnqueueAt(absl::Time time, std::string_view to, std::string_view text) {
    return producer_
        ->Append({.topic = "mail", .key = to, .value = text, .headers = {inlog::NotBefore(time)}})
        .status();
  }

 private:
  std::unique_ptr<inlog::Producer> producer_;
  std::unique_ptr<inlog::Listener> workers_;
};

TEST(MailService, SendsEachMailThroughAnOutageAndAPowerCut) {
  inlog::testing::Simulation sim;
  std::map<std::string, std::string, std::less<>> inboxes{{"ann", ""}, {"bob", ""}};
  bool limited = true;
  const MailService::Send send = [&](std::string_view to, std::string_view text) {
    const auto inbox = inboxes.find(to);
    if (inbox == inboxes.end()) return absl::NotFoundError("no such address");
    if (to == "bob" && limited) return absl::ResourceExhaustedError("slow down");
    inbox->second += text;
    return absl::OkStatus();
  };

  auto service = std::make_unique<MailService>(sim.engine(), send);
  ASSERT_TRUE(service->EnqueueAt(sim.WallTime() + absl::Hours(2), "ann", "Reminder. ").ok());
  for (const char* to : {"bob", "nobody", "ann"})
    ASSERT_TRUE(service->Enqueue(to, "Welcome. ").ok());
  ASSERT_TRUE(service->Enqueue("bob", "Receipt. ").ok());
  sim.RunFor(absl::Hours(1));
  EXPECT_EQ(inboxes["ann"], "Welcome. ");
  EXPECT_EQ(inboxes["bob"], "");

  sim.PowerCut();
  sim.Reopen();
  limited = false;
  service = std::make_unique<MailService>(sim.engine(), send);
  sim.RunFor(absl::Hours(2));
  EXPECT_EQ(inboxes["ann"], "Welcome. Reminder. ");
  EXPECT_EQ(inboxes["bob"], "Welcome. Receipt. ");
  EXPECT_EQ(inlog::testing::ReadTopic(sim.engine(), "mail.dead").value().size(), 1U);
}

}  // namespace
