#include "fuzz/attach_messages.h"

#include <array>
#include <limits>
#include <list>

#include "attach/protocol.h"

namespace inlog::test {
namespace {

template <typename T, template <typename...> typename Template>
constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Parameters>
constexpr bool kIsA<Template<Parameters...>, Template> = true;

// Fills a value of any type that the protocol can carry. Most values are ones that an application
// would use, and the others are extremes. The views that it sets last as long as it does.
class ValueMaker {
 public:
  explicit ValueMaker(Choices& choices) : choices_(choices) {}

  template <typename T>
  void Fill(T& value) {
    const auto fill_all = [this](auto&... part) { (this->Fill(part), ...); };
    if constexpr (std::is_same_v<T, bool> || std::is_enum_v<T>) {
      value = static_cast<T>(choices_.Below(2));
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      value = Unusual() ? Pick<T>({Limits::min(), Limits::max(), static_cast<T>(-1)})
                        : Pick<T>({0, 0, 1, 1, 2, 3});
    } else if constexpr (requires { internal::FieldCodec<T>::Tie(value); }) {
      // The defaults are valid, so changing few of them makes a struct that is often accepted.
      std::apply([this](auto&... part) { (this->FillSometimes(part), ...); },
                 internal::FieldCodec<T>::Tie(value));
    } else if constexpr (kIsA<T, std::tuple>) {
      std::apply(fill_all, value);
    } else if constexpr (kIsA<T, std::optional>) {
      if (choices_.OneIn(2)) Fill(value.emplace());
    } else if constexpr (kIsA<T, absl::StatusOr>) {
      value = absl::AbortedError("refused");
      if (!choices_.OneIn(4)) Fill(value.emplace());
    } else if constexpr (kIsA<T, std::map>) {
      std::vector<std::pair<typename T::key_type, typename T::mapped_type>> items;
      Fill(items);
      value = {items.begin(), items.end()};
    } else if constexpr (kIsA<T, std::vector>) {
      value.resize(Pick<size_t>({0, 1, 1, 2}));
      for (auto& item : value) Fill(item);
    } else if constexpr (!kIsA<T, std::function>) {
      auto& [first, second] = value;
      fill_all(first, second);
    }
  }

  void Fill(std::string_view& text) {
    text = Unusual() ? Pick<std::string_view>({"", ".*", "(", "..", "range", "segment.bytes", "1"})
                     : Pick<std::string_view>({kFuzzedTopic, kFuzzedTopic, kFuzzedGroup});
  }
  void Fill(std::string& text) {
    std::string_view word;
    Fill(word);
    text = word;
  }
  void Fill(double& number) {
    number = Pick({1.0, 2.0, 0.0, std::numeric_limits<double>::infinity()});
  }
  void Fill(TopicId& id) { id.bytes.back() = static_cast<uint8_t>(choices_.Below(2)); }
  void Fill(absl::Duration& duration) {
    const absl::Duration forever = absl::InfiniteDuration();
    duration = Unusual() ? Pick({forever, -forever, absl::Microseconds(INT64_MAX - 1)})
                         : Pick({absl::ZeroDuration(), absl::Milliseconds(5), absl::Seconds(1)});
  }
  void Fill(absl::Time& time) {
    absl::Duration since_epoch;
    Fill(since_epoch);
    time = absl::UnixEpoch() + since_epoch;
  }
  void Fill(absl::Status& status) {
    if (choices_.OneIn(2)) status = internal::Error(Reason::kTimedOut, "too late");
  }
  void Fill(internal::OutgoingRecords& records) {
    internal::OutgoingRecordsWriter& writer = writers_.emplace_back();
    for (size_t left = 1 + choices_.Below(4); left > 0; --left) {
      Record record{.topic = Unusual() ? kFuzzedGroup : kFuzzedTopic};
      bool wants_receipt = false;
      auto parts =
          std::tie(record.key, record.value, record.partition, record.timestamp_ms, wants_receipt);
      Fill(parts);
      if (choices_.OneIn(3)) record.headers.push_back({"header", record.value});
      writer.Add(record, record.partition, record.timestamp_ms, wants_receipt);
    }
    records = writer.records();
  }

 private:
  template <typename T>
  void FillSometimes(T& value) {
    if (choices_.OneIn(std::is_same_v<T, std::string> ? 2 : 4)) Fill(value);
  }
  bool Unusual() { return choices_.OneIn(8); }
  template <typename T>
  T Pick(std::initializer_list<T> values) {
    return values.begin()[choices_.Below(values.size())];
  }

  Choices& choices_;
  std::list<internal::OutgoingRecordsWriter> writers_;
};

template <typename Tuple>
std::string EncodeTuple(const Tuple& fields) {
  return std::apply([](const auto&... field) { return internal::Encode(field...); }, fields);
}

template <typename Tuple>
std::string MakeFields(Choices& choices) {
  ValueMaker maker(choices);
  Tuple fields;
  maker.Fill(fields);
  return EncodeTuple(fields);
}

template <typename Tuple>
std::optional<std::string> RecodeFields(std::string_view bytes) {
  internal::WireReader in(bytes);
  Tuple fields;
  if (!std::apply([&](auto&... field) { return internal::Decode(in, field...); }, fields))
    return std::nullopt;
  return EncodeTuple(fields);
}

template <typename Tuple>
constexpr FieldsShape kShapeOfTuple{MakeFields<Tuple>, RecodeFields<Tuple>};
template <typename... Fields>
constexpr FieldsShape kShapeOf = kShapeOfTuple<std::tuple<Fields...>>;

template <typename Traits>
constexpr MethodShape ShapeOfMethod() {
  using Class = typename Traits::Class;
  auto target = MethodShape::Target::kOther;
  if (std::is_same_v<Class, internal::ProducerCalls>) target = MethodShape::Target::kProducer;
  if (std::is_same_v<Class, internal::ConsumerCalls> || std::is_same_v<Class, Consumer>)
    target = MethodShape::Target::kConsumer;
  if (std::is_same_v<Class, internal::ShareCalls>) target = MethodShape::Target::kShareConsumer;
  return {target, kShapeOfTuple<typename Traits::Arguments>, kShapeOf<typename Traits::Result>};
}

template <auto... kMethods>
constexpr auto ShapesOfMethods(internal::MethodList<kMethods...> /*methods*/) {
  return std::array{ShapeOfMethod<internal::TraitsOf<kMethods>>()...};
}

}  // namespace

std::span<const MethodShape> MethodShapes() {
  static constexpr auto kShapes = ShapesOfMethods(internal::Methods());
  return kShapes;
}

FieldsShape HelloShape() { return kShapeOf<internal::Hello>; }

std::span<const FieldsShape> OtherShapes() {
  static constexpr std::array kShapes{
      kShapeOf<internal::Hello>, kShapeOf<internal::Greeting>,
      kShapeOf<internal::Frame, internal::ConsumerProgress, size_t, std::vector<TopicPartition>>,
      kShapeOf<int64_t, int64_t, AssignorInput>, kShapeOf<int64_t, std::optional<Assignment>>};
  return kShapes;
}

std::string MakeGuestNotice(Choices& choices) {
  using internal::Encode;
  using internal::Frame;
  if (choices.OneIn(3)) return Encode(Frame::kWake) + kShapeOf<int64_t>.make(choices);
  if (choices.OneIn(2)) return Encode(Frame::kHeartbeat) + kShapeOf<absl::Duration>.make(choices);
  return Encode(Frame::kAssignment) + kShapeOf<int64_t, std::optional<Assignment>>.make(choices);
}

std::string Mutated(std::string bytes, Choices& choices) {
  if (choices.OneIn(8)) return std::string(choices.Bytes(choices.Below(256)));
  for (size_t left = 1 + choices.Below(2); left > 0; --left) {
    const size_t at = choices.Below(bytes.size() + 1);
    switch (choices.Below(5)) {
      case 0:
        bytes.replace(at, 1, choices.Bytes(1));
        break;
      case 1:  // Most numbers take one byte, so these two often keep the message well-formed.
        bytes.replace(at, 1, internal::Encode(static_cast<int64_t>(choices.Below(16)) - 4));
        break;
      case 2:
        bytes.replace(at, 1, internal::Encode(INT64_MAX >> (8 * choices.Below(8))));
        break;
      case 3:
        bytes.insert(at, choices.Bytes(choices.Below(4)));
        break;
      default:
        bytes.erase(at, choices.OneIn(2) ? 1 : std::string::npos);
    }
  }
  return bytes;
}

}  // namespace inlog::test
