// Hosts that fork.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <future>
#include <optional>
#include <thread>

#include "host/program/host.h"

namespace inlog::test {
namespace {

// Static, so that exit() destroys it in a child too.
std::optional<Service>& StaticService() {
  static std::optional<Service> service;
  return service;
}

pid_t StartChild(const std::function<void()>& body) {
  const pid_t child = fork();
  Require(child >= 0, "cannot fork");
  if (child > 0) return child;
  body();
  std::exit(kMeantExitCode);
}

void AwaitChild(pid_t child) {
  int status = 0;
  Require(waitpid(child, &status, 0) == child, "cannot wait for the child");
  Require(WIFEXITED(status) && WEXITSTATUS(status) == kMeantExitCode, "the child's status is %#x",
          status);
}

// Lets one process wait until another has closed its end, or has exited.
class Lifeline {
 public:
  Lifeline() { Require(pipe(ends_.data()) == 0, "cannot make a pipe"); }
  void Release() const { close(ends_[1]); }
  void Wait() const {
    Release();
    char nothing = 0;
    Require(read(ends_[0], &nothing, 1) == 0, "cannot read the pipe");
  }

 private:
  std::array<int, 2> ends_{};
};

void RequireAllRefused(Service& service) {
  for (const absl::Status& status : {
           service.writer.Write(),
           service.writer.producer().Send({.topic = kDurableTopic}),
           service.writer.producer().Flush(),
           service.consumer->Poll(absl::Minutes(1)).status(),
           service.consumer->Commit(),
           service.consumer->Close(),
           service.store->Get("key").status(),
           service.store->Write({{{.key = "key", .value = "child"}}}),
           service.listener->Stop(absl::Minutes(1)),
           service.engine->admin().CreateTopic({.name = "new"}),
           service.engine->admin().ListTopics().status(),
           service.engine->NewProducer().status(),
           service.engine->NewConsumer({}).status(),
           service.engine->runtime().OpenStore("new").status(),
           service.engine->runtime().Sleep(absl::Minutes(1)),
           service.engine->Verify().status(),
           service.engine->Health(),
           service.engine->Close(),
       }) {
    Require(ReasonOf(status) == Reason::kMisuse, "the child got: %s", status.ToString());
  }
  Require(!service.engine->Metrics().healthy, "the child got the parent's metrics");
}

void UseAnotherDirectory() {
  const std::unique_ptr<Engine> own =
      OpenWithTopics({.directory = absl::StrFormat("%s-%d", Directory(), getpid())});
  Must(Must(own->NewProducer())->Append({.topic = kDurableTopic}));
  Must(own->Close());
}

// Each fork finds the parent's threads at another point of their work.
void WhileWriting() {
  Service& service = StaticService().emplace();
  service.writer.KeepWriting(2);
  const std::jthread opener([](const std::stop_token& stop) {
    while (!stop.stop_requested()) UseAnotherDirectory();
  });
  for (int child = 0; child < 24; ++child) {
    AwaitChild(StartChild([&] {
      RequireAllRefused(service);
      if (child % 2 == 0) StaticService().reset();
      if (child % 3 == 0) UseAnotherDirectory();
    }));
  }
  Must(service.writer.Write());
  Require(Must(service.store->Get("key")) == "value", "a child has changed the store");
}

void ChildHoldsNoLock() {
  StaticService().emplace();
  AwaitChild(StartChild([] {
    const absl::Status opened = Engine::Open({.directory = Directory()}).status();
    Require(ReasonOf(opened) == Reason::kDirectoryLocked, "the child got: %s", opened.ToString());
  }));
  const Lifeline parent;
  const pid_t idle = StartChild([&] { parent.Wait(); });
  StaticService().reset();
  StaticService().emplace();
  parent.Release();
  AwaitChild(idle);
}

// A guest dies while its child lives on. The holder must notice that, and not wait for a timeout.
void ChildKeepsNoSession() {
  StartHolder();
  const Lifeline first_process;
  AwaitChild(StartChild([&] {
    Service& guest = StaticService().emplace(AttachWithTopics());
    AwaitChild(StartChild([&] { RequireAllRefused(guest); }));
    Must(guest.writer.Write());
    Require(Must(guest.engine->admin().DescribeGroup("consumer")).members.size() == 1,
            "a child has ended its parent's session");
    StartChild([&] { first_process.Wait(); });
    _exit(kMeantExitCode);
  }));
  const std::unique_ptr<Engine> observer = AttachWithTopics();
  const Instant deadline = observer->runtime().Now() + (ConsumerOptions().session_timeout / 2);
  while (!Must(observer->admin().DescribeGroup("consumer")).members.empty())
    Require(observer->runtime().Now() < deadline, "a child keeps its parent's session alive");
  first_process.Release();
}

void AfterClosing() {
  StaticService().emplace();
  StaticService().reset();
  AwaitChild(StartChild([] {}));
  AwaitChild(StartChild([] { StaticService().emplace(); }));
}

void InACallback() {
  Service& service = StaticService().emplace();
  std::promise<pid_t> child;
  Must(service.writer.producer().Send({.topic = kDurableTopic}, [&](auto&) {
    child.set_value(StartChild([&] { RequireAllRefused(service); }));
  }));
  Must(service.writer.producer().Flush());
  AwaitChild(child.get_future().get());
}

void WithExec() {
  Service& service = StaticService().emplace();
  service.writer.KeepWriting(2);
  const std::string inherits_no_file =
      absl::StrFormat("! ls -l /proc/$$/fd | grep -F '%s' && exit %d", Directory(), kMeantExitCode);
  for (int child = 0; child < 10; ++child) {
    AwaitChild(
        StartChild([&] { execl("/bin/sh", "sh", "-c", inherits_no_file.c_str(), nullptr); }));
    const int status =
        std::system(inherits_no_file.c_str());  // NOLINT(*-env33-c,*-command-processor)
    Require(WEXITSTATUS(status) == kMeantExitCode, "the shell's status is %#x", status);
  }
  Must(service.writer.Write());
}

// The first process exits with its engine open. The daemon closes every descriptor, and then takes
// the directory over.
void Daemonize() {
  StaticService().emplace();
  const Lifeline first_process;
  if (fork() > 0) return;
  Require(setsid() > 0, "cannot start a session");
  if (fork() > 0) _exit(0);
  first_process.Wait();
  closefrom(3);
  Require(chdir("/") == 0, "cannot change the directory");
  {
    Service own;
    // These must not close the descriptors that `own` now has under the same numbers.
    StaticService().reset();
    Must(own.writer.Write());
    Must(own.engine->Close());
  }
  dprintf(1, "the daemon is done\n");
}

}  // namespace

Scenarios ForkScenarios() {
  return {
      {"fork-while-writing", WhileWriting},   {"fork-holds-no-lock", ChildHoldsNoLock},
      {"fork-after-closing", AfterClosing},   {"fork-in-callback", InACallback},
      {"fork-with-exec", WithExec},           {"daemonize", Daemonize},
      {"fork-attached", ChildKeepsNoSession},
  };
}

}  // namespace inlog::test
