#include "support/directory_fixture.h"

#include <fstream>
#include <sstream>

#include "absl/time/clock.h"

namespace inlog::test {

namespace fs = std::filesystem;

bool Eventually(const std::function<bool()>& holds) {
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (!holds()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

std::string ReadBytes(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  Require(file.is_open(), "cannot open %s", path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void WriteBytes(const fs::path& path, const std::string& bytes) {
  Require(!!(std::ofstream(path, std::ios::binary) << bytes), "cannot write %s", path.string());
}

void FlipByte(const fs::path& path, size_t position) {
  const auto flipped = static_cast<char>(~ReadBytes(path).at(position));
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  file.seekp(static_cast<std::streamoff>(position)).put(flipped);
}

std::map<std::string, std::string> FilesIn(const fs::path& directory) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory))
    files[entry.path().lexically_relative(directory)] =
        entry.is_directory() ? "" : ReadBytes(entry);
  return files;
}

void AppendEach(Engine& engine, const TopicPartition& partition, const Strings& values) {
  const std::unique_ptr<Producer> producer = Must(engine.NewProducer());
  for (const std::string& value : values)
    Must(producer->Append(
        {.topic = partition.topic, .partition = partition.partition, .value = value}));
}

std::unique_ptr<Consumer> ReaderOf(Engine& engine, const TopicPartition& partition) {
  std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer());
  Must(consumer->Assign({partition}));
  return consumer;
}

Strings ValuesIn(Engine& engine, const TopicPartition& partition) {
  return Drain(*ReaderOf(engine, partition));
}

Strings Take(Consumer& consumer, size_t count) {
  Strings values;
  while (values.size() < count) {
    const Strings more = Values(Must(consumer.Poll(absl::Seconds(30))));
    Require(!more.empty(), "only %d of %d records came", values.size(), count);
    values.insert(values.end(), more.begin(), more.end());
  }
  return values;
}

std::unique_ptr<Engine> DirectoryTest::Open(EngineOptions options) const {
  if (options.directory.empty()) options.directory = directory_;
  return Must(Engine::Open(std::move(options)));
}

std::string DirectoryTest::SegmentFile(Offset base, const std::string& suffix,
                                       BrokerId broker) const {
  return absl::StrFormat("%s/broker-%d/t-0/%020d%s", directory_, broker, base, suffix);
}

}  // namespace inlog::test
