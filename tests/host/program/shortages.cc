// Hosts that run short of memory, threads, descriptors or file size. Such a host prints the first
// error, and closes what it has opened.
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "host/program/failing_resources.h"
#include "host/program/host.h"

namespace inlog::test {
namespace {

// Goes through an engine's life, from Open to Close. The arguments of each call are made before the
// call, so every request for a resource comes from inlog.
class CarefulHost {
 public:
  explicit CarefulHost(int32_t brokers, bool attaches = false) {
    // A guest opens its stores as any engine does, so only its calls to the holder are tried.
    std::ignore = Open(brokers, attaches) && Produce() && Transact() && Consume() && Listen() &&
                  !attaches && UseStore();
    Step([&] {
      listener_.reset();
      consumer_.reset();
      producer_.reset();
      store_.reset();
      const absl::Status closed = engine_ != nullptr ? engine_->Close() : absl::OkStatus();
      engine_.reset();
      return closed;
    });
  }

 private:
  template <typename Call>
  static bool Step(const Call& call) {
    const absl::Status status = [&] {
      const InsideInlog inside;
      return call();
    }();
    if (status.ok()) return true;
    EndShortage();
    dprintf(1, "error %s\n", status.ToString().c_str());
    return false;
  }
  template <typename T, typename Call>
  static bool Make(T& made, const Call& call) {
    return Step([&] {
      INLOG_ASSIGN_OR_RETURN(made, call());
      return absl::OkStatus();
    });
  }

  bool Open(int32_t brokers, bool attaches) {
    EngineOptions options{.directory = Directory(), .brokers = brokers};
    const TopicSpec durable{.name = kDurableTopic};
    const TopicSpec fast{.name = kProcessCrashTopic, .durability = Durability::kProcessCrash};
    return Make(engine_,
                [&] {
                  return attaches ? Engine::OpenOrAttach(std::move(options), {.may_hold = false})
                                  : Engine::Open(std::move(options));
                }) &&
           Step([&] { return engine_->admin().CreateTopicIfAbsent(durable); }) &&
           Step([&] { return engine_->admin().CreateTopicIfAbsent(fast); });
  }

  bool Write(const char* topic, std::string_view value) {
    const std::string padding(2000, 'p');
    const Record record{.topic = topic, .key = padding, .value = value};
    SendCallback tell = [topic, value](const auto& sent) {
      if (sent.ok()) TellAcknowledged(topic, *sent, value);
    };
    Receipt receipt;
    if (!Make(receipt, [&] { return producer_->Append(record); })) return false;
    TellAcknowledged(topic, receipt, value);
    return Step([&] { return producer_->Send(record, std::move(tell)); });
  }

  bool Produce() {
    if (!Make(producer_, [&] { return engine_->NewProducer(); })) return false;
    for (const char* value : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
      if (!Write(kDurableTopic, value) || !Write(kProcessCrashTopic, value)) return false;
    }
    return Step([&] { return producer_->Flush(); });
  }

  bool Transact() {
    const Record record{.topic = kDurableTopic, .value = "committed"};
    Receipt receipt;
    const bool committed =
        Make(producer_, [&] { return engine_->NewProducer({.transactional_id = "id"}); }) &&
        Step([&] { return producer_->BeginTransaction(); }) &&
        Make(receipt, [&] { return producer_->Append(record); }) &&
        Step([&] { return producer_->CommitTransaction(); });
    if (committed) TellAcknowledged(kDurableTopic, receipt, "committed");
    return committed;
  }

  bool Consume() {
    ConsumerOptions options{.group = "consumer"};
    std::vector<std::string> topics = {kDurableTopic, kProcessCrashTopic};
    return Make(consumer_, [&] { return engine_->NewConsumer(std::move(options)); }) &&
           Step([&] { return consumer_->Subscribe(std::move(topics)); }) &&
           Step([&] { return consumer_->Poll(absl::Minutes(1)).status(); }) &&
           Step([&] { return consumer_->Commit(); });
  }

  bool Listen() {
    ListenerOptions options{.group = "listener", .topics = {kDurableTopic}};
    options.on_record = [this](auto&) {
      handled_ = true;
      return absl::OkStatus();
    };
    if (!Make(listener_, [&] { return Listener::Start(*engine_, std::move(options)); }))
      return false;
    for (; !handled_; std::this_thread::yield()) {
      if (!Step([&] { return listener_->Health(); })) return false;
    }
    return Step([&] { return listener_->Stop(absl::Minutes(1)); });
  }

  bool UseStore() {
    const std::vector<StoreWrite> rows = {{.key = "key", .value = "value"}};
    return Make(store_, [&] { return engine_->runtime().OpenStore("store"); }) &&
           Step([&] { return store_->Write(rows); });
  }

  std::atomic<bool> handled_{false};
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Producer> producer_;
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Listener> listener_;
  std::unique_ptr<Store> store_;
};

// Arguments: the number of brokers or "attached", "memory" or "thread", "once" or "lasting", and
// the number of the first request that fails.
void FailRequests() {
  const bool attaches = Word(3) == "attached";
  const int32_t brokers = attaches ? 1 : std::stoi(Word(3));
  if (attaches) StartHolder();
  const Resource resource = Word(4) == "memory" ? Resource::kMemory : Resource::kThread;
  PlanShortage(resource, std::stoll(Word(6)), Word(5) == "lasting");
  const CarefulHost host(brokers, attaches);
  EndShortage();
  dprintf(1, "requests %jd\n", static_cast<intmax_t>(RequestsMade()));
}

void SetLimit(int resource, rlim_t value) {
  const rlimit limit{value, value};
  Require(setrlimit(static_cast<__rlimit_resource>(resource), &limit) == 0, "cannot set the limit");
}

// Arguments: the number of brokers, the limit's name and its value. The address space is given in
// MiB beyond what the process already has.
void UnderALimit() {
  const int32_t brokers = std::stoi(Word(3));
  const std::string name = Word(4);
  const rlim_t value = std::stoull(Word(5));
  if (name == "descriptors") SetLimit(RLIMIT_NOFILE, value);
  if (name == "file-bytes") SetLimit(RLIMIT_FSIZE, value);
  if (name == "data-mib") SetLimit(RLIMIT_DATA, value << 20);
  if (name == "address-mib") {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    SetLimit(RLIMIT_AS, (pages * static_cast<rlim_t>(getpagesize())) + (value << 20));
  }
  if (name == "threads") {
    // The limit does not bind root.
    constexpr uid_t kUnusedUser = 54321;
    if (geteuid() == 0) Require(setuid(kUnusedUser) == 0, "cannot become another user");
    SetLimit(RLIMIT_NPROC, value);
  }
  const CarefulHost host(brokers);
}

// The engines must leave the host some of the usual 1,024 descriptors.
void SixEngines() {
  SetLimit(RLIMIT_NOFILE, 1024);
  std::vector<std::unique_ptr<Engine>> engines;
  for (int index = 0; index < 6; ++index) {
    Engine& engine =
        *engines.emplace_back(OpenWithTopics({.directory = Directory() + std::string(index, '+')}));
    Must(engine.admin().CreateTopic({.name = "wide", .partitions = 300}));
    const std::unique_ptr<Producer> producer = Must(engine.NewProducer());
    for (int32_t partition = 0; partition < 300; ++partition)
      Must(producer->Send({.topic = "wide", .partition = partition}));
    Must(producer->Flush());
  }
  Must(Writer(*engines.front()).Write());
  for (int taken = 0; taken < 512; ++taken)
    Require(dup(1) >= 0, "the engines have left only %d descriptors", taken);
}

}  // namespace

Scenarios ShortageScenarios() {
  return {{"fail", FailRequests}, {"limit", UnderALimit}, {"six-engines", SixEngines}};
}

}  // namespace inlog::test
