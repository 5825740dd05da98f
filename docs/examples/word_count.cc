// word_count DIRECTORY: counts the words in the topic "lines", and writes each word's running count
// to the topic "counts". Run again, it goes on from where it was.
#include <inlog/inlog.h>
#include <inlog/status_macros.h>
#include <inlog/streams.h>

#include <iostream>
#include <optional>
#include <string>
#include <vector>

namespace {

using Text = std::optional<std::string>;

std::vector<std::string> Words(const Text& line) {
  constexpr const char* kSpace = " \t\n\v\f\r";
  std::vector<std::string> words;
  if (!line) return words;
  for (size_t start = line->find_first_not_of(kSpace); start != std::string::npos;) {
    const size_t end = line->find_first_of(kSpace, start);
    words.push_back(line->substr(start, end - start));
    start = line->find_first_not_of(kSpace, end);
  }
  return words;
}

absl::Status Run(const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const auto engine,
                         inlog::Engine::Open({.directory = directory, .create_if_missing = false}));
  INLOG_RETURN_IF_ERROR(engine->admin().DescribeTopic("lines").status());
  INLOG_RETURN_IF_ERROR(engine->admin().CreateTopicIfAbsent({.name = "counts"}));

  inlog::streams::Topology topology;
  topology.ReadStream(inlog::TypedTopic<Text, Text>("lines"))
      .FlatMapValues(Words)
      .GroupBy([](const Text& /*key*/, const std::string& word) { return word; })
      .Count({"words"})
      .MapValues([](int64_t count) { return std::to_string(count); })
      .To(inlog::TypedTopic<std::string, std::string>("counts"));

  INLOG_ASSIGN_OR_RETURN(const auto application, inlog::streams::Application::Start(
                                                     *engine, topology, {.id = "word-count"}));
  INLOG_RETURN_IF_ERROR(application->WaitUntilCaughtUp(absl::InfiniteDuration()));
  INLOG_RETURN_IF_ERROR(application->Stop(absl::InfiniteDuration()));
  return engine->Close();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Run(argv[1]) : absl::InvalidArgumentError("usage: word_count DIRECTORY");
  if (!status.ok()) std::cerr << "word_count: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
