// What a guest and the holder of a directory say to each other. Every message is a list of fields,
// encoded as in attach/fields.h.
//
// A guest's session has one channel for notices and any number of channels for calls. Each channel
// starts with a Hello and a Greeting. The session ends with its channel for notices.
//
// A channel for calls carries one call at a time:
//
//   guest                                        holder
//   kCall, method, handle, arguments       ->
//                                          <-    kCallback, progress, which, partitions   \  any
//   (calls made by the callback, and their replies)                                        > number
//   kCallbackEnded, whether it returned    ->                                             /  of
//   times
//                                          <-    kReply, optional progress, result
//
// A result of kDisconnected means that the holder is closing. Unless that status has
// MayBeWritten() set, the call had no effect, and the guest repeats it under the next holder.
#pragma once

#include <type_traits>

#include "attach/fields.h"
#include "attach/records.h"

namespace inlog::internal {

// The first two fields of both Hello and Greeting are this text and this number, in every version.
inline constexpr std::string_view kProtocolName = "inlog";
inline constexpr int64_t kProtocolVersion = 2;

inline constexpr size_t kHelloBytesMax = 4096;
// The limit for a call that carries records, and for any other message of a guest.
inline constexpr size_t kRecordsCallBytesMax = size_t{128} << 20;
inline constexpr size_t kOtherCallBytesMax = size_t{32} << 20;
// A reply to a read ends with the record that passes this size.
inline constexpr size_t kPageBytes = size_t{4} << 20;

struct Hello {
  enum class Purpose : uint8_t { kNotices, kCalls, kOnlyAsk };

  Purpose purpose = Purpose::kNotices;
  // For kCalls: the session that the Greeting of its channel for notices named.
  int64_t session = 0;
  // The guest would rather hold the directory itself.
  bool asks_for_directory = false;
};
INLOG_ENUM_FIELD(Hello::Purpose, kOnlyAsk);
INLOG_STRUCT_FIELDS(Hello, purpose, session, asks_for_directory);

struct Greeting {
  // kDisconnected means that the holder is opening, closing or handing over, so ask again soon.
  absl::Status refusal{};
  int64_t session = 0;
};

// The first field of every later message. The comments list the fields that follow.
enum class Frame : uint8_t {
  // On a channel for calls.
  kCall,
  kCallback,
  kCallbackEnded,
  kReply,
  // Notices from the guest.
  kWake,        // consumer
  kHeartbeat,   // how long the holder may wait for the next notice
  kAssignment,  // request, optional Assignment
  // Notices from the holder.
  kAlive,      // Answers a heartbeat.
  kReady,      // consumer
  kCommitted,  // request, Status
  kAssign,     // request, consumer, AssignorInput
  kHandOver,   // Asks the holder's own process to close it.
  kGoodbye,    // whether another process has asked for the directory
};
INLOG_ENUM_FIELD(Frame, kGoodbye);

// The members of RebalanceCallbacks, in the order in which kCallback numbers them.
inline constexpr std::array kRebalanceCallbacks{
    &RebalanceCallbacks::on_assigned, &RebalanceCallbacks::on_revoked, &RebalanceCallbacks::on_lost,
    &RebalanceCallbacks::on_retry, &RebalanceCallbacks::on_skip};

// Either a list of topics or a pattern.
struct SubscriptionRequest {
  std::vector<std::string> topics{};
  std::optional<std::string> pattern{};
};

// The arguments of ResumableConsumer::Restore.
struct ConsumerState {
  int64_t resume_token = 0;
  bool keeps_place = true;
  std::optional<SubscriptionRequest> subscription{};
  ConsumerProgress progress{};
};
INLOG_STRUCT_FIELDS(ConsumerState, resume_token, keeps_place, subscription, progress);

// What a guest needs in order to check and route the records that it sends.
struct TopicLimits {
  int32_t partitions = 0;
  Settings settings{};
};

struct PartitionFailure {
  TopicPartition partition{};
  absl::Status status{};
};

struct SendOutcomes {
  struct OfRecord {
    // An index into `failures`.
    std::optional<size_t> failure{};
    Offset offset = 0;
    int64_t timestamp_ms = 0;
  };

  std::vector<PartitionFailure> failures{};
  // One for each record that wants a receipt.
  std::vector<OfRecord> receipts{};
};
INLOG_STRUCT_FIELDS(SendOutcomes::OfRecord, failure, offset, timestamp_ms);

// The first records of a range, as EncodeIncoming writes them, and the range that is left.
struct RecordsPage {
  std::string records{};
  OffsetRange rest{};
};

// The first records of a key, as EncodeIncoming writes them, and whether there may be more.
struct KeyPage {
  std::string records{};
  bool has_more = false;
};

// What a share consumer has polled: the records as EncodeIncoming writes them, and their counts.
struct SharePage {
  std::string records{};
  std::vector<int32_t> delivery_counts{};
};

// These four interfaces have the calls that the public interfaces lack, or have in a form that
// cannot travel. The guest chooses the numbers of its handles.
class SessionCalls {
 public:
  virtual absl::Status NewProducer(int64_t handle, ProducerOptions options, IdClaim claim) = 0;
  virtual absl::Status NewConsumer(int64_t handle, ConsumerOptions options, bool has_on_ready,
                                   ConsumerState state) = 0;
  virtual absl::Status NewShareConsumer(int64_t handle, ShareConsumerOptions options,
                                        MemberToken token) = 0;
  virtual absl::Status Destroy(int64_t handle) = 0;
  virtual absl::Status DestroyAll() = 0;
  // Creates the topic if the holder has auto_create_topics set.
  virtual absl::StatusOr<TopicLimits> FindTopic(std::string_view topic) = 0;
  virtual absl::StatusOr<KeyPage> ReadKey(KeyQuery query) = 0;
  // Engine's methods, for a guest that may use `directory`.
  virtual absl::StatusOr<BrokerId> AddBroker(std::string directory) = 0;
  virtual absl::Status RebuildBroker(BrokerId id, std::string directory) = 0;
  virtual absl::Status AwaitInSync(absl::Duration timeout) = 0;

 protected:
  ~SessionCalls() = default;
};

class ProducerCalls {
 public:
  virtual absl::StatusOr<Receipt> Append(OutgoingRecords records, AppendOptions options) = 0;
  // Returns once every record has an outcome. A record fails unwritten if its partition is in
  // `refused`, or if an earlier record for its partition has failed.
  virtual absl::StatusOr<SendOutcomes> Send(OutgoingRecords records,
                                            std::vector<PartitionFailure> refused) = 0;
  // `consumer` is a handle, or 0 for none.
  virtual absl::Status Begin(int64_t consumer) = 0;
  virtual absl::Status AddOffsets(int64_t consumer,
                                  std::optional<std::vector<CommittedOffset>> offsets) = 0;
  virtual absl::Status AddGroupOffsets(GroupMetadata member,
                                       std::vector<CommittedOffset> offsets) = 0;
  virtual absl::Status AddAccepted(AcceptedRecords accepted) = 0;
  virtual absl::Status Commit() = 0;
  virtual absl::Status Abort() = 0;

 protected:
  ~ProducerCalls() = default;
};

class ConsumerCalls {
 public:
  virtual absl::Status Subscribe(SubscriptionRequest subscription) = 0;
  // Returns what EncodeIncoming writes.
  virtual absl::StatusOr<std::string> Poll(absl::Duration timeout) = 0;
  virtual absl::StatusOr<RecordsPage> Read(TopicPartition partition, OffsetRange range) = 0;
  // If this returns OK, the notice kCommitted follows with `request`.
  virtual absl::Status CommitAsync(std::optional<std::vector<CommittedOffset>> offsets,
                                   int64_t request) = 0;
  virtual absl::Status Rewind() = 0;

 protected:
  ~ConsumerCalls() = default;
};

// As ShareSession.
class ShareCalls {
 public:
  virtual absl::Status Subscribe(std::vector<std::string> topics) = 0;
  virtual absl::StatusOr<SharePage> Poll(absl::Duration timeout, SharePollOptions options) = 0;
  virtual absl::Status Acknowledge(std::vector<ShareAck> acks, bool durably) = 0;
  virtual absl::Status Leave() = 0;

 protected:
  ~ShareCalls() = default;
};

// Picks one of a method's overloads.
template <typename Signature, typename Class>
constexpr Signature Class::* Overload(Signature Class::* method) {
  return method;
}
inline constexpr auto kCreateTopicIfAbsent =
    Overload<absl::Status(const TopicSpec&)>(&Admin::CreateTopicIfAbsent);
inline constexpr auto kAlterTopic =
    Overload<absl::Status(std::string_view, const Settings&, const std::vector<std::string>&)>(
        &Admin::AlterTopic);
inline constexpr auto kRecentEvents =
    Overload<std::vector<Event>(absl::LogSeverity) const>(&Engine::RecentEvents);
inline constexpr auto kSeekToOffset =
    Overload<absl::Status(const TopicPartition&, Offset)>(&Consumer::Seek);
inline constexpr auto kSeekToPosition =
    Overload<absl::Status(const TopicPartition&, const Position&)>(&Consumer::Seek);
inline constexpr auto kCommitPositions = Overload<absl::Status()>(&Consumer::Commit);
inline constexpr auto kCommitOffsets =
    Overload<absl::Status(std::vector<CommittedOffset>)>(&Consumer::Commit);

template <auto... kMethods>
struct MethodList {
  static constexpr size_t kCount = sizeof...(kMethods);

  template <auto kMethod>
  static constexpr size_t NumberOf() {
    size_t number = 0;
    const auto counts = [&](bool is_it) { return is_it || (++number, false); };
    std::ignore = (counts(std::is_same_v<MethodList<kMethod>, MethodList<kMethods>>) || ...);
    return number;
  }
};

// Every method that a guest can call. A call names its method by the place in this list.
using Methods =
    MethodList<&SessionCalls::NewProducer, &SessionCalls::NewConsumer, &SessionCalls::Destroy,
               &SessionCalls::DestroyAll, &SessionCalls::FindTopic, &SessionCalls::AddBroker,
               &SessionCalls::RebuildBroker, &SessionCalls::AwaitInSync, &SessionCalls::ReadKey,
               // Producers.
               &ProducerCalls::Append, &ProducerCalls::Send, &ProducerCalls::Begin,
               &ProducerCalls::AddOffsets, &ProducerCalls::Commit, &ProducerCalls::Abort,
               // Consumers.
               &ConsumerCalls::Subscribe, &ConsumerCalls::Poll, &ConsumerCalls::Read,
               &ConsumerCalls::CommitAsync, &ConsumerCalls::Rewind, &Consumer::Assign,
               &Consumer::Unsubscribe, kSeekToOffset, kSeekToPosition, &Consumer::SeekToTime,
               &Consumer::SeekToBeginning, &Consumer::SeekToEnd, &Consumer::GetPosition,
               &Consumer::Lag, &Consumer::Pause, &Consumer::Resume, &Consumer::ReportStuck,
               &Consumer::Offsets, &Consumer::OffsetForTime, &Consumer::Committed, kCommitPositions,
               kCommitOffsets, &Consumer::Close,
               // Admin.
               &Admin::CreateTopic, kCreateTopicIfAbsent, &Admin::ListTopics, &Admin::DescribeTopic,
               kAlterTopic, &Admin::AddPartitions, &Admin::DeleteTopic, &Admin::DeleteRecords,
               &Admin::MoveReplicas, &Admin::SetReplicationFactor, &Admin::CancelMove,
               &Admin::ElectPreferredLeaders, &Admin::ElectLeader, &Admin::ElectUncleanLeader,
               &Admin::ListGroups, &Admin::DescribeGroup, &Admin::ResetOffsets, &Admin::DeleteGroup,
               &Admin::DeleteOffsets, &Admin::ResumePartition, &Admin::ListTransactions,
               &Admin::AbortTransaction,
               // The engine.
               &Engine::StopBroker, &Engine::StartBroker, &Engine::DescribeBrokers, &Engine::Scrub,
               &Engine::Clean, &Engine::Metrics, &Engine::Health, kRecentEvents,
               // Share groups.
               &SessionCalls::NewShareConsumer, &ShareCalls::Subscribe, &ShareCalls::Poll,
               &ShareCalls::Acknowledge, &ShareCalls::Leave, &ProducerCalls::AddAccepted,
               &Admin::ListShareGroups, &Admin::DescribeShareGroup, &Admin::ListShareRecords,
               &Admin::ResolveParked, &Admin::ResetShareOffsets, &Admin::DeleteShareOffsets,
               &Admin::DeleteShareGroup,
               // Commits without a consumer.
               &Consumer::GetGroupMetadata, &Admin::CommitOffsets, &ProducerCalls::AddGroupOffsets,
               &Admin::DescribeCluster>;

// What a call of a method returns to the guest: always a Status or a StatusOr.
template <typename Returned>
struct CallResult {
  using Type = absl::StatusOr<Returned>;
};
template <typename Value>
struct CallResult<absl::StatusOr<Value>> : CallResult<Value> {};
template <>
struct CallResult<absl::Status> {
  using Type = absl::Status;
};

template <typename Method>
struct MethodTraits;
template <typename Returned, typename Owner, typename... Parameters>
struct MethodTraits<Returned (Owner::*)(Parameters...)> {
  using Class = Owner;
  using Result = typename CallResult<Returned>::Type;
  using Arguments = std::tuple<std::decay_t<Parameters>...>;

  static std::string EncodeCall(size_t number, int64_t handle,
                                const std::decay_t<Parameters>&... arguments) {
    return Encode(Frame::kCall, number, handle, arguments...);
  }
};
template <typename Returned, typename Owner, typename... Parameters>
struct MethodTraits<Returned (Owner::*)(Parameters...) const>
    : MethodTraits<Returned (Owner::*)(Parameters...)> {};

template <auto kMethod>
using TraitsOf = MethodTraits<std::remove_const_t<decltype(kMethod)>>;
template <auto kMethod>
using ResultOf = typename TraitsOf<kMethod>::Result;
template <auto kMethod>
inline constexpr size_t kCallBytesMax =
    std::is_same_v<typename TraitsOf<kMethod>::Class, ProducerCalls> ? kRecordsCallBytesMax
                                                                     : kOtherCallBytesMax;

template <auto kMethod, typename... Arguments>
std::string EncodeCall(int64_t handle, const Arguments&... arguments) {
  constexpr size_t kNumber = Methods::NumberOf<kMethod>();
  static_assert(kNumber < Methods::kCount, "the method is not in Methods");
  return TraitsOf<kMethod>::EncodeCall(kNumber, handle, arguments...);
}

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename Value>
const absl::Status& StatusOf(const absl::StatusOr<Value>& result) {
  return result.status();
}

inline bool IsDisconnected(const absl::Status& status) {
  return ReasonOf(status) == Reason::kDisconnected;
}

}  // namespace inlog::internal
