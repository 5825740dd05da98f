// The functions that tell about the cluster and its brokers.
#include "rdkafka/admin/node.h"
#include "rdkafka/admin/operations.h"
#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {
namespace {

// A cluster that is connected knows the answer, so then even a timeout of 0 is enough.
std::optional<ClusterDescription> FindCluster(Client& client, int timeout_ms) {
  if (const std::shared_ptr<Cluster> connected = client.connection().Peek()) {
    absl::StatusOr<ClusterDescription> known = connected->admin().DescribeCluster();
    if (known.ok()) return *std::move(known);
  }
  ClusterDescription answer;
  const auto attempt = [](Cluster& cluster) { return cluster.admin().DescribeCluster(); };
  if (client.requests().Ask<ClusterDescription>(timeout_ms, attempt, answer).failed())
    return std::nullopt;
  return answer;
}

// The header says that the two ids need api.version.request.
std::optional<ClusterDescription> FindIds(Client& client, int timeout_ms) {
  if (!client.settings().Boolean("api.version.request")) return std::nullopt;
  return FindCluster(client, timeout_ms);
}

#if RD_KAFKA_VERSION >= 0x02030000
// Its name is the cluster's id, and the controller is the first node.
struct ClusterItem : AdminObject {
  using AdminObject::AdminObject;

  AdminObjects nodes;
  Operations operations;
};

// A result that failed has no item, and reads as an empty cluster.
const ClusterItem& ClusterItemOf(const rd_kafka_event_t* result) {
  static const auto* const none = new ClusterItem();
  const auto* const item = AdminResult::ItemsOf(result).At<ClusterItem>(0);
  return item != nullptr ? *item : *none;
}
#endif

}  // namespace

extern "C" {

char* rd_kafka_clusterid(rd_kafka_t* rk, int timeout_ms) {
  const std::optional<ClusterDescription> cluster = FindIds(Client::Of(rk), timeout_ms);
  return cluster ? MallocCopy(cluster->id) : nullptr;
}

int32_t rd_kafka_controllerid(rd_kafka_t* rk, int timeout_ms) {
  const std::optional<ClusterDescription> cluster = FindIds(Client::Of(rk), timeout_ms);
  return cluster ? ControllerOf(*cluster) : -1;
}

int rd_kafka_Node_id(const rd_kafka_Node_t* node) { return ObjectOf<Node>(node).id; }
const char* rd_kafka_Node_host(const rd_kafka_Node_t* node) { return ObjectOf(node).name.c_str(); }
uint16_t rd_kafka_Node_port(const rd_kafka_Node_t* /*node*/) { return kBrokerPort; }

#if RD_KAFKA_VERSION >= 0x02030000
const char* rd_kafka_Node_rack(const rd_kafka_Node_t* /*node*/) { return nullptr; }

void rd_kafka_DescribeCluster(rd_kafka_t* rk, const rd_kafka_AdminOptions_t* options,
                              rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DESCRIBECLUSTER_RESULT, options, rkqu);
  const auto describe = [](Cluster& cluster, ClusterItem& item) {
    INLOG_ASSIGN_OR_RETURN(const ClusterDescription found, cluster.admin().DescribeCluster());
    item.name = found.id;
    for (const BrokerId broker : found.brokers) item.nodes.Add<Node>(broker);
    return absl::OkStatus();
  };
  ClusterItem& item = request.Add<ClusterItem>("", describe);
  if (request.options().includes_operations) item.operations = kClusterOperations;
  request.Submit(AdminRequest::Failures::kInEvent);
}

const char* rd_kafka_DescribeCluster_result_cluster_id(const rd_kafka_event_t* result) {
  return ClusterItemOf(result).name.c_str();
}
const rd_kafka_Node_t** rd_kafka_DescribeCluster_result_nodes(const rd_kafka_event_t* result,
                                                              size_t* cntp) {
  return ClusterItemOf(result).nodes.Handles<rd_kafka_Node_t>(cntp);
}
const rd_kafka_Node_t* rd_kafka_DescribeCluster_result_controller(const rd_kafka_event_t* result) {
  return HandleOf<rd_kafka_Node_t>(ClusterItemOf(result).nodes.At(0));
}
const rd_kafka_AclOperation_t* rd_kafka_DescribeCluster_result_authorized_operations(
    const rd_kafka_event_t* result, size_t* cntp) {
  return ArrayOf(ClusterItemOf(result).operations, cntp);
}
#endif

#if RD_KAFKA_VERSION >= 0x020a0000
int32_t* rd_kafka_brokers_learned_ids(rd_kafka_t* rk, size_t* cntp) {
  const std::vector<BrokerId> brokers =
      FindCluster(Client::Of(rk), /*timeout_ms=*/0).value_or(ClusterDescription()).brokers;
  auto* const ids = static_cast<int32_t*>(std::calloc(brokers.size() + 1, sizeof(int32_t)));
  INLOG_CHECK(ids != nullptr);
  std::ranges::copy(brokers, ids);
  *cntp = brokers.size();
  return ids;
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
