#include "rdkafka/consumer/group_metadata.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "rdkafka/consumer/parts.h"

namespace inlog::internal::rdkafka {
namespace {

// The serialized form is this mark, the generation, the group, the member and the instance. Zero
// bytes separate them, which none of them can contain.
constexpr const char* kMark = "inlog-group-1";

rd_kafka_consumer_group_metadata_t* NewHandle(GroupMetadata member, std::string instance_id) {
  return (new GroupMetadataHandle(std::move(member), std::move(instance_id)))->handle();
}

}  // namespace

extern "C" {

rd_kafka_consumer_group_metadata_t* rd_kafka_consumer_group_metadata(rd_kafka_t* rk) {
  Client& client = Client::Of(rk);
  if (!client.consumer().has_group()) return nullptr;
  return NewHandle(client.consumer().committer.member(),
                   client.settings().String("group.instance.id"));
}
rd_kafka_consumer_group_metadata_t* rd_kafka_consumer_group_metadata_new(const char* group_id) {
  return NewHandle({.group = group_id}, "");
}
rd_kafka_consumer_group_metadata_t* rd_kafka_consumer_group_metadata_new_with_genid(
    const char* group_id, int32_t generation_id, const char* member_id,
    const char* group_instance_id) {
  return NewHandle({group_id, std::string(Text(member_id)), generation_id},
                   std::string(Text(group_instance_id)));
}
void rd_kafka_consumer_group_metadata_destroy(rd_kafka_consumer_group_metadata_t* cgmd) {
  if (cgmd != nullptr) delete &GroupMetadataHandle::Of(cgmd);
}

rd_kafka_error_t* rd_kafka_consumer_group_metadata_write(
    const rd_kafka_consumer_group_metadata_t* cgmd, void** bufferp, size_t* sizep) {
  const GroupMetadataHandle& handle = GroupMetadataHandle::Of(cgmd);
  const std::vector<std::string> fields{kMark, std::to_string(handle.member.generation),
                                        handle.member.group, handle.member.member_id,
                                        handle.instance_id};
  const std::string bytes = absl::StrJoin(fields, std::string(1, '\0'));
  *bufferp = MallocCopy(bytes);
  *sizep = bytes.size();
  return nullptr;
}
rd_kafka_error_t* rd_kafka_consumer_group_metadata_read(rd_kafka_consumer_group_metadata_t** cgmdp,
                                                        const void* buffer, size_t size) {
  const std::vector<std::string> fields =
      absl::StrSplit(std::string(Message::Bytes(buffer, size).value_or("")), '\0');
  int64_t generation = 0;
  if (fields.size() != 5 || fields[0] != kMark || !absl::SimpleAtoi(fields[1], &generation))
    return Failure(RD_KAFKA_RESP_ERR__BAD_MSG,
                   "these bytes are not a group's metadata from inlog's librdkafka")
        .ToCaller();
  *cgmdp = NewHandle({fields[2], fields[3], generation}, fields[4]);
  return nullptr;
}

#if RD_KAFKA_VERSION >= 0x02040000
const char* rd_kafka_consumer_group_metadata_member_id(
    const rd_kafka_consumer_group_metadata_t* group_metadata) {
  return GroupMetadataHandle::Of(group_metadata).member.member_id.c_str();
}
const char* rd_kafka_consumer_group_metadata_group_id(
    const rd_kafka_consumer_group_metadata_t* group_metadata) {
  return GroupMetadataHandle::Of(group_metadata).member.group.c_str();
}
const char* rd_kafka_consumer_group_metadata_group_instance_id(
    const rd_kafka_consumer_group_metadata_t* group_metadata) {
  const std::string& id = GroupMetadataHandle::Of(group_metadata).instance_id;
  return id.empty() ? nullptr : id.c_str();
}
// Only the low bits of the engine's generation fit.
int32_t rd_kafka_consumer_group_metadata_generation_id(
    const rd_kafka_consumer_group_metadata_t* group_metadata) {
  const GroupMetadata& member = GroupMetadataHandle::Of(group_metadata).member;
  return member.member_id.empty() ? -1 : static_cast<int32_t>(member.generation & INT32_MAX);
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
