#include "support/engine_fixture.h"

#include <filesystem>
#include <fstream>
#include <sstream>

namespace inlog::test {

namespace fs = std::filesystem;

Strings Values(const Records& records) {
  Strings values;
  for (const RecordView& record : records) values.emplace_back(record.value.value_or("<null>"));
  return values;
}

Strings Numbers(int first, int end) {
  Strings numbers;
  for (int number = first; number < end; ++number) numbers.push_back(std::to_string(number));
  return numbers;
}

Strings Drain(Consumer& consumer) {
  Strings all;
  while (true) {
    const Strings values = Values(Must(consumer.Poll(absl::ZeroDuration())));
    if (values.empty()) return all;
    all.insert(all.end(), values.begin(), values.end());
  }
}

void EngineFixture::SetUp() {
  if (GetParam() == World::kSimulated) {
    sim_ = std::make_unique<testing::Simulation>(testing::SimulationOptions{
        .seed = 1, .brokers = options_.brokers, .on_failure = [](const std::string& message) {
          ADD_FAILURE() << message;
        }});
    return;
  }
  options_.directory = directory_.emplace() / "data";
  Reopen();
}

void EngineFixture::Close() { Must(engine().Close()); }

absl::Status EngineFixture::TryReopen() {
  if (sim_ != nullptr) return sim_->TryReopen();
  engine_.reset();
  absl::StatusOr<std::unique_ptr<Engine>> opened = Engine::Open(options_);
  if (!opened.ok()) return opened.status();
  engine_ = *std::move(opened);
  return absl::OkStatus();
}

void EngineFixture::Create(const std::string& topic, int32_t partitions, Settings settings) {
  Must(admin().CreateTopic(
      {.name = topic, .partitions = partitions, .settings = std::move(settings)}));
}

std::unique_ptr<Producer> EngineFixture::NewProducer(ProducerOptions options) {
  return Must(engine().NewProducer(std::move(options)));
}

std::unique_ptr<Consumer> EngineFixture::NewConsumer(ConsumerOptions options) {
  return Must(engine().NewConsumer(std::move(options)));
}

std::unique_ptr<Consumer> EngineFixture::Subscribed(ConsumerOptions options, Strings topics) {
  std::unique_ptr<Consumer> consumer = NewConsumer(std::move(options));
  Must(consumer->Subscribe(std::move(topics)));
  return consumer;
}

std::unique_ptr<Consumer> EngineFixture::Assigned(std::vector<TopicPartition> partitions,
                                                  ConsumerOptions options) {
  std::unique_ptr<Consumer> consumer = NewConsumer(std::move(options));
  Must(consumer->Assign(std::move(partitions)));
  return consumer;
}

void EngineFixture::Append(const TopicPartition& partition, const Strings& values) {
  const std::unique_ptr<Producer> producer = NewProducer();
  for (const std::string& value : values) {
    Must(producer->Append(
        {.topic = partition.topic, .partition = partition.partition, .value = value}));
  }
}

Strings EngineFixture::ReadAll(const TopicPartition& partition) {
  return Drain(*Assigned({partition}));
}

std::shared_ptr<Task> EngineFixture::Spawn(std::function<void()> body) {
  return Must(runtime().Spawn("test", std::move(body)));
}

int EngineFixture::CountEvents(Event::Kind kind) {
  int count = 0;
  for (const Event& event : engine().RecentEvents()) count += event.kind == kind ? 1 : 0;
  return count;
}

Strings EngineFixture::FileNames(const std::string& directory, const std::string& suffix) {
  Strings paths;
  if (sim_ != nullptr) {
    paths = sim_->disk().Files(directory);
  } else if (const fs::path root = fs::path(options_.directory) / directory; fs::exists(root)) {
    for (const auto& entry : fs::recursive_directory_iterator(root)) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
  }
  Strings names;
  for (const std::string& path : paths) {
    if (path.ends_with(suffix)) names.push_back(fs::path(path).filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string EngineFixture::ReadFile(const std::string& path) {
  if (sim_ != nullptr) return Must(sim_->disk().Read(path));
  std::ostringstream contents;
  contents << std::ifstream(fs::path(options_.directory) / path, std::ios::binary).rdbuf();
  return contents.str();
}

void EngineFixture::WriteFile(const std::string& path, const std::string& contents) {
  if (sim_ != nullptr) return Must(sim_->disk().Write(path, contents));
  const fs::path full = fs::path(options_.directory) / path;
  fs::create_directories(full.parent_path());
  std::ofstream(full, std::ios::binary) << contents;
}

void EngineFixture::RemoveFile(const std::string& path) {
  if (sim_ != nullptr) return Must(sim_->disk().Remove(path));
  ASSERT_GT(fs::remove_all(fs::path(options_.directory) / path), 0U) << path;
}

}  // namespace inlog::test
