#include "fixtures.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>

namespace inlog::bench {
namespace {

size_t VarintBytes(size_t value) {
  return (static_cast<size_t>(std::bit_width((2 * value) | 1)) + 6) / 7;
}

}  // namespace

void Fail(const absl::Status& status) { throw std::runtime_error(status.ToString()); }

void Require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(std::string("expected ") + what);
}

double RunJava(const std::string& file_and_arguments) {
  const std::string command =
      "java -Dorg.slf4j.simpleLogger.defaultLogLevel=error " + file_and_arguments;
  FILE* const peer = popen(command.c_str(), "r");
  Require(peer != nullptr, "Java to start");
  std::array<char, 64> line{};
  const bool answered = std::fgets(line.data(), line.size(), peer) != nullptr;
  Require(pclose(peer) == 0 && answered, "the Java peer to finish");
  return std::stod(line.data());
}

double Quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

double HeapKib() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1024;
}

double AnonymousBytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

double DiskBytes(const std::string& directory) {
  double bytes = 0;
  std::error_code vanished;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory, vanished)) {
    struct stat info{};
    if (stat(entry.path().c_str(), &info) == 0) bytes += static_cast<double>(info.st_blocks) * 512;
  }
  return bytes;
}

size_t Workload::StoredBytes() const {
  size_t size = 61;  // Kafka's batch header.
  for (size_t index = 0; index < records; ++index) {
    // Attributes, timestamp, null key and header count take a byte each.
    const size_t length = 4 + VarintBytes(index) + VarintBytes(value_bytes) + value_bytes;
    size += VarintBytes(length) + length;
  }
  return size;
}

Payloads::Payloads() {
  static const std::string pool = [] {
    std::string bytes(size_t{1} << 20, '\0');
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same in every run.
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  }();
  pool_ = pool;
}

void WarmMemory(size_t bytes) {
  bytes += bytes / 4;
  void* const data = mmap(nullptr, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(data != MAP_FAILED, "mmap to succeed");
  madvise(data, bytes, MADV_HUGEPAGE);
  madvise(data, bytes, MADV_POPULATE_WRITE);
  munmap(data, bytes);
}

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "inlog-bench-XXXXXX") {
  Require(mkdtemp(path_.data()) != nullptr, "a writable temporary directory");
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Bed::Bed(Durability durability, int32_t partitions, int32_t brokers, Access access) {
  const EngineOptions options{
      .directory = scratch_.path(), .brokers = brokers, .allow_attaching = access != Access::kOwn};
  if (access == Access::kAttached) holder_ = Must(load::HolderProcess::Start(options));
  engine_ = Must(holder_ != nullptr ? holder_->Attach() : Engine::Open(options));
  producer_ = Must(engine_->NewProducer());
  Must(engine_->admin().CreateTopic({.name = kTopic,
                                     .partitions = partitions,
                                     .replication_factor = brokers,
                                     .durability = durability}));
}

// Closing would first sync what is about to be removed.
Bed::~Bed() { engine_->admin().DeleteTopic(kTopic).IgnoreError(); }

void Bed::RequireRecords(int64_t count) {
  Require(Must(engine_->admin().DescribeTopic(kTopic)).partitions[0].offsets.end == count,
          "every record to be in the log");
}

std::unique_ptr<Consumer> NewReader(Cluster& cluster, int32_t partitions) {
  std::vector<TopicPartition> names;
  for (int32_t partition = 0; partition < partitions; ++partition) {
    names.push_back({kTopic, partition});
  }
  std::unique_ptr<Consumer> consumer = Must(cluster.NewConsumer());
  Must(consumer->Assign(std::move(names)));
  return consumer;
}

void PollRecords(Consumer& consumer, size_t count, absl::Duration timeout) {
  while (count > 0) {
    const size_t polled = Must(consumer.Poll(timeout)).size();
    Require(polled > 0 && polled <= count, "every record to be read once");
    count -= polled;
  }
}

}  // namespace inlog::bench
