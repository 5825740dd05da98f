#pragma once

#include "rdkafka/consumer/assignment.h"
#include "rdkafka/consumer/committer.h"
#include "rdkafka/consumer/fetcher.h"
#include "rdkafka/consumer/group_member.h"
#include "rdkafka/consumer/poll_watch.h"

namespace inlog::internal::rdkafka {

// The Assignment says what to read, and the Fetcher reads it into the queues. Membership of a group
// is apart from that: the GroupMember only offers partitions, and the application assigns them.
struct ConsumerParts {
  explicit ConsumerParts(Client& client)
      : group(client.type() == RD_KAFKA_CONSUMER ? client.settings().String("group.id") : ""),
        assignment(client, [this] { fetcher.Wake(); }),
        committer(client, assignment, group),
        fetcher(client, assignment, committer),
        member(client, assignment, committer, polls) {}

  bool has_group() const { return !group.empty(); }

  const std::string group;
  PollWatch polls;
  Assignment assignment;
  Committer committer;
  Fetcher fetcher;
  GroupMember member;
};

}  // namespace inlog::internal::rdkafka
