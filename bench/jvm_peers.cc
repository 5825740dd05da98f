#include "jvm_peers.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "absl/strings/str_format.h"

namespace inlog::bench {
namespace {

// The file of arguments that jvm/compile wrote.
const char* JavaArguments() { return std::getenv("INLOG_PEERS"); }

// Peer.java, which describes the requests.
class Jvm {
 public:
  explicit Jvm(std::string peer) : peer_(std::move(peer)) {
    std::array<int, 2> ends{};
    Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "a socket pair");
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::string java = "java";
    std::string arguments = std::string("@") + JavaArguments();
    const std::array<char*, 4> words = {java.data(), arguments.data(), peer_.data(), nullptr};
    const int error = posix_spawnp(&pid_, words[0], &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    Require(error == 0, "java to be on the path");
  }
  Jvm(const Jvm&) = delete;
  Jvm& operator=(const Jvm&) = delete;
  ~Jvm() {
    close(socket_);
    waitpid(pid_, nullptr, 0);
  }

  // The answer, in microseconds.
  std::vector<double> Ask(const std::string& request) {
    const std::string line = request + "\n";
    send(socket_, line.data(), line.size(), MSG_NOSIGNAL);
    std::string answer;
    for (char byte = 0; recv(socket_, &byte, 1, 0) == 1 && byte != '\n';) answer += byte;
    std::vector<double> times;
    std::istringstream numbers(answer);
    for (double nanoseconds = 0; numbers >> nanoseconds;) times.push_back(nanoseconds / 1000);
    if (times.empty()) throw std::runtime_error(peer_ + " failed to " + request + " " + answer);
    return times;
  }

 private:
  std::string peer_;
  int socket_ = -1;
  pid_t pid_ = 0;
};

benchmark::UserCounters Measure(Jvm& jvm, const JvmJob& job, int64_t calls) {
  const Workload& workload = job.workload;
  WarmMemory(workload.StoredBytes() * static_cast<size_t>(calls));
  if (job.kind == JvmJob::Kind::kLatency) {
    const std::vector<double> latency =
        jvm.Ask(absl::StrFormat("latency %d %d %d", calls, job.pause.count(), job.pinned));
    return {{kMedianLatency, latency.at(0)}, {kTailLatency, latency.at(1)}};
  }
  const char* const verb = job.kind == JvmJob::Kind::kSend ? "send" : "append";
  const double writing = jvm.Ask(absl::StrFormat("%s %d", verb, calls)).front();
  // Also when it is not timed, since it shows that every record was stored.
  const double reading = jvm.Ask(absl::StrFormat("read %d", calls)).front();
  const double records = static_cast<double>(calls) * static_cast<double>(workload.records);
  return {{kRate, records / (job.kind == JvmJob::Kind::kPoll ? reading : writing)}};
}

benchmark::UserCounters RunOnce(Jvm& jvm, const JvmJob& job, int64_t calls) {
  const Scratch scratch;
  const Workload& workload = job.workload;
  const Spread spread = job.keyed.value_or(Spread());
  jvm.Ask(absl::StrFormat("open %d %d %d %d %d %d %s", workload.value_bytes, workload.records,
                          workload.durability == Durability::kPowerLoss, job.keyed.has_value(),
                          spread.partitions, spread.threads, scratch.path()));
  benchmark::UserCounters figures = Measure(jvm, job, calls);
  jvm.Ask("close");
  return figures;
}

// Of all processors, in hundredths of a second, waits for the disk included.
int64_t BusyTime() {
  std::ifstream stat("/proc/stat");
  std::string label;
  int64_t user = 0, nice = 0, system = 0, idle = 0, disk = 0;
  stat >> label >> user >> nice >> system >> idle >> disk;
  return user + nice + system + disk;
}

// A JVM goes on compiling after its turn, and a broker deletes a topic's files a little later. The
// next contender must not pay for that. Other load is not waited out.
void AwaitQuiet(std::chrono::milliseconds at_least) {
  std::this_thread::sleep_for(at_least);
  for (int tries = 0; tries < 10; ++tries) {
    const int64_t before = BusyTime();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    if (BusyTime() - before <= 3) return;
  }
}

Contender JvmContender(const JvmJob& job, const JvmEntry& entry) {
  const auto run = [=, warm = std::make_shared<bool>(false)](benchmark::State& state) {
    static std::map<std::string, Jvm> jvms;
    const bool broker = std::string_view(entry.peer) == kKafkaBroker;
    const auto [found, fresh] = jvms.try_emplace(entry.peer, entry.peer);
    if (!std::exchange(*warm, true)) {
      // The compiler has most to do for a JVM's first job. On two cores, a broker and its client
      // go on getting faster for 40 seconds.
      const int seconds = broker ? (fresh ? 60 : 6) : (fresh ? 5 : 1);
      const auto until = Clock::now() + std::chrono::seconds(seconds);
      for (int runs = 0; runs < 2 || Clock::now() < until; ++runs) {
        RunOnce(found->second, job, entry.calls);
      }
    }
    for (auto _ : state) state.counters = RunOnce(found->second, job, entry.calls);
    AwaitQuiet(std::chrono::milliseconds(broker ? 500 : 0));
  };
  return {entry.peer, 1, run};
}

}  // namespace

std::vector<Contender> WithJvmPeers(std::vector<Contender> contenders, const JvmJob& job,
                                    const std::vector<JvmEntry>& entries) {
  if (JavaArguments() == nullptr) return contenders;
  for (const JvmEntry& entry : entries) contenders.push_back(JvmContender(job, entry));
  return contenders;
}

std::vector<Comparison> WithRatios(std::vector<Comparison> comparisons,
                                   const std::vector<const char*>& peers, const char* figure) {
  for (const char* const peer : peers) comparisons.push_back({.figure = figure, .to = peer});
  return comparisons;
}

}  // namespace inlog::bench
