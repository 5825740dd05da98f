// Each operator gives what Kafka Streams gave for the same inputs, although it is restarted on the
// way. StreamsOracle.java has the same cases and the format. tools/conformance runs that, and names
// its output in INLOG_STREAMS_ORACLE; otherwise a shorter recording is used.
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_split.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using TextStream = streams::Stream<Text, Text>;
using TextContext = streams::Context<Text, Text>;
using Cases = std::map<std::string, std::function<void(Topology&)>>;

const TypedTopic<Text, Text> kLeft("left");
const TypedTopic<Text, Text> kRight("right");
const TypedTopic<Text, Text> kResults("out");

constexpr absl::Duration Ms(int64_t millis) { return absl::Milliseconds(millis); }
constexpr streams::TimeWindows kTumbling{.size = Ms(10), .grace = Ms(8)};
constexpr streams::TimeWindows kHopping{.size = Ms(10), .advance = Ms(4), .grace = Ms(8)};
constexpr streams::SessionWindows kSessions{.gap = Ms(6), .grace = Ms(8)};
constexpr streams::SlidingWindows kSliding{.size = Ms(10), .grace = Ms(8)};
constexpr streams::JoinWindow kNearby{.before = Ms(4), .after = Ms(7), .grace = Ms(8)};

std::string Join(const Text& a, const Text& b) {
  return a.value_or("null") + "+" + b.value_or("null");
}
bool IsEven(const Text& /*key*/, const Text& value) { return value && std::stoi(*value) % 2 == 0; }
Text Parity(const Text& key, const Text& value) {
  return value ? Text(IsEven(key, value) ? "a" : "b") : std::nullopt;
}
// Some values have none.
Text ForeignKey(const std::string& value) {
  const int number = std::stoi(value);
  return number % 7 == 0 ? Text() : std::string(1, static_cast<char>('a' + number % 4));
}
std::string Decimal(int64_t number) { return std::to_string(number); }

template <typename V>
void WriteFlat(const streams::Stream<streams::Windowed<std::string>, V>& stream) {
  stream
      .SelectKey([](const streams::Windowed<std::string>& at, const V& /*value*/) {
        return absl::StrCat(at.key, "@", at.window.start_ms, "/", at.window.end_ms);
      })
      .To(kResults);
}

struct Ticker {
  static void Init(TextContext& context) {
    context.Schedule(Ms(10), streams::Clock::kStreamTime,
                     [](int64_t now, TextContext& tick) { tick.Forward("tick", Decimal(now)); });
  }
  void operator()(const Text& key, const Text& /*value*/, TextContext& context) const {
    context.Forward(key, Decimal(context.stream_time_ms()));
  }
};

// For a case of one stream.
auto Of(const std::function<void(const TextStream&)>& build) {
  return [build](Topology& topology) { build(topology.ReadStream(kLeft)); };
}

void AddStateless(Cases& cases) {
  const auto tagged = [](const TextStream& part, const char* name) {
    return part.MapValues([name](const Text& value) { return Text(Join(name, value)); });
  };
  cases["filter"] = Of([](const TextStream& in) {
    in.Filter(IsEven).Peek([](const Text& /*key*/, const Text& /*value*/) {}).To(kResults);
  });
  cases["map"] = Of([](const TextStream& in) {
    in.Map([](const Text& key, const Text& value) { return std::pair(value, key); }).To(kResults);
  });
  cases["map-values"] = Of([](const TextStream& in) { in.MapValues(Join).To(kResults); });
  cases["flat-map"] = Of([](const TextStream& in) {
    using Pairs = std::vector<std::pair<Text, Text>>;
    in.FlatMap([](const Text& key, const Text& value) {
        return IsEven(key, value) ? Pairs{{key, value}, {value, key}} : Pairs();
      }).To(kResults);
  });
  cases["flat-map-values"] = Of([](const TextStream& in) {
    in.FlatMapValues([](const Text& value) {
        return value ? Strings(absl::StrSplit(*value, "")) : Strings();
      }).To(kResults);
  });
  cases["select-key"] = Of([](const TextStream& in) { in.SelectKey(Parity).To(kResults); });
  cases["branch"] = Of([=](const TextStream& in) {
    const auto [even, a, rest] =
        in.Branch(IsEven, [](const Text& key, const Text& /*value*/) { return key == "a"; });
    tagged(even, "even").Merge(tagged(a, "a")).Merge(tagged(rest, "rest")).To(kResults);
  });
  cases["fan-out"] = Of([](const TextStream& in) {
    in.Filter(IsEven).To(kResults);
    in.MapValues([](const Text& /*value*/) { return Text("copy"); }).To(kResults);
  });
  cases["punctuate"] =
      Of([](const TextStream& in) { in.Process<Text, Text>(Ticker()).To(kResults); });
  cases["merge"] = [](Topology& t) {
    t.ReadStream(kLeft).Merge(t.ReadStream(kRight)).To(kResults);
  };
  cases["extractor"] = [](Topology& t) {
    t.ReadStream(kLeft, [](const RecordView& record) {
       return 3 * record.timestamp_ms;
     }).To(kResults);
  };
}

void AddAggregates(Cases& cases) {
  using std::string;
  cases["count"] =
      Of([](const TextStream& in) { in.GroupByKey().Count().MapValues(Decimal).To(kResults); });
  cases["count-rekeyed"] =
      Of([](const TextStream& in) { in.GroupBy(Parity).Count().MapValues(Decimal).To(kResults); });
  cases["reduce"] = Of([](const TextStream& in) {
    in.GroupByKey()
        .Reduce([](const string& a, const string& b) {
          return Decimal((2 * std::stoi(a) + std::stoi(b)) % 1000);
        })
        .To(kResults);
  });
  cases["aggregate"] = Of([](const TextStream& in) {
    in.GroupByKey()
        .Aggregate(int64_t{7}, [](const string& /*key*/, const string& value,
                                  int64_t sum) { return sum + std::ssize(value); })
        .MapValues(Decimal)
        .To(kResults);
  });
  for (const auto& [name, windows] : {std::pair("tumbling", kTumbling), {"hopping", kHopping}}) {
    cases[name] = Of([by = windows](const TextStream& in) {
      WriteFlat(in.GroupByKey().WindowedBy(by).Reduce(Join).ToStream());
    });
    cases[string(name) + "-final"] = Of([by = windows](const TextStream& in) {
      WriteFlat(in.GroupByKey().WindowedBy(by).Count().FinalResults().MapValues(Decimal));
    });
  }
  cases["session"] = Of([](const TextStream& in) {
    const auto add = [](const string&, const string& value, const string& all) {
      return Join(all, value);
    };
    const auto merge = [](const string&, const string& a, const string& b) { return a + b; };
    WriteFlat(in.GroupByKey().WindowedBy(kSessions).Aggregate(string(), add, merge).ToStream());
  });
  cases["session-final"] = Of([](const TextStream& in) {
    WriteFlat(in.GroupByKey().WindowedBy(kSessions).Reduce(Join).FinalResults());
  });
  cases["sliding"] = Of([](const TextStream& in) {
    WriteFlat(in.GroupByKey().WindowedBy(kSliding).Reduce(Join).ToStream());
  });
  cases["sliding-final"] = Of([](const TextStream& in) {
    WriteFlat(in.GroupByKey().WindowedBy(kSliding).Count().FinalResults().MapValues(Decimal));
  });
}

void AddTablesAndJoins(Cases& cases) {
  cases["to-table"] = Of([](const TextStream& in) { in.ToTable().To(kResults); });
  cases["table-filter"] = [](Topology& t) {
    t.ReadTable(kLeft).Filter(IsEven).MapValues(Join).To(kResults);
  };
  cases["stream-table"] = [](Topology& t) {
    t.ReadStream(kLeft).Join(t.ReadTable(kRight), Join).To(kResults);
  };
  cases["stream-table-left"] = [](Topology& t) {
    t.ReadStream(kLeft).LeftJoin(t.ReadTable(kRight), Join).To(kResults);
  };
  cases["stream-table-rekeyed"] = [](Topology& t) {
    t.ReadStream(kLeft)
        .SelectKey(Parity)
        .LeftJoin(t.ReadTable(kRight).Filter(IsEven), Join)
        .To(kResults);
  };
  cases["table-table"] = [](Topology& t) {
    t.ReadTable(kLeft).Join(t.ReadTable(kRight), Join).To(kResults);
  };
  cases["table-table-left"] = [](Topology& t) {
    t.ReadTable(kLeft).LeftJoin(t.ReadTable(kRight), Join).To(kResults);
  };
  cases["table-table-outer"] = [](Topology& t) {
    t.ReadTable(kLeft).OuterJoin(t.ReadTable(kRight), Join).To(kResults);
  };
  cases["stream-stream"] = [](Topology& t) {
    t.ReadStream(kLeft).Join(t.ReadStream(kRight), Join, kNearby).To(kResults);
  };
  cases["stream-stream-left"] = [](Topology& t) {
    t.ReadStream(kLeft).LeftJoin(t.ReadStream(kRight), Join, kNearby).To(kResults);
  };
  cases["stream-stream-outer"] = [](Topology& t) {
    t.ReadStream(kLeft).OuterJoin(t.ReadStream(kRight), Join, kNearby).To(kResults);
  };
  cases["join-then-windows"] = [](Topology& t) {
    WriteFlat(t.ReadStream(kLeft)
                  .LeftJoin(t.ReadStream(kRight), Join, kNearby)
                  .GroupByKey()
                  .WindowedBy(streams::TimeWindows{Ms(2)})
                  .Count()
                  .Updates()
                  .MapValues(Decimal));
  };
}

void AddDerivedTables(Cases& cases) {
  using std::string;
  const auto by_parity = [](Topology& t) {
    return t.ReadTable(kLeft).GroupBy([](const string& key, const string& value) {
      return std::pair(Parity(key, value), value);
    });
  };
  const auto without = [](const string& all, const string& value) { return all + "-" + value; };
  cases["table-count"] = [=](Topology& t) { by_parity(t).Count().MapValues(Decimal).To(kResults); };
  cases["table-reduce"] = [=](Topology& t) { by_parity(t).Reduce(Join, without).To(kResults); };
  cases["table-aggregate"] = [=](Topology& t) {
    by_parity(t)
        .Aggregate(
            string("0"),
            [](const string& /*key*/, const string& value, const string& all) {
              return Join(all, value);
            },
            [=](const string& /*key*/, const string& value, const string& all) {
              return without(all, value);
            })
        .To(kResults);
  };
  cases["suppress"] = [](Topology& t) {
    t.ReadTable(kLeft)
        .Suppress(Ms(9))
        .ToStream()
        .Filter([](const string& key, const Text& /*value*/) { return key != "tick"; })
        .To(kResults);
  };
  cases["count-filters"] = Of([](const TextStream& in) {
    in.GroupByKey()
        .Count()
        .MapValues([](int64_t count) { return Decimal(count / 3); })
        .Filter([](const string& /*key*/, const string& value) { return value != "0"; })
        .Filter(IsEven)
        .To(kResults);
  });
  cases["join-filter"] = [](Topology& t) {
    t.ReadTable(kLeft).Join(t.ReadTable(kRight), std::plus()).Filter(IsEven).To(kResults);
  };
  cases["foreign-key"] = [](Topology& t) {
    t.ReadTable(kLeft).Join(t.ReadTable(kRight), ForeignKey, Join).To(kResults);
  };
  cases["foreign-key-left"] = [](Topology& t) {
    t.ReadTable(kLeft).LeftJoin(t.ReadTable(kRight), ForeignKey, Join).To(kResults);
  };
  cases["global"] = [](Topology& t) {
    t.ReadStream(kLeft).Join(t.ReadGlobalTable(kRight), ForeignKey, Join).To(kResults);
  };
  cases["global-left"] = [](Topology& t) {
    t.ReadStream(kLeft).LeftJoin(t.ReadGlobalTable(kRight), ForeignKey, Join).To(kResults);
  };
}

void AddTopicsAndHeaders(Cases& cases) {
  cases["topic-list"] = [](Topology& t) { t.ReadStreams(std::vector{kLeft, kRight}).To(kResults); };
  cases["topic-pattern"] = [](Topology& t) {
    t.ReadMatching(TypedTopic<Text, Text>("l.*|r.*")).To(kResults);
  };
  cases["chosen-topic"] = Of([](const TextStream& in) {
    in.ToChosen(
        [](const Text& key, const Text& value) { return IsEven(key, value) ? "out" : "other"; });
  });
  cases["headers"] = Of([](const TextStream& in) {
    const auto add_second = [](const Text& /*key*/, const Text& value,
                               streams::ValueContext<Text>& context) {
      std::vector<Header> headers = context.headers().ToVector();
      headers.push_back({"g", "second"});
      context.Forward(value, context.timestamp_ms(), headers);
    };
    in.SetHeader("h", [](const Text& /*value*/) { return "first"; })
        .ProcessValues<Text>(add_second)
        .SetHeader("h", [](const Text& value) { return value; })
        .Repartition()
        .To(kResults);
  });
}

// All that inlog gives for the inputs on which it differs from Kafka Streams on purpose.
const std::map<std::string, Strings> kDifferences = {
    // Kafka drops the unmatched record as late, because the join has held it back.
    {"join-then-windows/unmatched", {"b@20/22 1 21", "a@10/12 1 10"}},
    // Kafka also emits the record alone, before its match arrives within the grace.
    {"stream-stream-left/in-grace", {"a 2+3 15"}},
    // Kafka starts a second session, within the gap of one whose result is final.
    {"session-final/closed", {"a@100/104 1+2 104", "b@119/119 3 119"}},
    // In Kafka a record that is filtered out closes no window.
    {"tumbling-final/filtered", {"a@0/10 1 5"}},
    // Kafka lets the record that ends the limit replace the one that was due.
    {"suppress/due", {"a 1 10", "a 2 19"}},
    // Kafka emits deletions of a result that never existed.
    {"foreign-key/no-result", {}}};

struct Exchange {
  std::string input;
  Strings outputs{};
};
struct Recording {
  std::string name;
  uint64_t seed;
  std::vector<Exchange> exchanges{};
};

std::vector<Recording> ReadRecordings() {
  const char* const given = std::getenv("INLOG_STREAMS_ORACLE");
  std::ifstream file(given != nullptr ? given : RECORDED_ORACLE);
  std::vector<Recording> all;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("> ")) all.back().exchanges.push_back({line.substr(2)});
    if (line.starts_with("< ")) all.back().exchanges.back().outputs.push_back(line.substr(2));
    if (!line.starts_with("case ")) continue;
    const Strings words = absl::StrSplit(line, ' ');
    all.push_back({words.at(1), std::stoul(words.at(2))});
  }
  return all;
}

// Kafka's joins do not always look for the unmatched records that are due, and so give some out
// later, or not at all if a late match comes first. This takes those, and only those, out of the
// comparison.
class OverdueResults {
 public:
  void Excuse(int64_t input_ms, Strings& ours, Strings& theirs) {
    time_ms_ = std::max(time_ms_, input_ms);
    std::erase_if(theirs, [&](const std::string& output) { return overdue_.erase(output) > 0; });
    for (const std::string& output : theirs) {
      const Strings match = Parts(output);
      std::erase_if(overdue_, [&](const std::string& alone) {
        return match[1] != "null" && match[2] != "null" &&
               (Parts(alone)[1] == match[1] || Parts(alone)[2] == match[2]);
      });
    }
    std::erase_if(ours, [&](const std::string& output) {
      return std::ranges::count(theirs, output) == 0 && IsDue(Parts(output)) &&
             overdue_.insert(output).second;
    });
  }
  const std::set<std::string>& left() const { return overdue_; }

 private:
  // The key, the two values and the time.
  static Strings Parts(const std::string& output) {
    return absl::StrSplit(output, absl::ByAnyChar(" +"));
  }
  bool IsDue(const Strings& parts) const {
    const absl::Duration reach = parts[1] == "null" ? kNearby.before : kNearby.after;
    return (parts[1] == "null" || parts[2] == "null") &&
           Ms(std::stoll(parts[3])) + reach + kNearby.grace < Ms(time_ms_);
  }

  int64_t time_ms_ = 0;
  std::set<std::string> overdue_;
};

// Returns inlog's outputs for each input.
std::vector<Strings> Replay(const Recording& recording, const Topology& topology) {
  testing::Simulation sim({.seed = recording.seed});
  Engine& engine = sim.engine();
  for (const char* topic : {"left", "right", "out", "other"})
    Must(engine.admin().CreateTopic({.name = topic}));
  const auto producer = Must(engine.NewProducer());
  const auto consumer = Must(engine.NewConsumer());
  Must(consumer->Assign({{"out", 0}, {"other", 0}}));
  const auto bytes = [](const std::string& word) { return word == "-" ? NullableBytes() : word; };
  std::vector<Strings> all;
  std::unique_ptr<Application> application;
  for (const Exchange& exchange : recording.exchanges) {
    if (sim.Random(10) == 0) application.reset();
    if (application == nullptr)
      application = Start(engine, topology, {.cache_bytes = sim.Random(2) << 20});
    const Strings in = absl::StrSplit(exchange.input, ' ');
    Must(producer->Append(
        {in.at(0), {}, bytes(in.at(1)), bytes(in.at(2)), {}, std::stoll(in.at(3))}));
    Must(application->WaitUntilCaughtUp(kAWhile));
    Strings& outputs = all.emplace_back();
    for (const RecordView& out : Must(consumer->Poll(absl::ZeroDuration()))) {
      std::string& line = outputs.emplace_back(absl::StrFormat(
          "%s %s %d", out.key.value_or("-"), out.value.value_or("-"), out.timestamp_ms));
      for (const Header& header : out.headers)
        line += absl::StrFormat(" %s=%s", header.key, *header.value);
      if (out.topic == "other") line += " in other";
    }
  }
  return all;
}

// `present` has the keys that have a value.
void DropNeedlessDeletions(Strings& outputs, std::set<std::string>& present) {
  std::erase_if(outputs, [&](const std::string& output) {
    const Strings words = absl::StrSplit(output, ' ');
    if (words[1] == "-") return present.erase(words[0]) == 0;
    present.insert(words[0]);
    return false;
  });
}

void ExpectSame(const Recording& recording, std::vector<Strings> all_ours) {
  // The results that one record makes due, or changes, come in no promised order.
  const bool outer = recording.name.starts_with("stream-stream-");
  const bool ordered = !outer && !recording.name.ends_with("-final") && recording.name != "sliding";
  OverdueResults overdue;
  std::set<std::string> present;
  for (size_t i = 0; i < all_ours.size(); ++i) {
    auto [input, theirs] = recording.exchanges[i];
    Strings& ours = all_ours[i];
    if (outer) overdue.Excuse(std::stoll(input.substr(input.rfind(' '))), ours, theirs);
    if (recording.name.starts_with("foreign-key")) DropNeedlessDeletions(theirs, present);
    if (!ordered) {
      std::ranges::sort(ours);
      std::ranges::sort(theirs);
    }
    // Kafka emits a new sliding window twice if it starts just after one record and ends at
    // another.
    if (recording.name == "sliding")
      theirs.erase(std::unique(theirs.begin(), theirs.end()), theirs.end());
    ASSERT_EQ(ours, theirs) << "after " << input;
  }
  EXPECT_THAT(overdue.left(), ::testing::IsEmpty());
}

void ExpectDifference(const Recording& recording, const std::vector<Strings>& all_ours) {
  Strings ours;
  Strings theirs;
  for (const Strings& outputs : all_ours) ours.insert(ours.end(), outputs.begin(), outputs.end());
  for (const auto& [input, outputs] : recording.exchanges)
    theirs.insert(theirs.end(), outputs.begin(), outputs.end());
  EXPECT_EQ(ours, kDifferences.at(recording.name));
  EXPECT_THAT(ours, ::testing::Not(::testing::UnorderedElementsAreArray(theirs)));
}

TEST(ConformanceOperators, GiveWhatKafkaStreamsGives) {
  Cases cases;
  AddStateless(cases);
  AddAggregates(cases);
  AddTablesAndJoins(cases);
  AddDerivedTables(cases);
  AddTopicsAndHeaders(cases);
  std::set<std::string> with_outputs;
  size_t differences = 0;
  for (const Recording& recording : ReadRecordings()) {
    SCOPED_TRACE(absl::StrCat("case ", recording.name, " ", recording.seed));
    const std::string name = recording.name.substr(0, recording.name.find('/'));
    Topology topology;
    cases.at(name)(topology);
    const bool differs = name != recording.name;
    differences += differs ? 1 : 0;
    differs ? ExpectDifference(recording, Replay(recording, topology))
            : ExpectSame(recording, Replay(recording, topology));
    for (const Exchange& exchange : recording.exchanges) {
      if (!exchange.outputs.empty()) with_outputs.insert(name);
    }
  }
  EXPECT_EQ(with_outputs.size(), cases.size());
  EXPECT_EQ(differences, kDifferences.size());
}

}  // namespace
}  // namespace inlog::test
